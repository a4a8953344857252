"""One call on this gateway: the shell between its socket, the speech providers and turn-taking."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass
from typing import Any

from backbone.bus import Bus
from backbone.records import Record, Timings, Utterance
from backbone.records.events import DecisionAccepted, ReplyStarted, SentencePlayed
from backbone.runtime.errors import cause_of
from media_gateway import metrics
from media_gateway.agent_voices import AgentVoices
from media_gateway.answering.beep import BeepDetector
from media_gateway.audiosocket import AudioSocketConnection
from media_gateway.headroom import Headroom
from media_gateway.pbx import PbxControl
from media_gateway.segmenter import VadSegmenter
from media_gateway.speech.protocols import Listener, Stretch
from media_gateway.speech.providers import ON_THIS_MACHINE, AgentProviders
from media_gateway.speech.vad import WINDOW_BYTES, VadStream
from media_gateway.turns import events
from media_gateway.turns.events import Effect, Event
from media_gateway.turns.machine import TurnTaking
from media_gateway.turns.playback import FRAME_BYTES, Clip
from media_gateway.turns.table import Phase

log = logging.getLogger(__name__)

# A trunk that suppresses silence sends nothing at all once the caller stops.
_TICKS_WITHOUT_AUDIO = 12
_PROGRESS = (ReplyStarted, DecisionAccepted, SentencePlayed)


def _can_wait(record: Record) -> bool:
    """Nobody waits for these, and they are most of a turn's records."""
    return isinstance(record, _PROGRESS) or (isinstance(record, Utterance) and not record.crisis)


@dataclass(frozen=True)
class SharedByCalls:
    bus: Bus
    voices: AgentVoices
    pbx: PbxControl
    headroom: Headroom
    keep_alive: Callable[[], bool]
    """False just after the process has stalled, when calls may have moved."""


class GatewayCall:
    def __init__(
        self,
        machine: TurnTaking,
        speech: AgentProviders,
        connection: AudioSocketConnection,
        track: VadStream,
        shared: SharedByCalls,
    ) -> None:
        self.machine, self.track = machine, track
        self._connection, self._shared = connection, shared
        self._call_id = machine.state.conversation.call_id
        self._segmenter = VadSegmenter(machine.state.timing, machine.state.caller.level)
        self._beeps = BeepDetector() if machine.state.conversation.route.outbound else None
        self._began = time.monotonic()
        self._unfed_ticks = 0
        self._over = asyncio.Event()
        self._tasks: dict[object, asyncio.Task[None]] = {}
        self._voice = asyncio.Lock()
        self._listeners: list[Listener] = []
        self._stretch: Stretch | None = None
        self._speech = speech
        self._log = {"call_id": self._call_id}

    async def run(self, early: Sequence[Event]) -> None:
        """Return once the call has left and all its work has stopped."""
        try:
            self._listener()
            for event in (events.Attached(), *early):
                self.handle(event)
            self._connection.connect(self)
            await self._over.wait()
        finally:
            self.abandon()
            for task in (tasks := list(self._tasks.values())):
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            async with AsyncExitStack() as closing:
                for listener in self._listeners:
                    closing.push_async_callback(listener.close)

    def abandon(self) -> None:
        """Close at once, with no more audio and no more records."""
        self._over.set()
        self._connection.close()

    # From the connection, the frame clock and the bus

    def audio_received(self, pcm: bytes) -> None:
        self._unfed_ticks = 0
        self.track.feed(pcm)

    def key_pressed(self, key: str) -> None:
        self.handle(events.KeyPressed(key))

    def connection_closed(self) -> None:
        if ignored := self._segmenter.close():
            self.handle(ignored)
        self._feed_recognizer()
        self.handle(events.ConnectionClosed())

    def hear(self, pcm: bytes, probability: float) -> None:
        if self._beeps and self._beeps.hear(pcm):
            self.handle(events.BeepEnded())
        self._segment(pcm, probability)

    def _segment(self, pcm: bytes, probability: float) -> None:
        change = self._segmenter.hear(pcm, probability)
        if isinstance(change, events.SpeechStarted):
            self.handle(change)
        self._feed_recognizer()
        if change and not isinstance(change, events.SpeechStarted):
            self.handle(change)

    def _feed_recognizer(self) -> None:
        if (audio := self._segmenter.take_audio()) and self._stretch:
            self._stretch.feed(audio)

    def tick(self, now: float) -> None:
        self._unfed_ticks += 1
        if self._unfed_ticks > _TICKS_WITHOUT_AUDIO:
            self._note_no_audio()
        if not self._over.is_set():
            frame, effects = self.machine.tick(now - self._began)
            self._connection.send(frame)
            self._segmenter.sent(frame)
            if effects:
                self._perform(effects)

    def _note_no_audio(self) -> None:
        if self._segmenter.speaking:
            stopped = self._segmenter.stop()
            self._feed_recognizer()
            self.handle(stopped)
        elif self._unfed_ticks * FRAME_BYTES % WINDOW_BYTES < FRAME_BYTES:
            # The segmenter tells the time by its windows.
            self._segment(bytes(WINDOW_BYTES), 0)

    def handle(self, event: Event) -> None:
        if self._shared.keep_alive() and not self._over.is_set():
            try:
                self._perform(self.machine.handle(event, time.monotonic() - self._began))
            except Exception:
                self.fail()

    def fail(self) -> None:
        """A fault ends this attachment alone, and the dialplan finds the caller another."""
        log.exception("A call failed, and is left to the dialplan.", extra=self._log)
        self.abandon()

    # What turn-taking asks for

    def _perform(self, effects: list[Effect]) -> None:
        for effect in effects:
            match effect:
                case Record():
                    self._shared.bus.send(effect, hurry=not _can_wait(effect))
                    metrics.observe(effect)
                    if isinstance(effect, Utterance) and effect.timings:
                        self._shared.headroom.replied(time.monotonic(), self._work(effect.timings))
                case events.OpenSegment():
                    self._stretch = self._listener().stretch()
                case events.Recognize(attempt):
                    self._start(attempt, self._recognize(attempt, self._stretch))
                case events.Synthesize(clip, urgent):
                    self._start(clip, self._synthesize(clip, urgent))
                case events.Cancel(work) if work in self._tasks:
                    self._tasks[work].cancel()
                case events.Prioritize():
                    self._start(effect, self._shared.pbx.prioritize(self._call_id))
                case events.CloseConnection(hang_up):
                    self._start(events.CloseConnection, self._close_connection(hang_up))
        if self.machine.phase is Phase.DETACHED and events.CloseConnection not in self._tasks:
            self._over.set()

    def _work(self, timings: Timings) -> float:
        """The seconds of a reply's stages that run on our own processors."""
        agent = self._shared.voices.agents.get(self.machine.state.agent_speech.agent)
        stages = (
            (timings.recognition_ms, self._speech.asr_name in ON_THIS_MACHINE),
            (timings.decision_ms, agent and not agent.settings.models),
            (timings.voice_ms, self._speech.tts_name in ON_THIS_MACHINE),
        )
        return sum(milliseconds for milliseconds, ours in stages if ours) / 1000

    def _start(self, key: object, work: Coroutine[Any, Any, None]) -> None:
        self._tasks[key] = task = asyncio.create_task(work)
        task.add_done_callback(lambda _: self._tasks.pop(key, None))

    def _listener(self) -> Listener:
        """We listen for the agent and language that last spoke."""
        agent_speech = self.machine.state.agent_speech
        speech = (
            self._shared.voices.ready(agent_speech.agent, agent_speech.language) or self._speech
        )
        if speech is not self._speech or not self._listeners:
            self._speech = speech
            self._listeners.append(speech.listen())
        return self._listeners[-1]

    async def _recognize(self, attempt: int, stretch: Stretch | None) -> None:
        assert stretch is not None
        try:
            heard = await stretch.transcribe()
        except Exception as error:
            log.warning("Recognition failed: %s", cause_of(error), extra=self._log)
            heard = None
        self.handle(events.Recognized(attempt, heard))

    async def _synthesize(self, clip: Clip, urgent: bool) -> None:
        try:
            # One sentence at a time, so that the first is not slowed by those behind it.
            async with asyncio.Lock() if urgent else self._voice:
                await self._stream(clip)
        except Exception as error:
            log.warning("The voice failed: %s", cause_of(error), extra=self._log)
            self.handle(events.SynthesisEnded(clip, failed=True))
        else:
            self.handle(events.SynthesisEnded(clip))

    async def _stream(self, clip: Clip) -> None:
        sentence, deadline = clip.sentence, self.machine.state.timing.longest_wait
        speech = await self._shared.voices.speech(clip.agent, sentence.language)
        async with aclosing(speech.say(sentence.text, cacheable=sentence.cacheable)) as audio:
            while True:
                async with asyncio.timeout(deadline):
                    pcm = await anext(audio, None)
                if pcm is None:
                    break
                self.handle(events.AudioSynthesized(clip, pcm, speech.tts_name))

    async def _close_connection(self, hang_up: bool) -> None:
        # Asterisk reads the priority once, as the caller joins the queue.
        if prioritizing := self._tasks.get(events.Prioritize()):
            await asyncio.wait([prioritizing])
        if hang_up:
            await self._shared.pbx.hang_up(self._call_id)
        # The next gateway reads the call back at once, so its records must be there first.
        await self._shared.bus.flush()
        self._connection.close()
        if self.machine.phase is Phase.DETACHED:
            self._over.set()
