"""The `orchestrator` service."""

import asyncio
import gc
import logging
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass

from pydantic import Field

from backbone.agents import Agents
from backbone.bus import Bus, Entry
from backbone.dialling.do_not_call import opt_out_in
from backbone.records import Reply, TurnRequest, topics
from backbone.runtime.errors import cause_of
from backbone.runtime.service import Service
from backbone.runtime.settings import Environment
from backbone.storage.database import open_database
from backbone.telephony.queues import QueueSettings
from backbone.telephony.staffing import QueueStaffing
from backbone.versions.log import DocumentCache, following_versions
from processors.models import LiveModels
from processors.orchestrator.agents import LoadedAgents, ReadyAgent
from processors.orchestrator.turn_queue import TurnQueue
from processors.understanding import warm_up

log = logging.getLogger(__name__)

RELOAD_SECONDS = 2
_FETCH_SECONDS = 20


class OrchestratorSettings(Environment):
    # A turn whose search takes longer goes on without it.
    retrieval_seconds: float = Field(0.5, gt=0, le=120)


async def serve(service: Service) -> None:
    retrieval_seconds = OrchestratorSettings.load().retrieval_seconds
    settings, models = service.settings, LiveModels()
    staffing = QueueStaffing(QueueSettings.load())

    def warm(agent: ReadyAgent) -> None:
        for choice in agent.settings.models:
            models.provider(choice)
        agent.knowledge.passages(agent.settings.name)

    await asyncio.to_thread(warm_up)
    served, documents = Agents(settings.agents), DocumentCache.under(settings.home)
    agents = await asyncio.to_thread(LoadedAgents, served, documents, warm)
    # What was loaded lives on, so the collector need not pause a turn to walk it.
    gc.freeze()
    async with AsyncExitStack() as stack:
        stack.push_async_callback(models.close)
        bus = await stack.enter_async_context(service.bus())
        await stack.enter_async_context(following_versions(bus, served))
        reloader = _Reloader(bus, served, documents, agents)
        await reloader.reload()
        database = None
        if settings.postgres:
            database = await stack.enter_async_context(open_database(settings))
        # Left last, so that the turns in hand are answered before the bus closes.
        turns = await stack.enter_async_context(asyncio.TaskGroup())

        def send(reply: Reply) -> None:
            if opt_out := opt_out_in(reply):
                bus.send(opt_out)
            bus.send(reply)

        queue = TurnQueue(agents, models, staffing, database, send, turns, retrieval_seconds)

        async def handle(batch: list[Entry]) -> None:
            queue.take(e.record for e in batch if isinstance(e.record, TurnRequest))

        async def assigned(partitions: set[int]) -> None:
            await queue.take_over(bus, partitions)
            service.ready.set()

        async def answer_turns() -> None:
            await staffing.caught_up.wait()
            await bus.consume(
                "orchestrator", [topics.TURN_REQUESTS], handle, on_assign=assigned, rest=0
            )

        await service.until_stopped(answer_turns(), staffing.follow(bus), reloader.run())


@dataclass
class _Reloader:
    bus: Bus
    served: Agents
    documents: DocumentCache
    loaded: LoadedAgents
    _fault: str = ""

    async def run(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(RELOAD_SECONDS):
                    await self.served.new_version.wait()
            await self.reload()

    async def reload(self) -> None:
        self.served.new_version.clear()
        await self._fetch_documents()
        await asyncio.to_thread(self.loaded.reload)

    async def _fetch_documents(self) -> None:
        """An agent goes on without those that can't be had, until they can."""
        wanted = [one for agent in self.served.by_id.values() for one in agent.edits.documents]
        faults = []
        with suppress(TimeoutError):
            async with asyncio.timeout(_FETCH_SECONDS):
                for document in self.documents.missing(wanted):
                    try:
                        await self.documents.fetch(self.bus, [document])
                    except Exception as error:
                        faults.append(cause_of(error))
        if self._fault != (fault := " ".join(faults)) and fault:
            log.error("An uploaded document can't be fetched: %s", fault)
        self._fault = fault
