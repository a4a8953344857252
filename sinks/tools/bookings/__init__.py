"""Runs the appointment tools against the bookings table, and a business's CalDAV calendars."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

import httpx
from sqlalchemy.ext.asyncio import AsyncEngine

from backbone.agents import AgentSettings
from backbone.records import now
from backbone.storage.database import outages
from backbone.tools import appointments
from backbone.tools.appointments import BookingChange
from backbone.tools.availability import Appointment
from backbone.tools.invocation import Invocation
from backbone.tools.results import ToolOutcome
from sinks.tools.bookings.caldav import Calendars
from sinks.tools.bookings.table import BookingsTable


async def run_appointment_tool(
    database: AsyncEngine, http: httpx.AsyncClient, run: Invocation
) -> ToolOutcome:
    bookings = Bookings(database, http, run.request.route.tenant, run.request.agent, run.settings)
    return await bookings.apply(
        lambda taken: appointments.decide(run, taken, now()), writes=run.tool.writes
    )


@dataclass(frozen=True)
class Bookings:
    """One agent's appointments, wherever they are kept."""

    database: AsyncEngine
    http: httpx.AsyncClient
    tenant: str
    agent: str
    settings: AgentSettings

    async def apply(
        self,
        decide: Callable[[Sequence[Appointment]], BookingChange],
        *,
        writes: bool,
        since: datetime | None = None,
    ) -> ToolOutcome:
        """Writers take turns under a lock, so of two who want one time, one gets it.

        With calendars, the table still counts: it holds what was booked before they were set.
        """
        calendars = (
            Calendars(self.http, self.settings) if self.settings.tools.slots.caldav else None
        )
        with outages():
            connection = await self.database.connect()
        try:
            table = BookingsTable(connection, self.tenant, self.agent, self.settings)
            with outages():
                if writes:
                    await table.lock(calendars.urls if calendars else ())
                rows = await table.upcoming(since or now())
            events = await calendars.upcoming(since or now()) if calendars else []
            change = decide([*rows, *events])
            old_row = change.old if change.old in rows else None
            if calendars:
                await calendars.replace(None if old_row else change.old, change.new)
            # From here on, a failure leaves it in doubt whether the change was made.
            await table.replace(old_row, None if calendars else change.new)
            if old_row or (change.new and not calendars):
                await connection.commit()
            return change.outcome
        finally:
            await connection.close()
