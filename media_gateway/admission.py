"""From a new connection to a call, or to a refusal. To refuse is to close: the dialplan goes on."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from backbone.bus import Bus
from backbone.records import Record, now
from backbone.records.topics import partition_of
from backbone.runtime.service import Service
from backbone.session.conversation import Conversation
from backbone.telephony.media_ids import is_briefing, place_of
from backbone.telephony.staffing import QueueStaffing
from media_gateway import metrics
from media_gateway.active_calls import ActiveCalls, CallSlot
from media_gateway.agent_voices import AgentVoices
from media_gateway.audiosocket import AudioSocketConnection
from media_gateway.briefing import SpokenBriefing
from media_gateway.call import GatewayCall, SharedByCalls
from media_gateway.call_history import CallHistoryReader
from media_gateway.headroom import Headroom, LoadSample
from media_gateway.partitions import PartitionFollower
from media_gateway.pbx import PbxControl
from media_gateway.route_index import RoutedCall, RouteIndex
from media_gateway.settings import GatewaySettings
from media_gateway.speech.providers import AgentProviders
from media_gateway.turns.attachment import attach
from media_gateway.turns.machine import TurnTaking
from media_gateway.turns.state import AttachmentConfig

log = logging.getLogger(__name__)

# For the id to arrive and its route to be read. Asterisk gives up on a silent socket after 2 s.
_ANNOUNCE_SECONDS = 1.5
_MOST_UNANNOUNCED = 500
_READ_AGAIN_SECONDS = 0.1
# The caller hears silence meanwhile.
_FOLLOW_SECONDS = 3
# Enough to read to its end a connection that Asterisk gave up on while we were frozen.
_SETTLE_SECONDS = 0.25
# A call that was routed longer ago may have had an attachment that we have yet to read of.
_FRESH = timedelta(seconds=0.5)
# The dialplan's round of the gateways takes 4 s at most.
_DIALPLAN_SECONDS = 10


@dataclass
class Admission:
    service: Service
    own: GatewaySettings
    bus: Bus
    routes: RouteIndex
    partitions: PartitionFollower
    history: CallHistoryReader
    voices: AgentVoices
    calls: ActiveCalls
    staffing: QueueStaffing
    pbx: PbxControl
    tasks: asyncio.TaskGroup
    _unannounced: int = 0
    _routes_changed: asyncio.Event = field(default_factory=asyncio.Event)

    def __post_init__(self) -> None:
        self._headroom = Headroom(self.own.timing.reply_budget)

    @property
    def call_limit(self) -> int:
        return int(min(self.own.max_calls or self.voices.call_limit(), self._headroom.limit))

    def measure_headroom(self) -> None:
        self._headroom.note(LoadSample.take(len(self.calls.slots)))

    def opened(self, connection: AudioSocketConnection) -> None:
        self.tasks.create_task(self._serve(connection))

    def routes_changed(self) -> None:
        self._routes_changed.set()
        self._routes_changed = asyncio.Event()

    async def _serve(self, connection: AudioSocketConnection) -> None:
        routed = None
        try:
            routed = await self._announced(connection)
            if routed is None:
                metrics.REFUSED.labels("unannounced").inc()
            elif is_briefing(connection.media_id.result() or ""):
                await self._brief(connection, routed)
            elif cause := self._cause_to_refuse(routed) or await self._hold(connection, routed):
                metrics.REFUSED.labels(cause).inc()
                log.warning("A call was refused: %s", cause, extra={"call_id": routed.call_id})
        except Exception:
            log.exception("A call failed.", extra={"call_id": routed and routed.call_id})
        finally:
            connection.close()

    async def _announced(self, connection: AudioSocketConnection) -> RoutedCall | None:
        if self._unannounced >= _MOST_UNANNOUNCED:
            return None
        self._unannounced += 1
        try:
            self.calls.keep_alive()
            if time.monotonic() - self.calls.stalled_at < _SETTLE_SECONDS:
                await asyncio.sleep(_SETTLE_SECONDS)
            routed = None
            with suppress(TimeoutError):
                async with asyncio.timeout(_ANNOUNCE_SECONDS):
                    media_id = await connection.media_id or ""
                    briefed = is_briefing(media_id)
                    while media_id and connection.open:
                        changed = self._routes_changed
                        routed = await self._route_of(media_id)
                        # A caller may be back from a warm transfer before the news of its failure.
                        known = routed and (briefed or not routed.destination)
                        if known or self._cause_to_refuse_all():
                            break
                        with suppress(TimeoutError):
                            async with asyncio.timeout(_READ_AGAIN_SECONDS):
                                await changed.wait()
            return routed if connection.open else None
        finally:
            self._unannounced -= 1

    async def _route_of(self, media_id: str) -> RoutedCall | None:
        if (routed := self.routes.find(media_id)) or self._cause_to_refuse_all():
            return routed
        place = place_of(media_id)
        if place and self.partitions.covers(place):
            return None
        if place and place.partition < self.bus.partitions and not is_briefing(media_id):
            # The two take about as long, and so run side by side.
            self.partitions.want(place.partition)
        return await self.history.route_of(media_id)

    def _cause_to_refuse_all(self) -> str | None:
        if self.service.stopping.is_set():
            return "draining"
        return None if self.bus.healthy else "no_broker"

    def _cause_to_refuse(self, routed: RoutedCall) -> str | None:
        slots = self.calls.slots
        leaving = timedelta(
            seconds=self.service.settings.handoff_timeout_seconds + _DIALPLAN_SECONDS
        )
        if cause := self._cause_to_refuse_all():
            return cause
        if routed.handed_off_at and (routed.destination or now() - routed.handed_off_at < leaving):
            # Its handoff never ran. With every gateway refusing, the dialplan queues the caller.
            return "handed_off"
        if routed.route.agent not in self.voices.agents:
            return "unknown_agent"
        held = sum(
            slot.connection.open for call_id, slot in slots.items() if call_id != routed.call_id
        )
        # A call that moves from another gateway is a call in progress, and adds no load in all.
        ceiling = self.own.max_calls or self.voices.call_limit(moving=True)
        limit = ceiling if routed.epoch else self.call_limit
        return "full" if held >= limit else None

    async def _brief(self, connection: AudioSocketConnection, routed: RoutedCall) -> None:
        if agent := self.voices.agents.get(routed.route.agent or ""):
            briefing = SpokenBriefing(connection, agent, self.voices, self.service.stopping)
            if await briefing.play(lambda: self.history.records_of(routed)):
                await self.pbx.note_briefed(routed.call_id)

    async def _hold(self, connection: AudioSocketConnection, routed: RoutedCall) -> str | None:
        """Run the call until it leaves, or return why it could not begin."""
        earlier = self.calls.slots.get(routed.call_id)
        epoch = max(routed.epoch, earlier.epoch if earlier and earlier.call else 0)
        with self.calls.slot(routed.call_id, connection, epoch + 1) as slot:
            try:
                async with asyncio.timeout(_FOLLOW_SECONDS):
                    await self.partitions.follow(partition_of(routed.call_id, self.bus.partitions))
            except TimeoutError:
                return "no_broker"
            fresh = not epoch and now() - routed.routed_at < _FRESH
            records = [] if fresh else await self._records_of(routed)
            if records is None and (epoch or routed.epoch):
                return "no_history"
            machine = self._machine(routed, records or [])
            agent_speech = machine.state.agent_speech
            speech = await self.voices.speech(agent_speech.agent, agent_speech.language)
            if cause := self._cause_to_refuse_all():
                return cause
            if self.calls.keep_alive() and connection.open:
                await self._run(slot, machine, speech)
        return None

    async def _records_of(self, routed: RoutedCall) -> list[Record] | None:
        # The earlier attachment may have been our own.
        await self.bus.flush()
        return await self.history.records_of(routed)

    def _machine(self, routed: RoutedCall, records: list[Record]) -> TurnTaking:
        settings, at = self.service.settings, now()
        agent = self.voices.agents[routed.route.agent or ""]
        spent = (at - (routed.with_agent_since or at)).total_seconds()

        def staffed(at: datetime) -> bool:
            queue = routed.route.handoff_queue
            return self.staffing.humans(queue, at, agent.settings) == "available"

        config = AttachmentConfig(
            gateway=self.service.name,
            attached_at=at,
            seconds_left=agent.settings.longest_call_seconds - spent,
            handoff_timeout=settings.handoff_timeout_seconds,
            timing=self.own.timing,
            agent=agent.settings,
            staffed=staffed,
        )
        conversation = Conversation(routed.call_id, routed.route, settings.max_context_segments)
        return attach(conversation, config, records)

    async def _run(self, slot: CallSlot, machine: TurnTaking, speech: AgentProviders) -> None:
        calls = self.calls
        slot.epoch = machine.state.conversation.epoch
        shared = SharedByCalls(self.bus, self.voices, self.pbx, self._headroom, calls.keep_alive)
        call = GatewayCall(machine, speech, slot.connection, calls.detector.track(), shared)
        await calls.run(slot, call)
