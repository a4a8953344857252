"""The `tools` service.

`tool.results` is the ledger. A write is logged there as started before it is tried, and a request
that has any entry is never run again. If its ending never comes, it is marked unknown.

A member that was cut off reads on for a moment before it learns that it has been replaced. So the
log is asked about a request that comes late, and of two starts only the first in the log counts.
"""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from prometheus_client import Counter

from backbone.agents import Agent, Agents
from backbone.bus import BrokerDown, Bus, Entry
from backbone.records import ToolRequest, ToolResult, now, topics
from backbone.runtime.service import Service
from backbone.storage.database import open_database
from backbone.tools import case_reference, result_of
from backbone.tools.invocation import Invocation, admit
from backbone.tools.results import ToolOutcome, failed
from backbone.versions.log import following_versions
from sinks.tools.bookings.operators import BookingsRequests
from sinks.tools.running import LONGEST_RUN_SECONDS, Runner, open_runner
from sinks.tools.webhooks.delivery import Webhooks

GROUP, WEBHOOK_GROUP, BOOKINGS_GROUP = "tools", "webhooks", "bookings"
# How far back a member looks for writes that a crash left without an ending.
LOOK_BACK = timedelta(days=3)
# Until then, the member that had the call before may still be running it.
ORPHANED_AFTER = timedelta(seconds=LONGEST_RUN_SECONDS + 3)
_LATE = timedelta(seconds=2)

RUNS = Counter("callstream_tool_runs", "Tool requests, by how they ended.", ["status"])


@dataclass
class ToolRequests:
    bus: Bus
    agents: Agents
    runner: Runner
    runs: asyncio.TaskGroup
    orphans: asyncio.Queue[ToolResult] = field(default_factory=asyncio.Queue)
    _partitions: set[int] = field(default_factory=set)
    # The keys of the requests that have an entry, as far back as `_since`.
    _entered: set[str] = field(default_factory=set)
    _since: datetime = field(default_factory=now)
    _read_at: datetime = field(default_factory=now)
    # Our starts for the request in hand. One whose publishing failed may be in the log even so.
    _started_at: set[datetime] = field(default_factory=set)

    async def assigned(self, partitions: set[int]) -> None:
        self._partitions = partitions
        for unended in await self._read_ledger(now() - LOOK_BACK):
            self.orphans.put_nowait(unended)

    async def _read_ledger(self, since: datetime) -> list[ToolResult]:
        """Learn what has been entered, and return the starts that have no ending."""
        entries: dict[str, object] = {}
        self._read_at = now()
        if self._partitions:
            async for batch in self.bus.read(
                [topics.TOOL_RESULTS], since=since, partitions=self._partitions
            ):
                entries |= {entry.key: entry.record for entry in batch}
        self._entered, self._since = {key.rpartition("-")[0] for key in entries}, since
        return [
            record
            for key, record in entries.items()
            if isinstance(record, ToolResult) and f"{key.rpartition('-')[0]}-result" not in entries
        ]

    async def handle(self, batch: list[Entry]) -> None:
        requests = [entry.record for entry in batch if isinstance(entry.record, ToolRequest)]
        if not requests:
            return
        oldest = min(request.at for request in requests)
        if oldest < self._since or oldest > self._since + 2 * LOOK_BACK:
            await self._read_ledger(min(oldest, now() - LOOK_BACK))
        elif late := [one for one in requests if self._read_at < one.at < now() - _LATE]:
            for entry in await self._entries_of(late):
                if entry.at not in self._started_at:
                    self._entered.add(entry.key.rpartition("-")[0])
        await asyncio.to_thread(self.agents.reload)
        for request in requests:
            if request.key not in self._entered:
                await self._take(request)
                self._entered.add(request.key)
                self._started_at.clear()

    async def _entries_of(self, requests: list[ToolRequest]) -> list[ToolResult]:
        """In the log's order, with those that share a key."""
        calls, keys = {one.call_id for one in requests}, {one.key for one in requests}
        return [
            entry.record
            async for batch in self.bus.read(
                [topics.TOOL_RESULTS],
                since=min(one.at for one in requests),
                partitions={topics.partition_of(one, self.bus.partitions) for one in calls},
                wanted=calls.__contains__,
            )
            for entry in batch
            if isinstance(entry.record, ToolResult) and entry.key.rpartition("-")[0] in keys
        ]

    async def _start(self, request: ToolRequest) -> bool:
        """False if another member has started it."""
        started = result_of(request, "started", now(), _follow_up(request))
        self._started_at.add(started.at)
        await self.bus.publish(started)
        entries = await self._entries_of([request])
        if entries and entries[0].at not in self._started_at:
            self.orphans.put_nowait(started)
            return False
        return True

    async def _take(self, request: ToolRequest) -> None:
        agent = _agent_of(request, self.agents.by_id)
        run = admit(request, agent.settings) if agent else failed("not_allowed")
        if isinstance(run, ToolOutcome):
            await self.bus.publish(_ending(request, run))
        elif run.tool.background:
            # The record is all of its effect, and the caller was promised it, so it can't expire.
            await self.bus.publish(_ending(request, ToolOutcome("done")))
        elif now() > request.expires_at:
            await self.bus.publish(_ending(request, failed("expired")))
        elif not run.tool.writes or await self._start(request):
            assert agent
            self.runs.create_task(self._run(agent, run))

    async def _run(self, agent: Agent, run: Invocation) -> None:
        late = now() > run.request.expires_at
        outcome = failed("expired") if late else await self.runner.run(agent, run)
        self.bus.send(_ending(run.request, outcome))

    async def settle_orphans(self) -> None:
        while True:
            started = await self.orphans.get()
            await asyncio.sleep(
                min(ORPHANED_AFTER, started.at + ORPHANED_AFTER - now()).total_seconds()
            )
            try:
                await self._settle(started)
            except BrokerDown:
                self.orphans.put_nowait(started)
                await asyncio.sleep(1)

    async def _settle(self, started: ToolResult) -> None:
        entries = await self.bus.read_call(started.call_id, [topics.TOOL_RESULTS], since=started.at)
        own = [
            e for e in entries if isinstance(e, ToolResult) and e.request_id == started.request_id
        ]
        if [entry.status for entry in own] == ["started"]:
            ending = {"id": f"{started.request_id}-result", "at": now(), "status": "unknown"}
            await self.bus.publish(started.model_copy(update=ending))
            RUNS.labels("unknown").inc()


def _agent_of(request: ToolRequest, agents: Mapping[str, Agent]) -> Agent | None:
    """Only the agent that answered the call may ask, or one that it offers as a demo."""
    line = agents.get(request.route.agent or "")
    allowed = line and request.agent in (line.id, *line.settings.demo_agents)
    return agents.get(request.agent) if allowed else None


def _follow_up(request: ToolRequest) -> dict[str, object]:
    """What the person who picks this up needs besides the arguments."""
    return {
        "reference": case_reference(request.call_id),
        "caller_number": request.route.parties.caller_number,
        "about": request.call.about,
    }


def _ending(request: ToolRequest, outcome: ToolOutcome) -> ToolResult:
    RUNS.labels(outcome.status).inc()
    return result_of(request, outcome.status, now(), _follow_up(request) | dict(outcome.found))


async def serve(service: Service) -> None:
    agents = Agents(service.settings.agents)
    async with open_database(service.settings) as database, open_runner(database) as runner:
        for agent in agents.by_id.values():
            await runner.prepare(agent)
        # The group is left first, so that the tools in hand end before the bus closes.
        async with (
            service.bus() as bus,
            following_versions(bus, agents),
            asyncio.TaskGroup() as runs,
        ):
            tools = ToolRequests(bus, agents, runner, runs)

            async def assigned(partitions: set[int]) -> None:
                await tools.assigned(partitions)
                service.ready.set()

            requests = bus.consume(GROUP, [topics.TOOL_REQUESTS], tools.handle, on_assign=assigned)
            webhooks = Webhooks(bus, agents, runner.http, database, runs)
            summaries = bus.consume(WEBHOOK_GROUP, [topics.SUMMARIES], webhooks.handle, rest=0.25)
            day_views = BookingsRequests(bus, agents, database, runner.http)
            days = bus.consume(BOOKINGS_GROUP, [topics.BOOKINGS_REQUESTS], day_views.handle)
            await service.until_stopped(
                requests, days, tools.settle_orphans(), summaries, webhooks.send_those_due()
            )
