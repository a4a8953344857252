"""The `dialer` service.

A try is made only by the process that finds its own start to be that try's first in the log, and
only just after it wrote that. So a crash can lose a try, which a person is then asked to check,
and nothing can repeat one.
"""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from prometheus_client import Counter, Gauge

from backbone.agents import Agents
from backbone.bus import BrokerDown, Bus, Entry
from backbone.dialling.call_ids import new_call_id
from backbone.dialling.limits import DialLimits
from backbone.records import DialEvent, Heartbeat, Record, now, topics
from backbone.records.events import CallEnded, Dialled
from backbone.runtime.heartbeats import follow_heartbeats
from backbone.runtime.service import Service
from backbone.session import fold
from backbone.session.dial_result import dial_result_of
from backbone.telephony.ami import Ami, AmiRefused, stay_connected
from backbone.telephony.media_ids import LogPlace
from backbone.telephony.queues import QueueSettings
from sinks.asterisk import dialplan
from sinks.dialer import placing
from sinks.dialer.ledger import Ledger
from sinks.dialer.schedule import Capacity, Try, plan

log = logging.getLogger(__name__)

_ROUND_SECONDS = 0.25
_IDLE_ROUND_SECONDS = 5
_RELOAD_SECONDS = 5
_HEARTBEAT_LASTS = 3
# A try that has not reached Asterisk this long after its start never will.
_LEASE = timedelta(seconds=10)
# After its channel has gone: for the gateway's last records, and at most for those of `ami`.
_SETTLING, _LOST_AFTER = timedelta(seconds=1.5), 2 * _LEASE
_CALL_TOPICS = (topics.SESSION_EVENTS, topics.DECISIONS, topics.TOOL_RESULTS)

TRIES = Counter("callstream_dial_tries", "Outbound tries, by their result.", ["result"])
OPEN = Gauge("callstream_dial_requests_open", "Requests to dial that may still be tried.")


async def serve(service: Service) -> None:
    limits, queues, agents = (
        DialLimits.load(),
        QueueSettings.load(),
        Agents(service.settings.agents),
    )
    async with service.bus() as bus:
        dialer = Dialer(service, bus, limits, queues, agents)
        OPEN.set_function(lambda: len(dialer.ledger.open))
        await service.until_stopped(
            dialer.follow_log(),
            dialer.follow_heartbeats(),
            dialer.keep_fresh(),
            bus.consume("dialer", [topics.DIAL_REQUESTS], _ignore, on_assign=dialer.assigned),
            stay_connected(service.settings, dialer.use),
        )


async def _ignore(batch: list[Entry]) -> None:
    """The group only elects a leader. Every copy reads the whole log for itself."""


@dataclass
class Dialer:
    service: Service
    bus: Bus
    limits: DialLimits
    queues: QueueSettings
    agents: Agents
    ledger: Ledger = field(default_factory=Ledger)
    _leading: bool = False
    _caught_up: bool = False
    _read: asyncio.Event = field(default_factory=asyncio.Event)
    _heartbeats: dict[str, tuple[float, Heartbeat]] = field(default_factory=dict)
    # When each live try's channel was first found missing.
    _gone_at: dict[str, datetime] = field(default_factory=dict)

    async def assigned(self, partitions: set[int]) -> None:
        self._leading = 0 in partitions

    async def follow_log(self) -> None:
        while True:
            with suppress(BrokerDown):
                async with self.bus.tail(
                    topics.DIALLING, since=datetime.fromtimestamp(0, UTC)
                ) as tail:
                    self._note([], caught_up=tail.caught_up)
                    async for batch in tail:
                        self._note(batch, caught_up=tail.caught_up)
            self._caught_up = False
            await asyncio.sleep(_ROUND_SECONDS)

    def _note(self, batch: list[Entry], *, caught_up: bool) -> None:
        for entry in batch:
            if entry.record:
                self.ledger.note(entry.record)
            elif not entry.key.endswith("/erased"):
                erased_at = datetime.fromtimestamp(entry.published_ms / 1000, UTC)
                self.ledger.erase(entry.call_id, erased_at)
        if caught_up and not self._caught_up:
            self._forget_old()
        self._caught_up = caught_up
        self._read.set()

    async def follow_heartbeats(self) -> None:
        def note(heartbeat: Heartbeat, at: float) -> None:
            self._heartbeats[heartbeat.gateway] = at, heartbeat

        await follow_heartbeats(self.bus, note, rest=1, retry_seconds=_ROUND_SECONDS)

    async def keep_fresh(self) -> None:
        while True:
            await asyncio.sleep(_RELOAD_SECONDS)
            await asyncio.to_thread(self.agents.reload)
            self._forget_old()

    def _forget_old(self) -> None:
        self.ledger.forget_before(now() - timedelta(days=self.bus.settings.topic_retention_days))

    async def use(self, ami: Ami) -> None:
        try:
            while True:
                if self._caught_up:
                    self.service.ready.set()
                if self._working and (self.ledger.open or self.ledger.live):
                    with suppress(BrokerDown):
                        await self._round(ami)
                else:
                    await self._rest(ami)
                await asyncio.sleep(_ROUND_SECONDS)
        finally:
            self.service.ready.clear()

    @property
    def _working(self) -> bool:
        """Without `ami`, nobody would learn what came of a call."""
        return self._leading and self._caught_up and bool(self._alive("ami"))

    async def _rest(self, ami: Ami) -> None:
        await ami.send("Ping")
        self._read.clear()
        if not (self.ledger.open or self.ledger.live):
            with suppress(TimeoutError):
                async with asyncio.timeout(_IDLE_ROUND_SECONDS):
                    await self._read.wait()

    def _alive(self, service: str) -> list[Heartbeat]:
        since = time.monotonic() - _HEARTBEAT_LASTS
        beats = (beat for at, beat in self._heartbeats.values() if at > since)
        return [beat for beat in beats if beat.service == service and beat.working]

    async def _round(self, ami: Ami) -> None:
        for started in list(self.ledger.live.values()):
            await self._settle(ami, started)
        trunk = await ami.value("CALLSTREAM_TRUNK")
        capacity = Capacity(
            trunk=bool(trunk) and await dialplan.extension_exists(ami, placing.CONTEXT, "agent"),
            room=self._room(),
            agents={agent.id: agent.tenant for agent in self.agents.by_id.values()},
        )
        planned = plan(self.ledger, self.limits, capacity, now())
        await self._write(*planned.closings[:1000])
        # One a round, so that each is judged on fresh facts and the trunk gets no burst.
        for attempt in planned.tries[:1]:
            context = await ami.value("CALLSTREAM_OPERATORS") if attempt.request.operator else trunk
            await self._make(ami, attempt, context)

    def _room(self) -> int:
        """The plan counts every live try against this, so those on a gateway are added back."""
        if not (self.queues.ai_enabled and self._alive("orchestrator")):
            return 0
        ours = {started.call_id for started in self.ledger.live.values()}
        return sum(beat.room + len(ours & beat.calls.keys()) for beat in self._alive("gateway"))

    async def _make(self, ami: Ami, attempt: Try, context: str) -> None:
        request, agent = attempt.request, self.agents.by_id[attempt.request.agent]
        call_id = new_call_id(for_operator=bool(request.operator))
        started = DialEvent(
            request_id=request.request_id,
            at=now(),
            kind="started",
            attempt=attempt.attempt,
            call_id=call_id,
        )
        if not await self.claim(started):
            return
        place = LogPlace(topics.partition_of(call_id, self.bus.partitions), started.at)
        route = placing.route_for(attempt, agent, self.queues, place)
        await self.bus.publish(*placing.first_records(call_id, route, now()))
        headers = placing.originate(
            call_id,
            attempt,
            route,
            context,
            self.limits.dial_ring_seconds,
            record_all=agent.settings.record_operators,
        )
        wanted = request.request_id in self.ledger.open and not self.ledger.bars(request)
        if not wanted or now() > started.at + _LEASE:
            await self._not_placed(call_id)
            return
        try:
            await ami.send("Originate", **headers)
        except AmiRefused as error:
            log.error("%s. Run `callstream doctor`.", error, extra={"call_id": call_id})
            await self._not_placed(call_id)

    async def claim(self, started: DialEvent) -> bool:
        """Whether the log, read back, has this as the try's first start."""
        await self.bus.publish(started)
        with suppress(TimeoutError):
            async with asyncio.timeout(_LEASE.total_seconds()):
                while not (first := self.ledger.try_of(started.request_id, started.attempt)):
                    self._read.clear()
                    await self._read.wait()
                return first.kind == "started" and first.call_id == started.call_id
        return False

    async def _not_placed(self, call_id: str) -> None:
        await self.bus.publish(
            Dialled(call_id=call_id, id=Dialled.kind, at=now(), status="failed"),
            CallEnded(call_id=call_id, id=CallEnded.kind, at=now(), cause="not_placed"),
        )

    async def _settle(self, ami: Ami, started: DialEvent) -> None:
        """End a try whose channel has gone, with the result that its call's records give."""
        call_id = started.call_id or ""
        if await dialplan.status_of(ami, call_id, ""):
            self._gone_at.pop(call_id, None)
            return
        gone_for = now() - self._gone_at.setdefault(call_id, now())
        if gone_for < _SETTLING:
            return
        records = await self.bus.read_call(call_id, _CALL_TOPICS, since=started.at)
        if not any(isinstance(record, CallEnded) for record in records):
            if gone_for < _LOST_AFTER:
                return
            records += await self._close_lost_call(started, begun=bool(records))
        result = (dial_result_of(fold(records)) if records else None) or "unknown"
        TRIES.labels(result).inc()
        await self._write(
            started.model_copy(update={"kind": "ended", "at": now(), "result": result})
        )
        del self._gone_at[call_id]

    async def _close_lost_call(self, started: DialEvent, *, begun: bool) -> list[Record]:
        """It is put on record as a call even if it never began, so that a person sees it."""
        call_id, request = started.call_id or "", self.ledger.requests.get(started.request_id)
        agent = self.agents.by_id.get(request.agent) if request else None
        records: list[Record] = []
        if request and agent and not begun:
            place = LogPlace(topics.partition_of(call_id, self.bus.partitions), started.at)
            route = placing.route_for(Try(request, started.attempt), agent, self.queues, place)
            records += placing.first_records(call_id, route, started.at)
        if records or begun:
            records.append(CallEnded(call_id=call_id, id=CallEnded.kind, at=now(), cause="missed"))
        await self.bus.publish(*records)
        return records

    async def _write(self, *events: DialEvent) -> None:
        await self.bus.publish(*events)
        for event in events:
            self.ledger.note(event)
