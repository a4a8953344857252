"""Short ways for a test to make an agent speak and listen."""

import re

from prometheus_client import REGISTRY

FRAME_BYTES = 320


async def audio_of(speech, text, **options):
    chunks = [pcm async for pcm in speech.say(text, **options)]
    assert all(len(pcm) % 2 == 0 for pcm in chunks)
    return b"".join(chunks)


def feed(stretch, pcm):
    for start in range(0, len(pcm), FRAME_BYTES):
        stretch.feed(pcm[start : start + FRAME_BYTES])
    return stretch


async def heard_in(speech, pcm):
    listener = speech.listen()
    try:
        return await feed(listener.stretch(), pcm).transcribe()
    finally:
        await listener.close()


def plain(text):
    return " ".join(re.findall(r"\w+", text.lower()))


def errors_of(kind, provider):
    labels = {"kind": kind, "provider": provider}
    return REGISTRY.get_sample_value("callstream_speech_errors_total", labels)
