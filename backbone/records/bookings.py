"""What an operator asks of an agent's bookings, and the answer of the service that keeps them."""

from typing import Literal

from pydantic import AwareDatetime

from backbone.records.base import CallRecord, Value


class BookingsEntry(Value):
    """A stretch of time that is taken. Times are in the agent's zone, as 2027-01-04T09:30."""

    id: str
    """With the start and the staff, it names the appointment."""
    start: str
    """When it starts."""
    staff: str = ""
    """The person or place."""
    end: str = ""
    """When it ends."""
    service: str = ""
    """What it is for."""
    name: str = ""
    """Who it is for."""
    phone: str = ""
    """The number that they gave, or else the one that booked it."""
    booked_in: str = ""
    """The call that booked it."""
    confirmed: bool = False
    """The caller rang to confirm it."""
    changeable: bool = False
    """It is still to come, and is somebody's appointment rather than blocked time."""


class BookingsRequest(CallRecord):
    """An operator's request. No call is behind it, so its call_id is its own."""

    expires_at: AwareDatetime
    """Nothing is changed after this."""
    agent: str
    """The folder of the agent whose bookings they are."""
    action: Literal["list", "free_times", "move", "cancel"]
    """What is wanted."""
    entry: BookingsEntry | None = None
    """The appointment as the operator saw it, for all but list."""
    date: str = ""
    """The day to list, or to move to."""
    time: str = ""
    """The time to move to."""
    staff: str = ""
    """Who is to take it after a move; empty for whoever has it now."""


class BookingsReply(CallRecord):
    """The answer to the request with the same call_id."""

    status: Literal["done", "changed", "taken", "unreachable", "unknown"]
    """Changed: the appointment is no longer as it was seen. Unknown: a person must check."""
    entries: tuple[BookingsEntry, ...] = ()
    """The day's, for list."""
    complete: bool = True
    """False if the day has more entries than one record holds."""
    times: tuple[str, ...] = ()
    """The free starts, for free_times."""
