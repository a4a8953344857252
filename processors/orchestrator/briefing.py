"""What an operator is told of the call so far. It is made by rules, so it never waits."""

from collections.abc import Mapping, Sequence

from backbone.languages.phrasebook import Phrasebook, ended
from backbone.records import Briefing, HandoffCode, TurnContext
from backbone.tools import Tool
from processors.orchestrator.state import State, Task

_KEPT = 5
_LONGEST_QUOTE = 240


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE].rsplit(" ", 1)[0] + "…"


def quoted(words: Phrasebook, text: str) -> str:
    return words.text("quote", words=ended(shortened(text)))


def noted(notes: Sequence[str], *new: str) -> tuple[str, ...]:
    """The first note says why they called, so it stays when the middle of a long call goes."""
    kept = [*(note for note in notes if note not in new), *dict.fromkeys(new)]
    return (*kept[:1], *kept[1:][1 - _KEPT :])


def title(words: Phrasebook, tools: Mapping[str, Tool], name: str) -> str:
    """What an operator calls a tool. The business's own is known by its description."""
    if (tool := tools.get(name)) and not tool.built_in:
        return tool.description.partition(". ")[0].rstrip(". ")
    return _plainly(words, "tool", name)


def _plainly(words: Phrasebook, kind: str, name: str) -> str:
    key = f"brief_{kind}_{name}"
    return words.text(key) if key in words else name.replace("_", " ")


def details(words: Phrasebook, tools: Mapping[str, Tool], task: Task) -> str:
    """A task's values, without its secrets."""
    fields = tools[task.tool].fields if task.tool in tools else {}
    values = {name: v for name, v in task.values.items() if name in fields}
    if old := task.appointment:
        values["appointment"] = f"{old.start:%Y-%m-%d %H:%M}"
    if (day := task.wanted.day) and "date" in fields:
        values.setdefault("date", day.isoformat())
    shown = {name: value for name, value in values.items() if not fields[name].secret}
    return ", ".join(f"{_plainly(words, 'field', name)} {v}" for name, v in shown.items())


def _requests(state: State) -> list[str]:
    """The one that is still open comes first, since a list of calls shows only the start."""
    first = [state.topic] if state.topic and not state.in_crisis else []
    return [*dict.fromkeys([*first, *reversed(state.asks)])]


def briefing(
    words: Phrasebook,
    state: State,
    context: TurnContext,
    code: HandoffCode | None,
    *,
    unidentified: bool,
) -> Briefing:
    step = f"next_step_{'crisis' if state.in_crisis else code}"
    if step not in words:
        step = "next_step" if state.topic else "next_step_nothing_asked"
    advice = [words.text(step)]
    if unidentified:
        advice.append(words.text("next_step_unidentified"))
    # Caller ID can be forged, so what it leads to is for the operator's eyes and is never spoken.
    if context.customer_name:
        advice.append(words.text("brief_customer", name=context.customer_name))
    nothing = words.text("brief_nothing_asked")
    if told := [call for call in context.recent_calls if not call.startswith(nothing)]:
        advice.append(words.text("brief_history", summary=told[0]))
    return Briefing(
        customer_request_text=" ".join(quoted(words, ask) for ask in _requests(state)) or nothing,
        ai_outcome_text=" ".join(state.notes) or words.text("brief_nothing_done"),
        recommended_next_step=" ".join(advice),
    )


def summary(words: Phrasebook, state: State) -> str:
    if not (requests := _requests(state)):
        return " ".join([words.text("brief_nothing_asked"), *state.notes[-1:]])
    asked = words.text("brief_asked", words=quoted(words, requests[0]))
    return " ".join([asked, *state.notes[-1:]])
