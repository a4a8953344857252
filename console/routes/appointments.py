"""A day of an agent's bookings, which the `tools` service reads and changes as for callers."""

import datetime as dt
import secrets
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel, Field

from backbone.agents import Agent
from backbone.records import BookingsEntry, BookingsReply, BookingsRequest, now
from console.access import audit
from console.access.accounts import Account
from console.context import App, Audited, Console, Operator
from console.errors import ApiError, not_found

router = APIRouter(prefix="/agents/{agent_id}/appointments", tags=["appointments"])

_EXPIRY = dt.timedelta(seconds=5)
# A request that starts at its last moment has a tool's whole run.
_REPLY_SECONDS = _EXPIRY.total_seconds() + 10
_FIRST, _LAST = dt.date(2000, 1, 1), dt.date(2200, 1, 1)
_REFUSALS = {
    "changed": (409, "The appointment has been moved or cancelled, or can't be changed."),
    "taken": (409, "That time is not free."),
    "unreachable": (503, "The bookings can't be reached. Nothing was changed."),
    "unknown": (504, "The change was not confirmed. Look at the bookings."),
}

Name = Annotated[str, Field(max_length=1000, pattern=r"^[^\x00]*$")]


class Day(BaseModel):
    date: dt.date
    timezone: str = Field(description="The agent's, which all these times are in.")
    appointments: list[BookingsEntry]
    complete: bool = Field(description="False if the day has more than are listed.")
    staff_for: dict[str, tuple[str, ...]] = Field(description="Who gives each service listed.")


class Seen(BaseModel):
    """An appointment as the day listed it. If it is no longer so, nothing is changed."""

    id: Name
    start: Name
    staff: Name = ""


class Target(BaseModel):
    appointment: Seen
    date: dt.date = Field(ge=_FIRST, le=_LAST)
    staff: Name = Field("", description="Left out, it stays with whoever has it.")


class Move(Target):
    time: str = Field(pattern=r"^([01][0-9]|2[0-3]):[0-5][0-9]$")


class Cancellation(BaseModel):
    appointment: Seen


async def _agent(console: App, account: Operator, agent_id: str) -> Agent:
    agent = console.agents.by_id.get(agent_id)
    if agent and account.serves(agent.tenant) and "book_slot" in agent.settings.tools.by_name:
        return agent
    raise not_found("bookings")


Keeper = Annotated[Agent, Depends(_agent)]


@router.get("")
async def day(
    console: App,
    reads: Audited,
    agent: Keeper,
    date: Annotated[dt.date | None, Query(ge=_FIRST, le=_LAST, description="Or today.")] = None,
) -> Day:
    zone, slots = agent.settings.timezone, agent.settings.tools.slots
    date = date or now().astimezone(zone).date()
    reply = await _ask(console, agent, action="list", date=str(date))
    async with console.db() as db:
        await reads.listing(db, "appointments_read", agent.tenant, str(date))
    return Day(
        date=date,
        timezone=zone.key,
        appointments=list(reply.entries),
        complete=reply.complete,
        staff_for={entry.service: slots.staff_for(entry.service) for entry in reply.entries},
    )


@router.post("/free-times")
async def free_times(console: App, agent: Keeper, to: Target) -> list[str]:
    """Where on that day the appointment could move to. It changes nothing."""
    return list((await _ask(console, agent, action="free_times", **_fields(to))).times)


@router.post("/move", status_code=204)
async def move(console: App, account: Operator, agent: Keeper, to: Move) -> None:
    """Nobody is told of it."""
    await _change(console, account, agent, "move", to)


@router.post("/cancel", status_code=204)
async def cancel(console: App, account: Operator, agent: Keeper, which: Cancellation) -> None:
    """Nobody is told of it."""
    await _change(console, account, agent, "cancel", which)


def _fields(body: Target | Cancellation) -> dict[str, Any]:
    fields = body.model_dump(mode="json")
    return {"entry": fields.pop("appointment"), **fields}


async def _change(
    console: Console, account: Account, agent: Agent, action: str, body: Move | Cancellation
) -> None:
    async def note(what: str) -> None:
        to = f" → {body.date}T{body.time}" if isinstance(body, Move) else ""
        subject = f"{body.appointment.id} {body.appointment.start}{to}"
        async with console.db() as db:
            await audit.note(db, account.name, f"appointment_{what}", subject, agent.tenant)

    try:
        await _ask(console, agent, action=action, **_fields(body))
    except ApiError as error:
        if error.body["code"] == "bookings_unknown":
            await note("unconfirmed")
        raise
    await note(action)


async def _ask(console: Console, agent: Agent, **wanted: Any) -> BookingsReply:
    request = BookingsRequest(
        call_id=f"bookings-{secrets.token_hex(12)}",
        id="request",
        at=now(),
        expires_at=now() + _EXPIRY,
        agent=agent.id,
        **wanted,
    )
    try:
        reply = await console.request_reply.bookings(request, _REPLY_SECONDS)
    except TimeoutError:
        status = "unknown" if request.action in ("move", "cancel") else "unreachable"
    else:
        if (status := reply.status) == "done":
            return reply
    code, detail = _REFUSALS[status]
    raise ApiError(code, f"bookings_{status}", detail)
