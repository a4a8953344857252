"""What follows a reminder. One that isn't about a booking of ours ends in word for the staff."""

from backbone.call_purpose import CallPurpose
from backbone.languages.phrasebook import Speech, text_of
from backbone.runtime.toml_types import MAX_VALUE_CHARACTERS
from processors.orchestrator.acts import AnswerReminder
from processors.orchestrator.engine import calls, fields, stack
from processors.orchestrator.response import Response
from processors.orchestrator.state import Task
from processors.orchestrator.turn import Turn
from processors.values import When, say_date, say_time


def spoken(turn: Turn, purpose: CallPurpose) -> Speech:
    given = purpose.variables
    what = fields.appointment_for(turn, "your_appointment", given.get("service"), given.get("with"))
    return turn.words.say_private("reminder", what=what, when=_when(turn))


def _when(turn: Turn) -> str:
    purpose = turn.purpose
    assert purpose and purpose.date
    day = say_date(purpose.date, turn.locale)
    if purpose.time is None:
        return day
    return turn.words.text("day_and_time", date=day, time=say_time(purpose.time, turn.locale))


def ask(response: Response, key: str = "ask_coming") -> None:
    response.ask("reminder", key, "yes_no" if key == "ask_coming" else "short_answer", (key,))
    response.remember(askings=response.state.askings + 1)


def answer(response: Response, act: AnswerReminder) -> None:
    turn = response.turn
    response.label("confirmed" if act.wish == "confirm" else "reminder", "reminder_answered")
    response.requested |= act.wish in ("move", "cancel", "undecided")
    others = (t for t in response.state.tasks if not stack.is_appointment(turn.tools[t.tool]))
    response.remember(tasks=tuple(others))
    if response.state.reminder == "open":
        response.remember(reminder="answered")
    tool = turn.tools.get("confirm_appointment")
    if act.wish == "unsure":
        response.tell("reminder_stands")
        response.finished = True
    elif act.wish == "confirm" and tool:
        if act.words:
            _leave_message(response, act.words)
        # The reminder was the read-back, and this is the yes to it.
        task = stack.new_task(response, tool).but(agreed=tool.built_in)
        response.remember(tasks=(*response.state.tasks, task))
    else:
        _tell_the_staff(response, act.wish, act.words)


def narrowed(response: Response, task: Task) -> Task | None:
    """The task, set on the appointment of the reminder. None if that isn't in the bookings."""
    purpose, state = response.turn.purpose, response.state
    if not (purpose and purpose.date) or state.reminder not in ("open", "answered"):
        return task
    other = not task.existing.allows(purpose.date, purpose.time)
    if other or task.tool == "find_appointment":
        return task
    reminded = When(first_day=purpose.date, last_day=purpose.date, at=purpose.time)
    found = [each for each in task.appointments or () if reminded.allows(each.date, each.time)]
    if found:
        only = found[0] if len(found) == 1 else None
        response.remember(reminder="found", last_appointment=only)
        return response.update(task.but(existing=reminded, agreed=task.agreed and bool(only)))
    response.remember(tasks=state.tasks[:-1], reminder="answered")
    wish = "undecided" if task.undecided else task.tool.removesuffix("_appointment")
    _tell_the_staff(response, wish, (response.turn.heard or state.topic) if task.wanted else "")
    return None


def _tell_the_staff(response: Response, wish: str, words: str) -> None:
    turn = response.turn
    said = {"when": _when(turn), "words": words}
    if wish == "confirm":
        _leave_message(response, f"{turn.words.text('message_confirm', **said)}. {words}")
        response.tell("glad_coming")
    elif "take_message" not in turn.tools:
        response.hand_off("unsupported_action")
    elif wish == "undecided":
        ask(response, "ask_move_or_cancel")
    elif wish == "move" and not words:
        ask(response, "ask_other_time")
    else:
        response.tell("team_will_change")
        task = stack.new_task(response, turn.tools["take_message"])
        task = task.with_values(message=_fitted(turn.words.text(f"message_{wish}", **said)))
        response.remember(tasks=(*response.state.tasks, task))


def pass_on_answer(response: Response) -> None:
    """To the question that ends an author's own message."""
    turn, asked = response.turn, response.turn.state.question
    question = text_of(asked.speech if asked else ())
    response.label("answer", "reminder_answered")
    message = turn.words.text("message_answer", question=question, words=turn.heard)
    response.tell("answer_passed_on" if _leave_message(response, message) else "thank_you")


def _leave_message(response: Response, message: str) -> bool:
    """It holds only the answer to what was just said, so it isn't read back."""
    turn, response.finished = response.turn, True
    tool, number = turn.tools.get("take_message"), turn.caller_number or ""
    values = {"message": _fitted(message), "name": turn.person or number, "phone": number}
    if not tool or tool.verified or tool.refused(values):
        return False
    return calls.mark_of(tool, values) in response.state.tools_run or calls.call(
        response, tool, values
    )


def _fitted(message: str) -> str:
    return "".join(filter(str.isprintable, message))[:MAX_VALUE_CHARACTERS].rstrip(" .")
