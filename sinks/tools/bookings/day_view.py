"""What an operator's request does to bookings. It is pure, and moves as a caller's tool does."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta

from backbone.agents import AgentSettings
from backbone.records import BookingsEntry, BookingsRequest
from backbone.tools.appointments import BookingChange, kept_in_a_move, moved
from backbone.tools.availability import Appointment, Availability
from backbone.tools.results import ToolOutcome, failed

# With the longest text below, they fit in one record.
MOST_ENTRIES = 1000
_LONGEST_TEXT = 60


def decide(
    request: BookingsRequest, settings: AgentSettings, taken: Sequence[Appointment], now: datetime
) -> BookingChange:
    """What the outcome has `found` are fields of the reply."""
    local = now.astimezone(settings.timezone).replace(tzinfo=None)
    # The notice that callers must give does not bind the staff.
    slots = settings.tools.slots.model_copy(update={"notice_minutes": 0})
    availability = Availability(slots, settings.business, settings.timezone, local, taken)
    if request.action == "list":
        return _found(**_day(availability, date.fromisoformat(request.date)))
    if not (old := _as_seen(availability, request.entry)):
        return BookingChange(failed("changed"))
    if request.action == "cancel":
        return BookingChange(ToolOutcome("done"), old)
    staff = {"with": request.staff} if request.staff else {}
    if request.action == "move":
        return moved(old, availability, {"date": request.date, "time": request.time, **staff})
    day, who = date.fromisoformat(request.date), (kept_in_a_move(availability, old) | staff)["with"]
    bookable = day in availability.days_from(day)
    free = replace(availability, moving=old).free(day, old.service, who) if bookable else {}
    return _found(times=[f"{start:%H:%M}" for start in free])


def _found(**fields: object) -> BookingChange:
    return BookingChange(ToolOutcome("done", fields))


def _day(availability: Availability, day: date) -> dict[str, object]:
    start = datetime.combine(day, time())
    end = start + timedelta(days=1)
    own = [each for each in availability.taken if each.start < end and each.end > start]
    own.sort(key=lambda each: (each.start, each.staff))
    entries = [_entry(each, availability.now) for each in own[:MOST_ENTRIES]]
    return {"entries": entries, "complete": len(own) <= MOST_ENTRIES}


def _as_seen(availability: Availability, seen: BookingsEntry | None) -> Appointment | None:
    """None if it has been moved or cancelled since, so a request that comes twice acts once."""
    wanted = seen and (seen.id, seen.start, seen.staff, True)
    for each in availability.taken:
        if seen and each.id == seen.id:
            entry = _entry(each, availability.now)
            if (entry.id, entry.start, entry.staff, entry.changeable) == wanted:
                return each
    return None


def _entry(appointment: Appointment, now: datetime) -> BookingsEntry:
    phone = appointment.phone or appointment.caller_number
    # An event that names nobody may be a lunch or a holiday, which is not an operator's to delete.
    somebodys = bool(appointment.name or phone or appointment.call_id)
    return BookingsEntry(
        id=appointment.id,
        start=appointment.start.isoformat(timespec="minutes"),
        end=appointment.end.isoformat(timespec="minutes"),
        staff=appointment.staff,
        service=appointment.service[:_LONGEST_TEXT],
        name=appointment.name[:_LONGEST_TEXT],
        phone=phone[:_LONGEST_TEXT],
        booked_in=appointment.call_id,
        confirmed=appointment.confirmed,
        changeable=somebodys and appointment.start > now,
    )
