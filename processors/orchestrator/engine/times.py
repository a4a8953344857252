"""Agreeing on a time: from what suits the caller and what is free, to one start."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta

from backbone.business import DAYS
from backbone.tools import Tool
from processors.orchestrator.acts import Prefer
from processors.orchestrator.engine import calls, stack
from processors.orchestrator.response import Response
from processors.orchestrator.state import FreeTimes, Question, Task
from processors.values import When, say_date, say_time

_TIMES_OFFERED = 4
_MINUTE = timedelta(minutes=1)
_MOST_SKIPPED = 30


def prefer(response: Response, act: Prefer) -> None:
    with stack.in_hand(response, act.tool) as task:
        if not task or not stack.is_appointment(response.turn.tools[task.tool]):
            return
        task = task.but(existing_service=act.service or task.existing_service)
        if task.tool in ("book_slot", "check_availability"):
            task = _with_wish(response, task, act)
        elif task.tool == "move_appointment":
            task = _with_wish(response, _about(task, act.existing), act)
        elif _proposes_a_move(response, task, act):
            task = _with_wish(response, task.but(tool="move_appointment", undecided=False), act)
        else:
            task = _about(task, act.existing or act.wanted)
        response.update(task)


def _about(task: Task, existing: When) -> Task:
    """The caller says which appointment they mean."""
    if not existing or ((old := task.appointment) and existing.allows(old.date, old.time)):
        return task
    return task.without("appointment").but(existing=existing)


def _proposes_a_move(response: Response, task: Task, act: Prefer) -> bool:
    """A new time, in answer to a cancellation's read-back, that is no other appointment's."""
    names_one = act.wanted and any(
        act.wanted.allows(a.date, a.time) for a in task.appointments or ()
    )
    can_move = "move_appointment" in response.turn.tools and task.appointment
    return bool(can_move and (act.shift or (act.wanted and not names_one)))


def _with_wish(response: Response, task: Task, act: Prefer) -> Task:
    free, new = task.free, act.wanted
    if act.offset and not (chosen := _start_of(task)):
        return task.but(offset=act.offset)
    if act.offset and chosen:
        new = _at(chosen + act.offset)
    if act.pick is not None and free and -len(free.told) <= act.pick < len(free.told):
        new = When(at=free.told[act.pick]).updated(new)
    if act.shift:
        new = _shifted(task, act.shift, keeps_day=not _names_days(new)).updated(new)
        new = new.model_copy(update={"earliest": False})
        task = task.but(wanted=task.wanted.model_copy(update={"earliest": False, "before": None}))
    # A time that answers an offer is on the offered day, which may not be the day first asked for.
    if free and free.date and not _names_days(new):
        offered = new.at in free.times or (new.earliest and free.told)
        if offered or (task.wanted.day and (new.at or new.after or new.before)):
            new = _on(free.date).updated(new)
    wanted = task.wanted.updated(new)
    task = task.but(wanted=wanted, same_time=act.same_time or (task.same_time and not new.at))
    if start := _start_of(task):
        stands = wanted.allows(start.date(), start.time()) and not (new.earliest and not new.at)
        return task if stands else task.without("date", "time")
    return task


def _names_days(when: When) -> bool:
    return bool(
        when.first_day or when.last_day or when.weekdays or when.not_days or when.not_weekdays
    )


def _on(day: date) -> When:
    return When(first_day=day, last_day=day)


def _at(start: datetime) -> When:
    return _on(start.date()).updated(When(at=start.time()))


def _start_of(task: Task) -> datetime | None:
    day, at = task.values.get("date"), task.values.get("time")
    return datetime.fromisoformat(f"{day}T{at}") if day and at else None


def _shifted(task: Task, shift: str, *, keeps_day: bool) -> When:
    """Earlier, later or other than what was last spoken of."""
    free, start = task.free, _start_of(task) or (task.appointment and task.appointment.start)
    if free and free.date and free.told and not _start_of(task):
        day, told = free.date, free.told
    elif start:
        day, told = start.date(), (start.time(),)
    else:
        return When()
    others = [each for each in (free.times if free else ()) if each not in told]
    on = _on(day) if keeps_day else When()
    if shift == "later":
        return on.updated(When(after=(datetime.combine(day, told[-1]) + _MINUTE).time()))
    if shift == "earlier":
        return on.updated(When(before=told[0]))
    if others or not free:
        return on.updated(When(not_times=told))
    return When(first_day=day + timedelta(days=1)) if keeps_day else When()


def settle(response: Response, tool: Tool, task: Task) -> Task | None:
    """The task, once it has a free date and time. Until then, this takes its next step."""
    if _start_of(task):
        return task
    today, old = response.turn.now.date(), task.appointment
    if old and task.offset:
        task = task.but(wanted=_at(old.start + task.offset), offset=None)
    if old and task.same_time:
        task = task.but(wanted=task.wanted.updated(When(at=old.time)), same_time=False)
    wanted = task.wanted
    if old and not _names_days(wanted) and (wanted.at or wanted.after or wanted.before):
        wanted = wanted if "date" in task.rejected else _on(old.date).updated(wanted)
    task = response.update(task.but(wanted=wanted))
    if wanted.last_day and wanted.last_day < today:
        response.tell("day_has_passed")
        task = response.update(task.but(wanted=When(at=wanted.at)))
    horizon = _horizon(response)
    if wanted.first_day and wanted.first_day > horizon:
        response.tell("too_far_ahead", date=say_date(horizon, response.turn.locale))
        task = response.update(task.but(wanted=When(at=wanted.at)))
    wanted = task.wanted
    if not (wanted.first_day or wanted.last_day or wanted.weekdays or wanted.earliest):
        response.ask("field", "ask_new_date" if old else "ask_date", "short_answer", ("date",))
        return None
    query = _query(response, task)
    if not task.free or not _answers(task.free, query, wanted):
        calls.call(response, response.turn.tools["check_availability"], query)
        return None
    return _choose(response, tool, task, task.free)


def _horizon(response: Response) -> date:
    turn = response.turn
    return turn.now.date() + timedelta(days=turn.settings.tools.slots.days_ahead)


def _query(response: Response, task: Task) -> dict[str, str]:
    wanted, today = task.wanted, response.turn.now.date()
    first = max(wanted.first_day or today, today)
    query = {"date": first.isoformat()}
    if not wanted.day:
        query["until"] = (wanted.last_day or _horizon(response)).isoformat()
        days = [DAYS[n] for n in wanted.weekdays or range(7) if n not in wanted.not_weekdays]
        query["weekdays"] = ",".join(days) if len(days) < len(DAYS) else ""
    after, before = wanted.after, wanted.before
    if wanted.at:
        # All of one day's times are wanted, to offer the nearest if this one is taken.
        after = before = None if wanted.day else wanted.at
    skipped = [*map(date.isoformat, wanted.not_days), *map(_clock, wanted.not_times)]
    query |= {"after": _clock(after), "before": _clock(before)}
    query |= {
        "skip": ",".join(skipped[:_MOST_SKIPPED]),
        "moving": task.values.get("appointment", ""),
    }
    query |= {name: task.values.get(name, "") for name in ("service", "with")}
    return {name: value for name, value in query.items() if value}


def _clock(at: time | None) -> str:
    return f"{at:%H:%M}" if at else ""


def _answers(free: FreeTimes, query: dict[str, str], wanted: When) -> bool:
    """What the bookings showed before needs no asking again."""
    same_job = all(free.query.get(name) == query.get(name) for name in ("service", "with"))
    picked = wanted.day == free.date and (wanted.at in free.times or _takes_first(free, wanted))
    return free.query == query or (same_job and picked)


def _takes_first(free: FreeTimes, wanted: When) -> bool:
    return wanted.earliest and bool(free.told) and wanted.allows(free.date, free.told[0])


def _choose(response: Response, tool: Tool, task: Task, free: FreeTimes) -> Task | None:
    turn, wanted = response.turn, task.wanted
    if (old := task.appointment) and old.date == free.date and wanted.at != old.time:
        free = free.but(times=tuple(at for at in free.times if at != old.time) or free.times)
    if not free.date:
        calls.give_up(response, "no_times")
        return None
    day = say_date(free.date, turn.locale)
    fitting = [at for at in free.times if wanted.allows(free.date, at)]
    if fitting and (wanted.at or wanted.earliest) and tool.writes:
        at = fitting[0]
        if not wanted.at or not wanted.day:
            response.tell_private("earliest_is", date=day, time=say_time(at, turn.locale))
        task = task.but(wanted=wanted.updated(_at(datetime.combine(free.date, at))))
        return response.update(task.with_values(date=free.date.isoformat(), time=_clock(at)))
    if not fitting:
        on_the_day = wanted.allows(free.date)
        response.tell("slot_taken" if wanted.at and on_the_day else "nothing_then")
    told = _to_offer(fitting or free.times, wanted.at)
    options = turn.words.either([say_time(at, turn.locale) for at in told])
    response.tell_private("free_times", date=day, options=options)
    response.update(task.but(free=free.but(told=told)))
    if not tool.writes:
        response.end_task()
    else:
        speech = turn.words.say("ask_time" if len(told) > 1 else "does_that_suit")
        response.question = Question(
            kind="offer_time", speech=speech, expects="short_answer", about=("time",)
        )
    return None


def _to_offer(free: Sequence[time], wish: time | None) -> tuple[time, ...]:
    """The nearest to the time that was asked for, or else a spread over the day."""
    if wish is None:
        return tuple(free[:: -(-len(free) // _TIMES_OFFERED)])
    if wish in free:
        return (wish,)
    away = sorted(free, key=lambda at: abs((at.hour - wish.hour) * 60 + at.minute - wish.minute))
    return tuple(sorted(away[: _TIMES_OFFERED - 1]))
