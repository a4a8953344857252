"""The `watchdog` service: it moves calls off frozen gateways, and runs commands that stall."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Coroutine
from contextlib import suppress
from datetime import timedelta
from typing import Any

from prometheus_client import Counter
from pydantic import Field

from backbone.bus import Bus
from backbone.records import Command, Handoff, Heartbeat, Record, now
from backbone.records.events import HandoffRequested
from backbone.records.topics import COMMANDS
from backbone.runtime.service import Service
from backbone.runtime.settings import Environment
from backbone.telephony.ami import HELD_UNTIL, Ami, AmiRefused, Headers, stay_connected
from sinks.asterisk import dialplan
from sinks.asterisk.destinations import ListedDestinations
from sinks.asterisk.executor import Executor
from sinks.asterisk.gateway_lists import publish_gateways
from sinks.asterisk.history import CommandHistory, follow_log
from sinks.asterisk.stalls import Failover, StallDetector

log = logging.getLogger(__name__)

ECHO_SECONDS = 0.25
FAULT_REASON = "The gateway stopped answering."
_ECHO_LOST_SECONDS = 1.5
_FAILOVER_EXPIRY = timedelta(seconds=5)
_ATTACHMENT = f"CALLSTREAM_STAGE,CALLSTREAM_ATTACH,CALLSTREAM_QUEUE,{HELD_UNTIL}"

FAILOVERS = Counter("callstream_watchdog_rescues", "Calls that the watchdog moved.", ["to"])


class WatchdogSettings(Environment):
    # Eight heartbeats, which leaves one of the three seconds that a caller may hear silence.
    gateway_silence_seconds: float = Field(2, ge=1)
    # The commands service takes milliseconds, and the dialplan waits three seconds for a verdict.
    command_stall_seconds: float = Field(1, gt=0)
    # A working gateway has told its callers and let them go well before this.
    broker_silence_seconds: float = Field(10, ge=1)


async def serve(service: Service) -> None:
    settings = WatchdogSettings.load()
    async with service.bus() as bus:
        watchdog = _Watchdog(service, settings, bus)
        await service.until_stopped(
            follow_log(bus, [COMMANDS], watchdog.note, watchdog.caught_up),
            stay_connected(service.settings, watchdog.use, events="user"),
            watchdog.destinations.follow_edits(),
        )


def _attach_of(status: Headers) -> int | None:
    """The dialplan's attempt at a gateway, if that is where the call is."""
    if status.variable("CALLSTREAM_STAGE") != "ai":
        return None
    return int(status.variable("CALLSTREAM_ATTACH") or 0)


class _Watchdog:
    def __init__(self, service: Service, settings: WatchdogSettings, bus: Bus) -> None:
        self.caught_up = asyncio.Event()
        self._service = service
        self._settings = settings
        self._bus = bus
        self._history = CommandHistory(bus.partitions)
        self.destinations = ListedDestinations(service.settings.agents, bus, self._history)
        self._detector = StallDetector(math.ceil(settings.gateway_silence_seconds / ECHO_SECONDS))
        self._echo = asyncio.Event()
        # Not the name of the heartbeat that every service sends by itself.
        self._echo_name = f"{service.name}/echo"
        # Commands in the order read, each with the time at which it counts as stalled.
        self._commands: deque[tuple[float, Command]] = deque()

    def note(self, record: Record | None) -> None:
        self._history.note(record)
        if isinstance(record, Heartbeat):
            self._detector.heartbeat_for(record.calls)
            if record.gateway == self._echo_name:
                self._echo.set()
        elif isinstance(record, Command):
            while self._commands and self._commands[0][1].expires_at <= now():
                self._commands.popleft()
            self._commands.append((time.monotonic() + self._settings.command_stall_seconds, record))

    async def use(self, ami: Ami) -> None:
        await self.caught_up.wait()
        for status in await ami.collect("Status", Variables=_ATTACHMENT):
            if (attach := _attach_of(status)) is not None:
                self._detector.attached(status["Uniqueid"], attach)
        executor = Executor(ami, self._history, self._bus.send, self.destinations)
        async with asyncio.TaskGroup() as group:
            group.create_task(self._watch_gateways(executor, group))
            group.create_task(self._watch_commands(executor, group))
            group.create_task(publish_gateways(ami, self._history.gateways))
            self._service.ready.set()
            try:
                while True:
                    event = await ami.next_event()
                    if event["UserEvent"] == "CallstreamAttach" and event["Attach"].isdecimal():
                        self._detector.attached(event["Uniqueid"], int(event["Attach"]))
            finally:
                self._service.ready.clear()

    async def _watch_commands(self, executor: Executor, group: asyncio.TaskGroup) -> None:
        while True:
            await asyncio.sleep(0.1)
            while self._commands and self._commands[0][0] <= time.monotonic():
                _, command = self._commands.popleft()
                group.create_task(_logged(executor.run(command), command.call_id))

    async def _watch_gateways(self, executor: Executor, group: asyncio.TaskGroup) -> None:
        missed, sent_at = 0, time.monotonic()
        while True:
            await asyncio.sleep(sent_at + ECHO_SECONDS - time.monotonic())
            sent_at = time.monotonic()
            if not self._detector:
                missed = 0
                continue
            if await self._echoed():
                missed, failovers = 0, self._detector.echo()
            else:
                self._detector.echo_missed()
                missed += 1
                outage = missed * _ECHO_LOST_SECONDS
                too_long = outage >= self._settings.broker_silence_seconds
                failovers = self._detector.hand_off_all() if too_long else []
            for failover in failovers:
                group.create_task(_logged(self._fail_over(executor, failover), failover.call_id))

    async def _echoed(self) -> bool:
        self._echo.clear()
        self._bus.send(Heartbeat(gateway=self._echo_name, at=now(), calls={}, service="watchdog"))
        with suppress(TimeoutError):
            async with asyncio.timeout(_ECHO_LOST_SECONDS):
                await self._echo.wait()
        return self._echo.is_set()

    async def _fail_over(self, executor: Executor, failover: Failover) -> None:
        """Calls that end or are handed off go quiet as well, and are forgotten here."""
        call_id = failover.call_id
        status = await dialplan.status_of(executor.ami, call_id, _ATTACHMENT)
        if status is None or _attach_of(status) != failover.attach:
            self._detector.forget(call_id, failover.attach)
            return
        if float(status.variable(HELD_UNTIL) or 0) > time.time():
            self._detector.heartbeat_for([call_id])
            return
        log.warning("No gateway reports a call: %s.", failover.to, extra={"call_id": call_id})
        FAILOVERS.labels(failover.to).inc()
        command = Command(
            call_id=call_id,
            id=f"watchdog-{failover.to}-{failover.attach}",
            at=now(),
            kind=failover.to,
            expires_at=now() + _FAILOVER_EXPIRY,
            issuer=self._service.name,
        )
        if failover.to == "handoff":
            queue = status.variable("CALLSTREAM_QUEUE")
            handoff = Handoff(code="system_fault", reason=FAULT_REASON, queue=queue)
            self._bus.send(
                HandoffRequested(
                    call_id=call_id,
                    id=command.id,
                    at=command.at,
                    handoff=handoff,
                )
            )
        await executor.run(command)
        # For the call's history. It has run by now, so the commands service passes over it.
        self._bus.send(command)


async def _logged(work: Coroutine[Any, Any, None], call_id: str) -> None:
    """One call's refusal must not end the watch over the others."""
    try:
        await work
    except AmiRefused as error:
        log.error("%s", error, extra={"call_id": call_id})
