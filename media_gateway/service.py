"""The gateway service: it wires the parts, feeds them from the bus, and drains at SIGTERM."""

import asyncio
import gc
from contextlib import suppress
from dataclasses import dataclass

from backbone.agents import Agents
from backbone.bus import Bus, Entry
from backbone.guards.crisis import plain_crisis
from backbone.guards.redaction import Redactor
from backbone.records import Heartbeat, Reply, SessionEvent, ToolResult, now, topics
from backbone.runtime.heartbeats import next_beat
from backbone.runtime.service import Service
from backbone.telephony.queues import QueueSettings
from backbone.telephony.staffing import QueueStaffing
from backbone.versions.log import following_versions
from media_gateway import metrics
from media_gateway.active_calls import ActiveCalls
from media_gateway.admission import Admission
from media_gateway.agent_voices import AgentVoices
from media_gateway.audiosocket import AudioSocketConnection
from media_gateway.call_history import CallHistoryReader
from media_gateway.machine_calls import MachineCalls, open_machine_calls
from media_gateway.partitions import PartitionFollower
from media_gateway.pbx import HOLD_SECONDS, PbxControl
from media_gateway.prewarm import TtsPrewarmer
from media_gateway.route_index import RouteIndex
from media_gateway.server import AudioSocketServer, open_server
from media_gateway.settings import GatewaySettings
from media_gateway.speech.providers import Providers
from media_gateway.speech.vad import SpeechDetector
from media_gateway.turns import events

# With calls it is quicker: the watchdog tells a freeze by the heartbeats, and the bus learns of an
# outage only from a write that fails.
_HEARTBEAT_SECONDS, _IDLE_HEARTBEAT_SECONDS = 0.25, 0.5
_EVERY_ALPHABET = "password пароль 1234"


async def serve(service: Service) -> None:
    own, agents = GatewaySettings.load(), Agents(service.settings.agents)
    async with open_server(own.gateway_address) as server, Providers() as providers:
        voices = AgentVoices(agents, providers)
        await voices.load()
        detector = await asyncio.to_thread(SpeechDetector)
        # Their patterns are compiled on first use, which must not be in a call.
        plain_crisis(Redactor().redact(_EVERY_ALPHABET))
        # What was loaded lives on, and a walk through it would hold up every call's audio.
        gc.freeze()
        async with service.bus() as bus, following_versions(bus, agents):
            await voices.take_edits()
            with open_machine_calls(service.settings.home) as machine:
                await Gateway(service, own, bus, voices, ActiveCalls(detector), machine).run(server)


@dataclass
class Gateway:
    service: Service
    own: GatewaySettings
    bus: Bus
    voices: AgentVoices
    calls: ActiveCalls
    machine: MachineCalls

    def __post_init__(self) -> None:
        self._routes = RouteIndex()
        self._staffing = QueueStaffing(QueueSettings.load())
        self._pbx = PbxControl(self.service.settings)
        self._caught_up, self._outage = asyncio.Event(), asyncio.Event()
        self._prewarmer = TtsPrewarmer(self.bus, self.voices, self._machine_busy)
        self._partitions = PartitionFollower(
            self.bus, self.calls.slots, self._read_sessions, self._read_answers, self._forget_routes
        )

    async def run(self, server: AudioSocketServer) -> None:
        bus, history = self.bus, CallHistoryReader(self.bus)
        async with asyncio.TaskGroup() as group:
            self._admission = Admission(
                self.service,
                self.own,
                bus,
                self._routes,
                self._partitions,
                history,
                self.voices,
                self.calls,
                self._staffing,
                self._pbx,
                group,
            )
            work = (
                self._partitions.run(),
                self._send_heartbeats(),
                self._hold_calls_in_outage(),
                self._staffing.follow(bus),
                history.run(),
                self._prewarmer.run(),
                self.voices.follow_edits(),
            )
            tasks = [group.create_task(one) for one in work]
            await self._partitions.started()
            await self._staffing.caught_up.wait()
            self._caught_up.set()
            server.opened = self._admission.opened
            if self.service.settings.ami and self.own.advertised:
                tasks.append(group.create_task(self._pbx.note_started(self.own.advertised)))
            self.service.ready.set()
            await self.service.stopping.wait()
            server.opened = AudioSocketConnection.close
            await self._drain()
            for task in tasks:
                task.cancel()

    def _machine_busy(self) -> bool:
        return bool(self.calls.slots) or self.machine.any()

    def _read_sessions(self, entries: list[Entry]) -> None:
        for event in (entry.record for entry in entries):
            if isinstance(event, SessionEvent):
                self._routes.note(event)
                if event.kind == "media_attached":
                    self.calls.attached_elsewhere(event.call_id, event.epoch)
        self._routes.forget_old(now())
        self._admission.routes_changed()

    def _read_answers(self, entries: list[Entry]) -> None:
        for record in (entry.record for entry in entries):
            if isinstance(record, Reply | ToolResult):
                self.calls.deliver(record)

    def _forget_routes(self, partitions: set[int]) -> None:
        count = self.bus.partitions
        self._routes.forget(lambda call_id: topics.partition_of(call_id, count) in partitions)

    async def _send_heartbeats(self) -> None:
        """The heartbeat tells the watchdog of our calls, and tells us of a broker that is down."""
        calls, service = self.calls, self.service
        while True:
            calls.keep_alive()
            self._admission.measure_headroom()
            epochs = {
                call_id: slot.epoch for call_id, slot in calls.slots.items() if slot.connection.open
            }
            room = 0 if service.why_not_ready() else self._admission.call_limit - len(epochs)
            self.bus.send(
                Heartbeat(
                    gateway=service.name,
                    at=now(),
                    calls=epochs,
                    room=max(0, room),
                    address=self.own.advertised,
                )
            )
            self.machine.note_own(bool(epochs))
            metrics.CALL_LIMIT.set(self._admission.call_limit)
            await next_beat(_HEARTBEAT_SECONDS if calls.slots else _IDLE_HEARTBEAT_SECONDS)
            if not self.bus.healthy:
                service.ready.clear()
                self._outage.set()
                calls.broadcast(events.BrokerLost())
            else:
                if self._outage.is_set():
                    self._outage.clear()
                    calls.broadcast(events.BrokerRestored())
                if self._caught_up.is_set():
                    service.ready.set()

    async def _hold_calls_in_outage(self) -> None:
        """The watchdog would cut short a crisis reply, or queue a caller whom nobody will take."""
        while True:
            await self._outage.wait()
            if self.calls.slots:
                await self._pbx.hold(list(self.calls.slots))
            await asyncio.sleep(HOLD_SECONDS / 4)

    async def _drain(self) -> None:
        """Each call moves to another gateway at its next quiet moment, or else at the deadline."""
        self.calls.broadcast(events.DrainBegan())
        with suppress(TimeoutError):
            async with asyncio.timeout(self.own.drain_seconds):
                await self.calls.empty.wait()
        await self.bus.flush()
        for slot in self.calls.slots.values():
            slot.abandon()
