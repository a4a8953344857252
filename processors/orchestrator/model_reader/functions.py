"""The functions that a model may call, and the acts that its calls come to once checked."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, time

from backbone.destinations import names_of
from backbone.languages.numbers import runs
from backbone.tools import Input, Tool, result_values
from processors.knowledge import Found
from processors.models import Proposal, ToolSpec
from processors.orchestrator import acts
from processors.orchestrator.acts import Act
from processors.orchestrator.engine.fields import spoken_fields
from processors.orchestrator.engine.stack import is_appointment
from processors.orchestrator.turn import Turn
from processors.understanding import Intent
from processors.values import When, read_value

_FORMATS = {
    "date": "YYYY-MM-DD",
    "birth_date": "YYYY-MM-DD",
    "time": "HH:MM, 24-hour",
    "phone": "Digits, as the caller gave them",
    "number": "Digits",
    "amount": "Digits, with a point before any fraction",
    "moment": "In the caller's own words",
}
_NEW_TIME = {
    "date": Input(kind="date", question="The day that the caller wants, or the first of a range."),
    "until": Input(kind="date", question="The last day of that range."),
    "time": Input(kind="time", question="An exact start."),
    "after": Input(kind="time", question="No start before this."),
    "before": Input(kind="time", question="Only starts before this."),
    "earliest": Input(kind="choice", choices=("yes",), question="The first free time will do."),
}
_OLD_TIME = {
    "current_date": Input(kind="date", question="The day that the appointment is on now."),
    "current_time": Input(kind="time", question="The time that it is at now."),
}
_DESCRIPTIONS = {
    "check_availability": "Tell the caller the free times.",
    "book_slot": "Book a new appointment, or hear the free times for one.",
    "find_appointment": "Tell the caller of the appointments that they have.",
    "move_appointment": "Move an appointment that the caller has.",
    "cancel_appointment": "Cancel an appointment that the caller has.",
    "confirm_appointment": "Note that the caller will come to an appointment that they have.",
}
_STEERING = {
    "no_answer": "The sources do not answer the caller's question.",
    "drop_task": "The caller no longer wants the task in hand.",
    "put_task_aside": "The caller wants to come back to the task in hand later.",
    "nothing_else": "You asked whether there is anything else, and the caller said no.",
    "transfer_to_person": "The caller needs a person, or your instructions say to bring one in.",
}
# A value of these kinds goes to a look-up with no read-back, so a model may not make one up.
_QUOTED_KINDS = ("phone", "number", "code", "postcode")
_PHRASES_SHOWN = 5


def specs(turn: Turn, *, caring: bool) -> tuple[ToolSpec, ...]:
    """The same on every turn of an agent, so that a provider can cache them."""
    steering = dict(_STEERING)
    if caring:
        steering["transfer_to_coordinator"] = "The caller has a practical question."
    elif turn.settings.care:
        steering["transfer_to_care"] = "The caller is grieving, ill or struggling."
    offered = (
        _spec(
            name, _DESCRIPTIONS[name] if is_appointment(tool) else tool.description, _inputs(tool)
        )
        for name, tool in turn.tools.items()
        if name != turn.settings.tools.look_up and turn.task_for(name) == name
    )
    free = {name: text for name, text in steering.items() if name not in turn.tools}
    return (*offered, *(_spec(name, text, {}) for name, text in free.items()), *_transfer(turn))


def _transfer(turn: Turn) -> Iterator[ToolSpec]:
    """It takes a name from a list. The model never sees a queue, an extension or a number."""
    if not (listed := turn.destinations) or "transfer_to_destination" in turn.tools:
        return
    about = (
        f"{name}: {'; '.join([*names_of(listed, name), *each.phrases[:_PHRASES_SHOWN]])}."
        for name, each in listed.items()
    )
    field = Input(kind="choice", choices=tuple(listed), question=" ".join(about))
    description = (
        "Put the caller through to one of these, if they ask for it, or need it for something "
        "that no source answers and no tool does."
    )
    yield _spec("transfer_to_destination", description, {"destination": field})


def _inputs(tool: Tool) -> dict[str, Input]:
    fields = spoken_fields(tool)
    if not is_appointment(tool):
        return fields
    plain = {name: f for name, f in fields.items() if name in ("name", "phone", "service", "with")}
    new = "date" in fields
    return plain | (_NEW_TIME if new else {}) | (_OLD_TIME if "appointment" in fields else {})


def _spec(name: str, description: str, inputs: dict[str, Input]) -> ToolSpec:
    properties = {}
    for key, field in inputs.items():
        hint = " ".join(filter(None, (field.question, _FORMATS.get(field.kind))))
        extras = {"description": hint, "enum": list(field.choices)}
        properties[key] = {"type": "string"} | {k: v for k, v in extras.items() if v}
    parameters = {"type": "object", "properties": properties}
    return ToolSpec(name=name, description=description, parameters=parameters)


def acts_of(turn: Turn, proposal: Proposal) -> Iterator[Act]:
    """A name that is no function's, and a value that is not valid, come to nothing."""
    match "" if proposal.name in turn.tools else proposal.name:
        case "no_answer":
            yield acts.Ask(Found("none"))
        case "drop_task":
            yield acts.Drop()
        case "put_task_aside":
            yield acts.PutAside()
        case "nothing_else" if turn.answers("models_own") and turn.means(Intent.NO):
            yield acts.SayGoodbye()
        case "transfer_to_person":
            yield acts.AskForPerson()
        case "transfer_to_destination" if turn.destinations:
            to = proposal.arguments.get("destination")
            listed = isinstance(to, str) and to in turn.destinations
            yield acts.AskForPerson(str(to)) if listed else acts.Unlisted("name")
    tool = turn.tools.get(proposal.name)
    if not tool or tool.name == turn.settings.tools.look_up:
        return
    name = turn.task_for(tool.name)
    values = {
        key: value
        for key, field in _inputs(tool).items()
        if (value := _checked(turn, field, proposal.arguments.get(key)))
    }
    yield acts.Start(name)
    timed = (_NEW_TIME.keys() | _OLD_TIME.keys()) if is_appointment(tool) else set()
    yield from (acts.Give(key, value, name) for key, value in values.items() if key not in timed)
    if timed & values.keys():
        existing = _when(values.get("current_date"), None, at=values.get("current_time"))
        limits = {
            "at": values.get("time"),
            "after": values.get("after"),
            "before": values.get("before"),
        }
        wanted = _when(values.get("date"), values.get("until"), **limits)
        earliest = wanted.model_copy(update={"earliest": "earliest" in values})
        yield acts.Prefer(earliest, existing, tool=name)


def _when(first: str | None, last: str | None, **times: str | None) -> When:
    days = {"first_day": first, "last_day": last or first}
    return When.model_validate(days | times)


def _checked(turn: Turn, field: Input, given: object) -> str | None:
    if not isinstance(given, str | int | float) or isinstance(given, bool):
        return None
    value = " ".join(str(given).split())
    if field.kind == "time":
        with suppress(ValueError):
            value = f"{time.fromisoformat(value.zfill(5)):%H:%M}"
    elif field.kind in ("phone", "email", "postcode", "code", "name"):
        found = read_value(field.kind, value, turn.locale, asked=True, pattern=field.pattern)
        if not found or found.partial:
            return None
        value = value if field.kind == "name" else found.value
    if not field.accepts(value):
        return None
    if field.kind in _QUOTED_KINDS and not _was_said(turn, str(given)):
        return None
    if field.kind == "birth_date" and not _was_said(turn, value[2:4]):
        return None
    if field.kind == "date" and field not in _OLD_TIME.values():
        return value if date.fromisoformat(value) >= turn.now.date() else None
    return value


def _was_said(turn: Turn, value: str) -> bool:
    """By the caller, or by a tool whose result leads to another."""
    request = turn.request
    sources = [
        *(segment.text for segment in request.segments if segment.speaker == "caller"),
        turn.heard,
        *(str(value) for each in request.tool_results for value in result_values(each).values()),
        *turn.state.known.values(),
        *(each for task in turn.state.tasks for each in task.values.values()),
    ]
    heard = "".join(run.digits for source in sources for run in runs(source))
    # A country's code may have been added. Letters can be spelled in too many ways to check.
    digits = re.sub(r"\D", "", value)[-9:]
    return digits in heard if digits else any(value.lower() in each.lower() for each in sources)
