"""The `sessions` service."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any, cast

import faust
from prometheus_client import Counter

from backbone.bus import Bus, Entry, RawRecord
from backbone.bus.dead_letters import dead_letter
from backbone.records import CallEnding, QueueWindow, SessionFold, now, topics
from backbone.records.events import CallEnded, CallStarted, Routed
from backbone.runtime.errors import CallstreamError, Outage, cause_of
from backbone.runtime.heartbeats import HEARTBEAT_SECONDS
from backbone.runtime.service import Service
from backbone.session import Session, fold, view_of
from backbone.session.folding import affects_session
from processors.sessions import figures
from processors.sessions.faust_app import GROUP, RAW, RecordTable, new_app

log = logging.getLogger(__name__)

SOURCES = (
    topics.SESSION_EVENTS,
    topics.TRANSCRIPT,
    topics.DECISIONS,
    topics.TOOL_RESULTS,
    topics.OPERATOR_ACTIONS,
)
# A record that comes later than this after its call's end no longer changes the call's state.
LINGER = timedelta(minutes=15)
# A call that is reported later than this after its end is left out of the figures.
WINDOWS_KEPT = timedelta(days=1)
_UNENDED_KEPT = timedelta(days=1)
_READ_BACK = timedelta(hours=4)
# Faust waits out a fetch to stop, and for ever if the broker is down.
_STOP_SECONDS = 5
# A record that is older than this when it is read shows a backlog.
_BEHIND_SECONDS = 3

OUTCOMES = Counter("callstream_call_outcomes", "Calls that ended.", ["mode", "outcome"])


class SessionProcessor:
    def __init__(self, app: faust.App, bus: Bus) -> None:
        self._app = app
        self._bus = bus
        self._folds: RecordTable[SessionFold] = RecordTable(app, bus, topics.SESSION_FOLDS)
        self._windows: RecordTable[QueueWindow] = RecordTable(app, bus, topics.QUEUE_WINDOWS)
        self._read_old_record_at = self._behind_at = time.monotonic()
        self._agent(SOURCES, self._fold)
        self._agent([topics.CALL_ENDINGS], self._count)

    @property
    def current(self) -> bool:
        """What is published is no more than a moment behind the log."""
        return not self._app.rebalancing and time.monotonic() - self._behind_at > HEARTBEAT_SECONDS

    def _agent(
        self, sources: Sequence[topics.Topic], handle: Callable[[Entry], Awaitable[None]]
    ) -> None:
        async def agent(stream: faust.Stream[Any]) -> None:
            async for event in stream.events():
                message = event.message
                try:
                    await handle(await self._entry(message))
                except Exception as error:
                    # Faust drops the record of an agent that raises.
                    self._bus.send(
                        dead_letter(GROUP, self._bus.topic(message.topic), message, error)
                    )
                    await self._bus.flush()

        names = [self._bus.settings.topic_prefix + topic.name for topic in sources]
        channel = self._app.topic(*names, allow_empty=True, **RAW)
        self._app.agent(channel, name=handle.__name__, concurrency=1)(cast(Any, agent))

    async def _entry(self, message: Any) -> Entry:
        age = time.time() - message.timestamp
        if age > _BEHIND_SECONDS:
            self._behind_at = time.monotonic()
        if age > LINGER.total_seconds() / 2:
            self._read_old_record_at = time.monotonic()
        return await self._bus.entry(message)

    async def _fold(self, entry: Entry) -> None:
        key = f"{entry.call_id}/fold"
        if entry.record is None:
            self._folds.remove(key)
            self._bus.send_raw(RawRecord(topics.SESSION_STATE.name, f"{entry.call_id}/state", None))
        elif affects_session(entry.record):
            stored = await self._folds.get(key)
            before = Session.from_json(stored.session_json) if stored else None
            session = fold([entry.record], before)
            if isinstance(entry.record, CallEnded) and not session.first(CallStarted, Routed):
                session = await self._read_back(entry.record, session)
            self._folds.put(SessionFold(call_id=session.call_id, session_json=session.to_json()))
            # Without its start, this is a stray record whose state would hide the call's true one.
            if session.first(CallStarted, Routed):
                await self._publish(session, newly_ended=not (before and before.first(CallEnded)))

    async def _read_back(self, ended: CallEnded, session: Session) -> Session:
        """A member that was cut off may have overwritten the fold before it learnt of that."""
        with suppress(Outage):
            records = await self._bus.read_call(ended.call_id, SOURCES, since=ended.at - _READ_BACK)
            return fold([*filter(affects_session, records), ended])
        return session

    async def _publish(self, session: Session, newly_ended: bool) -> None:
        call = view_of(session)
        self._bus.send(figures.state_of(session, call), hurry=False)
        if call.outcome:
            if ending := figures.ending_of(session, call):
                self._bus.send(ending)
            if newly_ended:
                OUTCOMES.labels(call.mode, call.outcome).inc()
            # No later record would make up for the loss of these.
            await self._bus.flush()

    async def _count(self, entry: Entry) -> None:
        ending = entry.record
        if isinstance(ending, CallEnding) and ending.minute > now() - WINDOWS_KEPT:
            window = figures.add_ending(await self._windows.get(ending.minute_key), ending)
            self._windows.put(window)
            self._bus.send(figures.figures_of(window))
            await self._bus.flush()

    async def expire(self) -> None:
        """Drop the calls and windows that no more records are expected for."""
        for key in self._windows.keys():  # noqa: SIM118
            window = await self._windows.get(key)
            if window and window.minute < now() - WINDOWS_KEPT:
                self._windows.remove(key)
        for key in self._folds.keys():  # noqa: SIM118
            if stored := await self._folds.get(key):
                session = Session.from_json(stored.session_json)
                if now() - session.last_at > (
                    LINGER if session.first(CallEnded) else _UNENDED_KEPT
                ):
                    self._folds.remove(key)

    async def expire_often(self) -> None:
        while True:
            await asyncio.sleep(LINGER.total_seconds() / 3)
            # While catching up, one topic may be hours ahead of another.
            caught_up = time.monotonic() - self._read_old_record_at > LINGER.total_seconds() / 3
            if caught_up and self._bus.healthy and not self._app.rebalancing:
                await self.expire()


async def serve(service: Service) -> None:
    async with service.bus() as bus:
        app = new_app(service.settings, bus.partitions)
        processor = SessionProcessor(app, bus)
        service.keeps_up = lambda: processor.current
        try:
            await service.until_stopped(
                _run(app, service),
                processor.expire_often(),
                bus.monitor(GROUP, (*SOURCES, topics.CALL_ENDINGS)),
            )
        finally:
            with suppress(TimeoutError):
                async with asyncio.timeout(_STOP_SECONDS):
                    await app.stop()


async def _run(app: faust.App, service: Service) -> None:
    await app.start()
    await app.tables.wait_until_recovery_completed()
    service.ready.set()
    await app.wait()
    cause = cause_of(app.crash_reason) if app.crash_reason else "no cause given"
    raise CallstreamError(f"Faust has stopped: {cause}")
