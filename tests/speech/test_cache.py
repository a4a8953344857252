import os
from contextlib import aclosing

from media_gateway.speech.cache import MEGABYTE, PhraseCache
from tests.speech.speaking import audio_of
from tests.speech.tones import words_in

GREETING = "Hello, how can I help?"


async def test_a_prewarmed_phrase_is_voiced_once_even_across_a_restart(speech_of, vendors):
    await (await speech_of()).prewarm([GREETING, GREETING])
    assert words_in(await audio_of(await speech_of(), GREETING, cacheable=True)) == GREETING
    assert len(vendors["cartesia"].requests) == 1


async def test_another_voice_is_not_served_from_the_cache(speech_of, vendors):
    for voice in ("one", "other"):
        await (await speech_of(voice=voice)).prewarm([GREETING])
    assert [request["voice"] for request in vendors["cartesia"].requests] == ["one", "other"]


async def test_a_reply_with_a_callers_data_is_kept_nowhere(speech_of, vendors, tmp_path):
    speech = await speech_of()
    for _ in range(2):
        await audio_of(speech, "Thank you, Patricia.")
    assert len(vendors["cartesia"].requests) == 2
    assert not list(tmp_path.rglob("*.phrase"))


async def test_an_interrupted_phrase_is_whole_the_next_time(speech_of):
    speech = await speech_of()
    async with aclosing(speech.say(GREETING, cacheable=True)) as interrupted:
        await anext(interrupted)
    assert words_in(await audio_of(speech, GREETING, cacheable=True)) == GREETING


async def test_the_cache_can_be_turned_off(speech_of, vendors, monkeypatch):
    monkeypatch.setenv("AI_VOICE_TTS_CACHE_ENABLED", "false")
    speech = await speech_of()
    await speech.prewarm([GREETING])
    for _ in range(2):
        await audio_of(speech, GREETING, cacheable=True)
    assert len(vendors["cartesia"].requests) == 2


async def test_full_memory_drops_the_phrase_that_was_used_longest_ago(tmp_path):
    cache = PhraseCache(tmp_path, memory_mb=250 / MEGABYTE, disk_mb=0)
    for text in ("a", "b", "a", "c"):
        await cache.put("voice", text, text.encode() * 100)
    assert [await cache.get("voice", text) for text in "abc"] == [b"a" * 100, None, b"c" * 100]


async def test_a_full_folder_drops_old_phrases_and_no_other_file(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    cache = PhraseCache(tmp_path, memory_mb=0, disk_mb=250 / MEGABYTE)
    for text in "ab":
        await cache.put("voice", text, text.encode() * 100)
    for file in tmp_path.iterdir():
        os.utime(file, (1, 1))
    await cache.get("voice", "a")
    await cache.put("voice", "c", b"c" * 100)
    assert [await cache.get("voice", text) for text in "abc"] == [b"a" * 100, None, b"c" * 100]
    assert (tmp_path / "notes.txt").exists()


async def test_a_folder_that_cannot_be_written_leaves_the_cache_in_memory(tmp_path, caplog):
    (tmp_path / "file").touch()
    cache = PhraseCache(tmp_path / "file" / "phrases", memory_mb=1, disk_mb=1)
    await cache.put("voice", "a", b"aa")
    assert await cache.get("voice", "a") == b"aa"
    assert "Can't keep a phrase" in caplog.text
