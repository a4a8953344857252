"""A LiveKit Agents session for each call, with its defaults, instant providers and no server.

Its worker would give each call a process. Here they share one, which costs it less.
"""

import asyncio
import gc
import time
from collections import deque

from livekit import rtc
from livekit.agents import Agent, AgentSession, llm, stt, tts
from livekit.agents.voice import io
from peer import ANSWER, GREETING, serve

from callstream.bench.caller import FRAME_BYTES, FRAME_SECONDS
from callstream.bench.instant import SAMPLE_RATE, hum
from callstream.bench.watermark import words_in


def audio_frame(pcm):
    return rtc.AudioFrame(pcm, SAMPLE_RATE, 1, len(pcm) // 2)


class Input(io.AudioInput):
    def __init__(self):
        super().__init__(label="line")
        self.frames = asyncio.Queue()

    async def __anext__(self):
        return await self.frames.get()


class Output(io.AudioOutput):
    def __init__(self, line):
        able = io.AudioOutputCapabilities(pause=True)
        super().__init__(label="line", capabilities=able, sample_rate=SAMPLE_RATE)
        self._line, self._queue, self._changed = line, deque(), asyncio.Event()
        self._played, self._open, self._paused = 0, False, False

    async def capture_frame(self, frame):
        await super().capture_frame(frame)
        pcm, self._open = bytes(frame.data), True
        self._add(*(pcm[at : at + FRAME_BYTES] for at in range(0, len(pcm), FRAME_BYTES)))

    def flush(self):
        super().flush()
        self._add(None)

    def clear_buffer(self):
        self._queue.clear()
        self._finish(interrupted=True)

    def pause(self):
        self._paused = True

    def resume(self):
        self._paused = False
        self._changed.set()

    async def run(self):
        while True:
            if self._paused or not self._queue:
                self._changed.clear()
                await self._changed.wait()
            elif (pcm := self._queue.popleft()) is None:
                self._finish(interrupted=False)
            else:
                if not self._played:
                    self.on_playback_started(created_at=time.time())
                self._played += FRAME_SECONDS
                await self._line.play(pcm)

    def _add(self, *pieces):
        self._queue.extend(pieces)
        self._changed.set()

    def _finish(self, *, interrupted):
        if self._open:
            played, self._played, self._open = self._played, 0, False
            self.on_playback_finished(playback_position=played, interrupted=interrupted)


class Recognizer(stt.STT):
    def __init__(self):
        super().__init__(capabilities=stt.STTCapabilities(streaming=False, interim_results=False))

    async def _recognize_impl(self, buffer, **_):
        text = words_in(bytes(rtc.combine_audio_frames(buffer).data))
        heard = stt.SpeechData(language="en", text=text, confidence=1)
        return stt.SpeechEvent(stt.SpeechEventType.FINAL_TRANSCRIPT, alternatives=[heard])


class Model(llm.LLM):
    def chat(self, **_):
        raise AssertionError("The agent's own node answers.")


class Voice(tts.TTS):
    def __init__(self):
        able = tts.TTSCapabilities(streaming=False)
        super().__init__(capabilities=able, sample_rate=SAMPLE_RATE, num_channels=1)

    def synthesize(self, text, **_):
        raise AssertionError("The agent's own node speaks.")


class Instant(Agent):
    async def llm_node(self, chat_ctx, tools, model_settings):
        yield ANSWER

    async def tts_node(self, text, model_settings):
        yield audio_frame(hum("".join([piece async for piece in text])))


async def converse(line):
    session = AgentSession(stt=Recognizer(), llm=Model(), tts=Voice())
    session.input.audio = source = Input()
    session.output.audio = output = Output(line)
    async with asyncio.TaskGroup() as group:
        playing = group.create_task(output.run())
        await session.start(Instant(instructions=""), record=False)
        session.say(GREETING)
        async for pcm in line.frames():
            source.frames.put_nowait(audio_frame(pcm))
        await session.aclose()
        playing.cancel()


gc.freeze()
serve(converse)
