"""Joins a model's acts with the local reader's, so that what the model passed over is not lost."""

from collections.abc import Sequence

from processors.orchestrator import acts
from processors.orchestrator.acts import Act
from processors.orchestrator.turn import Turn

_ABOUT_TASKS = (
    acts.Start,
    acts.Give,
    acts.Prefer,
    acts.Reject,
    acts.Drop,
    acts.PutAside,
    acts.Address,
)


def merged(turn: Turn, local: Sequence[Act], proposed: Sequence[Act]) -> list[Act]:
    """The model chooses the tasks, and where both give a value, the model's counts."""
    mentions = [act for act in local if isinstance(act, acts.GiveDetail)]
    local = [act for act in local if not is_a_guess(turn, act)]
    if not any(isinstance(act, _ABOUT_TASKS) for act in proposed):
        answers = () if proposed or turn.pending("models_own") else (acts.Yes, acts.No)
        kept = [act for act in local if isinstance(act, (*_ABOUT_TASKS, *answers))]
        return [*mentions, *kept, *proposed]
    # The local reader knows more of a start, such as that it is for another person.
    starts = {act.tool: act for act in local if isinstance(act, acts.Start)}
    chosen = [starts.get(a.tool, a) if isinstance(a, acts.Start) else a for a in proposed]
    tools = {act.tool for act in proposed if isinstance(act, acts.Start)}
    given = {_subject(turn, act) for act in proposed}
    passed_over = [
        act
        for act in local
        if (subject := _subject(turn, act)) and subject[0] in tools and subject not in given
    ]
    passed_over += [act for act in local if isinstance(act, acts.Address)]
    return [*mentions, *(act for act in chosen if not _is_under_way(turn, act)), *passed_over]


def is_a_guess(turn: Turn, act: Act) -> bool:
    """Any words pass for a name or a text, and the model may have asked for something else."""
    question, task = turn.pending("field"), turn.state.task
    if not (question and question.reworded and task and task.tool in turn.tools):
        return False
    field = turn.tools[task.tool].fields.get(question.about[0])
    if isinstance(act, acts.Give):
        return bool(field and field.kind in ("name", "text")) and act.field == question.about[0]
    # A no would drop the task, unless it leaves out a field that is optional.
    declines = field and field.optional and question.about[0] != "service"
    return isinstance(act, acts.No) and not declines


def _subject(turn: Turn, act: Act) -> tuple[str, str] | None:
    """The tool and the field that an act is about."""
    in_hand = turn.state.task.tool if turn.state.task else ""
    match act:
        case acts.Give(field=name, tool=tool):
            return tool or in_hand, name
        case acts.Prefer(tool=tool):
            return tool or in_hand, "date"
        case acts.Reject(field=name):
            return in_hand, "date" if name == "time" else name
    return None


def _is_under_way(turn: Turn, act: Act) -> bool:
    """A model calls a tool again for each value. A new start would interrupt the other tasks."""
    active = (task.tool for task in turn.state.tasks if task.status == "active")
    return isinstance(act, acts.Start) and act.tool in active
