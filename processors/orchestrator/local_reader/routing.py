"""The chance that some words ask for each task: a weighted sum of signs, through a softmax.

The small encoder screens every line, and the large one is asked only if some task is at all likely.
`python -m bench.routing --write` fits the weights, which are the same for every agent.
"""

import math
import re
import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from backbone.tools import Tool
from processors.orchestrator.acts import Give
from processors.orchestrator.local_reader.appointments import reader_for
from processors.orchestrator.local_reader.wording import ClauseWording
from processors.orchestrator.state import Task
from processors.orchestrator.tool_phrases import (
    APPOINTMENT_REQUESTS,
    VERBS,
    Likeness,
    request_classifiers,
)
from processors.orchestrator.turn import Turn
from processors.understanding import Intent
from processors.understanding.classifier import ORDINARY, Classifier

Signs = dict[str, float]
NONE = "none"
WEIGHTS = Path(__file__).with_name("routing_weights.toml")
SCREENING_WEIGHTS = WEIGHTS.with_name("screening_weights.toml")
# With less of a chance for all tasks together, the words ask for none.
SCREENED = 0.08
# The classifiers' label for whatever asks for a business's own tool.
OWN = "own"
# `trouble` is a complaint that a visit would answer.
_KINDS = APPOINTMENT_REQUESTS | {
    "cannot_come": "cancel_appointment",
    "trouble": "book_slot",
    "message": "take_message",
    "callback": "book_callback",
}
_CUES = ("personal", "wish", "appointment", "progress", "how_to", "running_late", "opening_hours")
# Reading a tool's fields takes time, so it is done for the likeliest alone.
_FIELDS_READ = 2


def tool_for(turn: Turn, label: str) -> str | None:
    """A label is a kind of request, or a tool's name after "tool:"."""
    if label not in _KINDS:
        return turn.task_for(label.partition(":")[2]) or None
    kind = {"cannot_come": "cancel", "trouble": "book"}.get(label, label)
    ours = [_KINDS[label], *(["check_availability"] if kind == "book" else [])]
    theirs = [turn.agent.tool_phrases.replacing.get(kind, "")] if label != "trouble" else []
    names = [*ours, *theirs] if kind == "book" else [*theirs, *ours]
    return next((name for name in names if name in turn.tools), None)


def may_ask_for_a_task(turn: Turn, matter: Sequence[ClauseWording]) -> bool:
    small = request_classifiers(turn.settings.language)[:1]
    return 1 - _softmax(signs(turn, matter, small), SCREENING_WEIGHTS)[NONE] >= SCREENED


def chances(turn: Turn, matter: Sequence[ClauseWording]) -> dict[str, float]:
    return _softmax(signs(turn, matter, request_classifiers(turn.settings.language)), WEIGHTS)


def _softmax(found: dict[str, Signs], file: Path) -> dict[str, float]:
    weights = _weights(file)
    odds = {
        label: math.exp(sum(weights.get(name, 0) * value for name, value in own.items()))
        for label, own in found.items()
    }
    return {label: each / sum(odds.values()) for label, each in odds.items()}


@cache
def _weights(file: Path) -> dict[str, float]:
    tables = tomllib.loads(file.read_text(encoding="utf-8"))
    return {f"{group}.{name}": w for group, table in tables.items() for name, w in table.items()}


def gist(matter: Sequence[ClauseWording]) -> str:
    """An order's number says nothing of what is wanted, and blurs the rest."""
    said = " ".join(each.clause.business or each.clause.text for each in matter)
    return re.sub(r"\w*\d{3,}\w*", "", said).strip() or said


def signs(
    turn: Turn, matter: Sequence[ClauseWording], classifiers: Sequence[Classifier]
) -> dict[str, Signs]:
    text = gist(matter)
    compared = [classifier.compare(text) for classifier in classifiers]
    common = _of_the_words(turn, matter)

    def of_kind(label: str, group: str) -> Signs:
        own = {f"{group}.{name}": value for name, value in common.items()}
        for size, (scores, nearest) in zip(("small", "large"), compared, strict=False):
            own[f"any.score_{size}"] = 2 * (scores[label] - scores[ORDINARY])
            own[f"any.nearest_{size}"] = 5 * (nearest[label] - nearest[ORDINARY])
        return own

    found = {NONE: Signs()}
    matched = _matched(turn, matter)
    for kind in _KINDS:
        if tool_for(turn, kind):
            found[kind] = of_kind(kind, kind) | {"any.pattern": kind in matched}
            found[kind] |= {f"{kind}.pattern_{each}": 1 for each in matched}
    likenesses = turn.agent.tool_phrases.likeness(text, len(classifiers))
    ranked = sorted(likenesses, key=lambda name: -sum(likenesses[name].centre))
    for place, name in enumerate(ranked):
        own = _of_a_tool(turn, matter, name, likenesses)
        for size, (_, nearest) in enumerate(compared):
            others = max(value for label, value in nearest.items() if label != OWN)
            own[f"over_examples_{size}"] = 5 * (likenesses[name].nearest[size] - others)
        own["values"] = _values_for(turn, turn.tools[name], matter) if place < _FIELDS_READ else 0
        own |= {f"pattern_{each}": 1 for each in matched}
        generic = {f"{OWN}.{key.partition('.')[2]}": v for key, v in of_kind(OWN, OWN).items()}
        found[f"tool:{name}"] = generic | {f"{OWN}.{key}": value for key, value in own.items()}
    return found


def _of_the_words(turn: Turn, matter: Sequence[ClauseWording]) -> Signs:
    return {key: any(each.has(key) for each in matter) for key in _CUES} | {
        "bias": 1,
        "russian": turn.settings.language == "ru",
        "question": matter[-1].clause.is_question,
        "terms": any(each.about_terms for each in matter),
        "service": any("xservice" in each.said for each in matter),
        "staff": any("xstaff" in each.said for each in matter),
        "new_time": any(each.when.wanted for each in matter),
        "old_time": any(each.when.existing for each in matter),
        "short": sum(len(each.said.split()) for each in matter) <= 3,
    }


def _matched(turn: Turn, matter: Sequence[ClauseWording]) -> set[str]:
    """The kinds whose patterns match."""
    found = {each.kind for each in matter if each.kind}
    if turn.means(Intent.CALLBACK) or any(each.has("callback") for each in matter):
        found.add("callback")
    if turn.means(Intent.MESSAGE) or any(
        each.has("message_lead") or each.has("message") for each in matter
    ):
        found.add("message")
    return found


def _of_a_tool(
    turn: Turn, matter: Sequence[ClauseWording], name: str, likenesses: dict[str, Likeness]
) -> Signs:
    phrases, likeness = turn.agent.tool_phrases, likenesses[name]
    verbs = {verb for verb in VERBS if any(each.has(f"verb_{verb}") for each in matter)}
    # "Cancel my booking" has both words, and undoes.
    verbs, own_verbs = verbs - {"book"} or verbs, phrases.verbs[name]
    found: Signs = {
        "telling_words": min(2, likeness.telling_words),
        "own_words": min(3, likeness.own_words),
        "no_words": not likeness.own_words,
        "phrase_words": 3 * likeness.phrase_words,
        "same_verb": bool(verbs & own_verbs),
        "other_verb": bool(verbs and not verbs & own_verbs),
        "undoes_it": "cancel" in verbs and "cancel" not in own_verbs,
        "undoes_unasked": own_verbs == {"cancel"} and "cancel" not in verbs,
        "writes": turn.tools[name].writes,
        "writes_unasked": turn.tools[name].writes and not any(each.has("wish") for each in matter),
        "writes_for_progress": turn.tools[name].writes
        and any(each.has("progress") for each in matter),
    }
    for key in ("terms", "progress", "appointment"):
        found[f"same_{key}"] = key in phrases.cues[name] and any(each.has(key) for each in matter)
    for size in range(len(likeness.centre)):
        best = max(each.centre[size] for each in likenesses.values())
        found[f"nearest_{size}"] = 5 * (likeness.nearest[size] - 0.5)
        found[f"centre_{size}"] = 5 * (likeness.centre[size] - 0.5)
        found[f"behind_{size}"] = 5 * (best - likeness.centre[size])
    return found


def _values_for(turn: Turn, tool: Tool, matter: Sequence[ClauseWording]) -> int:
    """A caller who gives a tool's values wants that tool. Anyone may give a name or a day."""
    text = " ".join(each.clause.text for each in matter)
    read = reader_for(turn, tool, Task(tool=tool.name), text).read()
    kinds = (tool.fields[act.field].kind for act in read if isinstance(act, Give))
    return min(2, sum(kind not in ("name", "phone", "moment", "date") for kind in kinds))
