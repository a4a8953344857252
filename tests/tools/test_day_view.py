"""An operator's changes to the bookings, in PostgreSQL and in a real Radicale."""

import asyncio
from datetime import timedelta

from backbone.agents import Agents
from backbone.records import BookingsEntry, BookingsRequest, now
from sinks.tools.bookings.operators import BookingsRequests
from tests.tools import test_bookings
from tests.tools.rig import BOB, really
from tests.tools.test_bookings import DAY, found, on_calendar, put, wish

clinic, new_calendar = test_bookings.clinic, test_bookings.new_calendar
radicale, runner = test_bookings.radicale, test_bookings.runner


async def ask(runner, agent, action, entry=None, date=DAY, **fields):
    times = dict.fromkeys(("at", "expires_at"), now())
    about = {"call_id": "bookings-1", "id": "request", "agent": agent.id, "date": str(date)}
    request = BookingsRequest(action=action, entry=entry, **about, **times, **fields)
    day_views = BookingsRequests(None, Agents(agent.folder), runner.database, runner.http)
    return await day_views.reply_to(request)


async def day(runner, agent, date=DAY):
    return (await ask(runner, agent, "list", date=date)).entries


async def test_an_operator_moves_and_cancels_what_a_caller_booked_and_only_once(runner, clinic):
    await really(runner, clinic, "book_slot", wish("09:00", **{"with": "Lee"}))
    await really(runner, clinic, "book_slot", wish("11:00", **{"with": "Lee"}), caller=BOB)
    first, _ = await day(runner, clinic)
    assert (first.start, first.end, first.name) == (f"{DAY}T09:00", f"{DAY}T10:00", "Анна; Smith")
    assert await day(runner, clinic, DAY + timedelta(days=1)) == ()
    assert (await ask(runner, clinic, "free_times", first)).times == ("09:00", "10:00", "12:00")
    for time in ("11:00", "15:00"):
        assert (await ask(runner, clinic, "move", first, time=time)).status == "taken"
    for status in ("done", "changed"):
        assert (
            await ask(runner, clinic, "move", first, time="11:00", staff="Kim")
        ).status == status
    assert [(one["time"], one["with"]) for one in await found(runner, clinic)] == [("11:00", "Kim")]
    assert (await ask(runner, clinic, "cancel", first)).status == "changed"
    moved, _ = await day(runner, clinic)
    assert (await ask(runner, clinic, "cancel", moved)).status == "done"
    assert await found(runner, clinic) == []


async def test_of_operators_and_callers_who_want_one_time_one_gets_it(runner, clinic):
    lee = {"with": "Lee"}
    for time in ("09:00", "10:00"):
        await really(runner, clinic, "book_slot", wish(time, **lee))
    moves = [ask(runner, clinic, "move", one, time="12:00") for one in await day(runner, clinic)]
    calls = [really(runner, clinic, "book_slot", wish("12:00", **lee), caller=BOB) for _ in moves]
    replies, results = await asyncio.gather(asyncio.gather(*moves), asyncio.gather(*calls))
    statuses = [one.status for one in replies] + [one["status"] for one in results]
    assert statuses.count("done") == 1
    assert [one.start for one in await day(runner, clinic)].count(f"{DAY}T12:00") == 1


async def test_what_is_past_or_nobodys_is_listed_but_stays(runner, new_calendar, tmp_path):
    agent, past = on_calendar(tmp_path, calendar := new_calendar()), DAY - timedelta(days=9)
    put(calendar, "lunch", f"DTSTART:{DAY:%Y%m%d}T120000", "DURATION:PT1H", "SUMMARY:Lunch")
    put(calendar, "old", f"DTSTART:{past:%Y%m%d}T090000", "DESCRIPTION:Tel: 303 555 0100")
    for date in (DAY, past):
        [entry] = await day(runner, agent, date)
        claimed = entry.model_copy(update={"changeable": True})
        assert not entry.changeable
        assert (await ask(runner, agent, "cancel", claimed)).status == "changed"
        assert await day(runner, agent, date) == (entry,)


async def test_a_calendar_that_cant_be_read_is_not_taken_for_an_empty_day(
    runner, new_calendar, tmp_path
):
    agent = on_calendar(tmp_path, f"{new_calendar()}-missing")
    for action in ("list", "cancel"):
        reply = await ask(runner, agent, action, BookingsEntry(id="a", start=f"{DAY}T09:00"))
        assert reply.status == "unreachable"
