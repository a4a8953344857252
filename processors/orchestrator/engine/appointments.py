"""The steps of an appointment task: which one, what for, and then when."""

from backbone.languages.phrasebook import Speech
from backbone.tools import Tool
from processors.orchestrator.engine import calls, fields, reminders, stack, times
from processors.orchestrator.response import Response
from processors.orchestrator.state import Booked, Question, Task
from processors.orchestrator.turn import Turn
from processors.values import When, say_date, say_time

_NEW = ("book_slot", "check_availability")
_MOST_LISTED = 4


def settle(response: Response, tool: Tool, task: Task) -> Task | None:
    """The task, once it lacks nothing but plain fields. Until then, this takes its next step."""
    found = task if tool.name in _NEW else _which_appointment(response, task)
    if not found or tool.name not in (*_NEW, "move_appointment"):
        return found
    chosen = _what_for(response, tool, found)
    return times.settle(response, tool, chosen) if chosen else None


def _which_appointment(response: Response, task: Task) -> Task | None:
    turn = response.turn
    if task.appointment:
        return task
    finder = turn.tools.get("find_appointment")
    if task.appointments is None and finder and finder.built_in:
        calls.call(response, finder, {})
        return None
    if not (narrowed := reminders.narrowed(response, task)):
        return None
    task = narrowed
    if task.appointments is None:
        calls.give_up(response, "no_appointment")
        return None
    if not task.appointments:
        _none_found(response, task)
        return None
    # "Reschedule Tuesday" names the old day, though nothing in the words says so.
    day, booked = task.wanted.day, task.appointments
    if not task.existing and any(
        each.date == day and task.wanted.at in (None, each.time) for each in booked
    ):
        task = task.but(existing=task.wanted, wanted=When())
    fitting = [each for each in booked if task.existing.allows(each.date, each.time)]
    if not fitting and (named := task.existing.day):
        # "Monday" may be any Monday.
        fitting = [each for each in booked if each.date.weekday() == named.weekday()]
    if not fitting and task.undecided and (task.existing.at or task.existing.day):
        # A time that is no appointment's, from a caller who can't make theirs, is the new one.
        moving = task.but(tool="move_appointment", wanted=task.existing, existing=When())
        response.update(moving.but(undecided=False))
        return None
    if not fitting:
        response.tell("no_appointment_then")
        fitting = list(booked)
    fitting = [each for each in fitting if each.service == task.existing_service] or fitting
    if task.tool == "find_appointment":
        _tell_of(response, fitting)
        response.remember(last_appointment=fitting[0] if len(fitting) == 1 else None)
        response.end_task()
        return None
    latest = [each for each in fitting if each == response.state.last_appointment]
    if len(fitting) > 1 and (not latest or "appointment" in task.rejected):
        _tell_of(response, fitting)
        response.update(
            task.but(appointments=tuple(fitting), existing=When(), existing_service=None)
        )
        response.ask("field", "ask_appointment", "short_answer", ("appointment",))
        return None
    chosen = (latest or fitting)[0]
    if task.tool == "move_appointment" and not task.wanted.at and not latest:
        _tell_of(response, [chosen])
    return response.update(task.with_values(appointment=chosen.id))


def _none_found(response: Response, task: Task) -> None:
    """A verified customer also reaches what was booked from the number on file."""
    turn, state = response.turn, response.state
    check = turn.settings.tools.verification
    if check and check.phone and not state.verified and state.failed_verifications < check.tries:
        response.update(task.but(appointments=None))
        response.remember(tasks=(*response.state.tasks, Task(tool=check.tool)))
        response.tell("verify_first")
        return
    why = "no_appointment" if turn.caller_number else "no_caller_number"
    if task.tool == "move_appointment" and task.wanted and not task.existing:
        # They named only a new time, so they may have meant a new appointment.
        response.tell(why)
        response.end_task()
        stack.suggest(response, ("book_slot",), state.topic)
    else:
        calls.give_up(response, why)


def _tell_of(response: Response, appointments: list[Booked]) -> None:
    turn = response.turn
    for each in appointments[:_MOST_LISTED]:
        response.tell_private("you_have", **spoken(turn, each))


def _what_for(response: Response, tool: Tool, task: Task) -> Task | None:
    turn, slots = response.turn, response.turn.settings.tools.slots
    if "service" in tool.fields and "service" not in task.values:
        if len(slots.services) > 1:
            _ask_choice(response, task, "service", list(slots.services))
            return None
        task = response.update(task.with_values(service=next(iter(slots.services))))
    old = task.appointment
    service = task.values.get("service", old.service if old else None)
    able, who = slots.staff_for(service), task.values.get("with")
    if who and who not in able:
        response.tell("staff_cannot", staff=who, service=service, options=turn.words.either(able))
        task = response.update(task.without("with"))
    # A person can be left to the booking tool. A place can't, since the caller must go there.
    places = not old and all(name in turn.settings.business.places for name in able)
    unsettled = "with" not in task.values and "with" not in task.declined
    if len(able) > 1 and unsettled and (places or "with" in task.rejected):
        response.ask(
            "field", "ask_with", "short_answer", ("with",), options=turn.words.either(able)
        )
        return None
    return task


def _ask_choice(response: Response, task: Task, name: str, choices: list[str]) -> None:
    words = response.words
    if task.partial.get(name):
        choices = [each for each in choices if each in task.partial[name].split("\n")] or choices
    listed = len(choices) <= fields.MOST_OPTIONS or task.failures
    options = words.either(choices[: 2 * fields.MOST_OPTIONS])
    speech = (
        words.say("ask_service", options=options) if listed else words.say("ask_service_openly")
    )
    response.question = Question(kind="field", speech=speech, expects="short_answer", about=(name,))


def spoken(turn: Turn, appointment: Booked, key: str = "appointment") -> dict[str, str]:
    return {
        "what": fields.appointment_for(turn, key, appointment.service, appointment.staff),
        "date": say_date(appointment.date, turn.locale),
        "time": say_time(appointment.time, turn.locale),
    }


def read_back(turn: Turn, tool: Tool, task: Task) -> Speech:
    words, old = turn.words, task.appointment
    new = fields.spoken_values(turn, tool, task, spell=True)
    if not old:
        what = fields.appointment_for(
            turn, "appointment", task.values.get("service"), task.values.get("with")
        )
        speech = words.say_private("read_back_book_slot", what=what, **new)
    elif tool.name == "move_appointment":
        was = spoken(turn, old)
        what = fields.appointment_for(
            turn, "your_appointment", old.service, task.values.get("with", old.staff)
        )
        speech = words.say_private(
            "read_back_move_appointment",
            what=what,
            old_date=was["date"],
            old_time=was["time"],
            date=new["date"],
            time=new["time"],
        )
    elif task.undecided and "move_appointment" in turn.tools:
        return words.say_private("cancel_or_move", **spoken(turn, old))
    else:
        speech = words.say_private(
            f"read_back_{tool.name}", **spoken(turn, old, "your_appointment")
        )
    return speech + words.say("is_that_right")
