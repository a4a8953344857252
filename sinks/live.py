"""Keeps the live view in Redis, as a projection of `session.state`.

The calls in progress are held in memory, and Redis only mirrors them. So reading goes on while
Redis is down, and a Redis that comes back empty is filled again at once.
"""

import asyncio
import logging
import time
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from prometheus_client import Gauge

from backbone.bus import Bus, Entry
from backbone.records import CallView, SessionState, Utterance, now, topics
from backbone.session.folding import LONGEST_QUIET
from backbone.storage.live import Change, LiveView, LiveViewDown

log = logging.getLogger(__name__)

# The transcript is only passed on, since the tables get it up to a second later.
TOPICS = (topics.SESSION_STATE, topics.TRANSCRIPT)
_CHECK_SECONDS = 1
# Seconds between batches. A change has come through the session processor already.
_REST = 0.03
# An ended call is remembered this long, so that a state that is read again can't make it live.
_LINGER_SECONDS = 300

LIVE_CALLS = Gauge("callstream_live_view_calls", "Calls in progress on this sink's partitions.")


class _Latest(NamedTuple):
    updated_at: datetime
    epoch: int
    # By the monotonic clock.
    read_at: float


class LiveSink:
    def __init__(self, bus: Bus, live: LiveView) -> None:
        self._bus = bus
        self._live = live
        self._partitions: set[int] = set()
        self._latest: dict[str, _Latest] = {}
        self._rows: dict[str, CallView] = {}
        self._changes: dict[str, Change] = {}
        self._wake = asyncio.Event()
        self.loaded = asyncio.Event()

    async def read(self) -> None:
        await self._bus.consume(
            "sinks-redis", TOPICS, self._handle, on_assign=self._load, rest=_REST
        )

    async def write(self) -> None:
        checked, up = 0.0, True
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_CHECK_SECONDS):
                    await self._wake.wait()
            self._wake.clear()
            changes, self._changes = list(self._changes.values()), {}
            try:
                await self._live.apply(changes)
                if self.loaded.is_set() and time.monotonic() - checked >= _CHECK_SECONDS:
                    checked = time.monotonic()
                    await self._reconcile()
                up = True
            except LiveViewDown as error:
                if up:
                    log.warning("The live view waits: %s", error)
                up = False
                await asyncio.sleep(_CHECK_SECONDS / 4)

    async def _load(self, partitions: set[int]) -> None:
        """Read back each call's last state, wherever the group's offsets stand."""
        self.loaded.clear()
        self._partitions, self._latest, self._rows = partitions, {}, {}
        since = now() - LONGEST_QUIET
        for partition in partitions:
            batches = self._bus.read_raw(
                [topics.SESSION_STATE], since=since, partitions=[partition]
            )
            last = {message.key: message async for batch in batches for message in batch}
            await self._handle(await self._bus.entries(last.values(), None))
        self.loaded.set()

    async def _handle(self, entries: list[Entry]) -> None:
        said = []
        for entry in entries:
            match entry.record:
                case SessionState() as state:
                    self._update(state)
                case Utterance() as utterance:
                    said.append(utterance)
                case None:
                    self._show(entry.call_id, None)
        for utterance in said:
            call_id = utterance.call_id
            # Whether an earlier gateway's words count is for the tables to say.
            if call_id in self._rows and utterance.epoch >= self._latest[call_id].epoch:
                self._show(call_id, self._rows[call_id], utterance)

    def _update(self, state: SessionState) -> None:
        known = self._latest.get(state.call_id)
        if known is None or state.updated_at >= known.updated_at:
            self._latest[state.call_id] = _Latest(state.updated_at, state.epoch, time.monotonic())
            self._show(state.call_id, state.view if state.view and _is_live(state.view) else None)

    def _show(self, call_id: str, row: CallView | None, *said: Utterance) -> None:
        before = self._rows.pop(call_id, None)
        if row:
            self._rows[call_id] = row
        if (known := row or before) and (row != before or said):
            earlier = self._changes[call_id].utterances if call_id in self._changes else ()
            self._changes[call_id] = Change(
                call_id=call_id, tenant=known.tenant, call=row, utterances=(*earlier, *said)
            )
            self._wake.set()

    async def _reconcile(self) -> None:
        """Correct whatever Redis has lost or missed."""
        self._forget_old_calls()
        stored = {row.call_id: row for row in await self._live.calls() if self._owns(row.call_id)}
        if not self.loaded.is_set():
            return
        corrections = [
            Change(call_id=call_id, tenant=row.tenant, call=self._rows.get(call_id))
            for call_id, row in (stored | self._rows).items()
            if stored.get(call_id) != self._rows.get(call_id)
        ]
        await self._live.apply(corrections)
        await self._live.mark_fresh()
        LIVE_CALLS.set(len(self._rows))

    def _forget_old_calls(self) -> None:
        self._rows = {call_id: row for call_id, row in self._rows.items() if _is_live(row)}
        horizon = time.monotonic() - _LINGER_SECONDS
        self._latest = {
            call_id: latest
            for call_id, latest in self._latest.items()
            if call_id in self._rows or latest.read_at > horizon
        }

    def _owns(self, call_id: str) -> bool:
        return topics.partition_of(call_id, self._bus.partitions) in self._partitions


def _is_live(call: CallView) -> bool:
    return not call.ended_at and call.mode != "imported" and now() - call.updated_at < LONGEST_QUIET
