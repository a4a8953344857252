"""Answers the console's requests to read and change an agent's bookings."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import httpx
from sqlalchemy.ext.asyncio import AsyncEngine

from backbone.agents import Agent, Agents
from backbone.bus import Bus, Entry
from backbone.records import BookingsReply, BookingsRequest, now
from backbone.runtime.errors import CallstreamError, cause_of
from backbone.tools.appointments import BookingChange
from backbone.tools.availability import Appointment
from backbone.tools.results import ToolOutcome, failed
from sinks.tools.bookings import Bookings, day_view
from sinks.tools.running import LONGEST_RUN_SECONDS

log = logging.getLogger(__name__)

# Callers' tools share the database's connections, and must never wait for the staff's.
AT_ONCE = 2


@dataclass
class BookingsRequests:
    bus: Bus
    agents: Agents
    database: AsyncEngine
    http: httpx.AsyncClient

    async def handle(self, batch: list[Entry]) -> None:
        await asyncio.to_thread(self.agents.reload)
        places = asyncio.Semaphore(AT_ONCE)

        async def answer(request: BookingsRequest) -> None:
            async with places:
                if now() < request.expires_at:
                    self.bus.send(await self.reply_to(request))

        requests = (entry.record for entry in batch if isinstance(entry.record, BookingsRequest))
        await asyncio.gather(*map(answer, requests))

    async def reply_to(self, request: BookingsRequest) -> BookingsReply:
        agent = self.agents.by_id.get(request.agent)
        outcome = await self._run(agent, request) if agent else failed("unreachable")
        status = outcome.found["cause"] if outcome.status == "failed" else outcome.status
        about = {"call_id": request.call_id, "id": "reply", "at": now(), "status": status}
        return BookingsReply.model_validate({**outcome.found, **about})

    async def _run(self, agent: Agent, request: BookingsRequest) -> ToolOutcome:
        def decide(taken: Sequence[Appointment]) -> BookingChange:
            return day_view.decide(request, agent.settings, taken, now())

        bookings = Bookings(self.database, self.http, agent.tenant, agent.id, agent.settings)
        writes, since = request.action in ("move", "cancel"), None
        if request.action == "list":
            since = datetime.fromisoformat(request.date).replace(tzinfo=agent.settings.timezone)
        try:
            async with asyncio.timeout(LONGEST_RUN_SECONDS):
                return await bookings.apply(decide, writes=writes, since=since)
        except Exception as error:
            log.error("The bookings of %s can't be used: %s", agent.id, cause_of(error))
            untouched = isinstance(error, CallstreamError) or not writes
            return failed("unreachable") if untouched else ToolOutcome("unknown")
