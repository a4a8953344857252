"""The calls that this gateway holds, and what they share: the clock, the detector and the bus."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from backbone.records import Reply, ToolResult
from media_gateway import metrics
from media_gateway.audiosocket import Line
from media_gateway.call import Call
from media_gateway.metronome import Metronome
from media_gateway.speech.vad import SpeechDetector, Track
from media_gateway.turns.events import Event

log = logging.getLogger(__name__)

# The watchdog moves a call 2 s or more after a missed heartbeat, so until then none has moved.
STALL_SECONDS = 1.8


@dataclass
class Seat:
    """A call's place, from its admission on. It has no `call` while it is being read back."""

    line: Line
    epoch: int
    call: Call | None = None
    early: list[Reply | ToolResult] = field(default_factory=list)

    def abandon(self) -> None:
        self.line.close()
        if self.call:
            self.call.abandon()


class Switchboard:
    def __init__(self, detector: SpeechDetector) -> None:
        self.detector = detector
        self.seats: dict[str, Seat] = {}
        self.empty = asyncio.Event()
        self.empty.set()
        self.stalled_at = -float("inf")
        self._by_track: dict[Track, Call] = {}
        self._metronome = Metronome(self._beat, self._skipped)
        self._seen = time.monotonic()

    @contextmanager
    def seat(self, call_id: str, line: Line, epoch: int) -> Iterator[Seat]:
        # Asterisk has one line for a call, so an earlier one is dead even if it seems open.
        if earlier := self.seats.get(call_id):
            earlier.abandon()
        self.seats[call_id] = seat = Seat(line, epoch)
        self._count()
        self._metronome.start()
        try:
            yield seat
        finally:
            if self.seats.get(call_id) is seat:
                del self.seats[call_id]
            self._count()

    async def run(self, seat: Seat, call: Call) -> None:
        seat.call = self._by_track[call.track] = call
        try:
            await call.run(seat.early)
        finally:
            del self._by_track[call.track]

    def deliver(self, record: Reply | ToolResult) -> None:
        if seat := self.seats.get(record.call_id):
            if seat.call:
                seat.call.handle(record)
            else:
                seat.early.append(record)

    def tell_all(self, event: Event) -> None:
        for call in list(self._by_track.values()):
            call.handle(event)

    def attached_elsewhere(self, call_id: str, epoch: int) -> None:
        if (seat := self.seats.get(call_id)) and seat.call and seat.epoch < epoch:
            seat.abandon()

    def awake(self) -> bool:
        """Asked before anything is said or published, and at least at each heartbeat.

        After a freeze, any call may be with another gateway, and the news of it still unread. So
        all are let go: the dialplan attaches again those that have not moved.
        """
        now = time.monotonic()
        gap, self._seen = now - self._seen, now
        if gap < STALL_SECONDS:
            return True
        self.stalled_at = now
        if self.seats:
            log.error("The gateway stood still for %.1f s, and lets its calls go.", gap)
            metrics.STALLS.inc()
        for seat in self.seats.values():
            seat.abandon()
        return False

    def _beat(self, late: bool) -> bool:
        self.awake()
        # Listening comes first, so that an interruption stops this very frame.
        for seat in self.seats.values():
            seat.line.read()
        for window in self.detector.run():
            if call := self._by_track.get(window.track):
                try:
                    call.hear(window.pcm, window.probability)
                except Exception:
                    call.fail()
        now = time.monotonic()
        for seat in self.seats.values():
            if seat.call is None:
                seat.line.send(None)
                continue
            try:
                seat.call.tick(now)
            except Exception:
                seat.call.fail()
        metrics.FRAMES.inc(len(self.seats))
        if late:
            metrics.LATE_FRAMES.inc(len(self.seats))
        return bool(self.seats)

    def _skipped(self, beats: int) -> None:
        metrics.FRAMES.inc(beats * len(self.seats))
        metrics.LATE_FRAMES.inc(beats * len(self.seats))

    def _count(self) -> None:
        metrics.LIVE_CALLS.set(len(self.seats))
        if self.seats:
            self.empty.clear()
        else:
            self.empty.set()
