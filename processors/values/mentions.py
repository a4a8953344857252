"""Finds the words in a line that name a day or a time, by the language's table of forms."""

import re
from collections.abc import Set
from functools import lru_cache
from typing import Literal

from pydantic import BaseModel, ConfigDict

from backbone.languages import packs
from processors.values.patterns import Words, compiled
from processors.values.tokens import Span, TokenLine
from processors.values.when import Shift

# What has to be true of the call for a form to count.
Need = Literal["date", "time", "offer", "choice", "topic", "past"]
Bound = Literal["after", "from", "before", "until"]

DAY_KINDS = frozenset({"date", "weekday", "week", "month"})
TIME_KINDS = frozenset({"clock", "part"})


class Mention(BaseModel):
    """A form from the table. A match fills the fields that its groups are named for."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Literal[
        "idiom", "date", "weekday", "week", "month", "clock", "part", "earliest", "any", "pick",
        "shift", "same_time", "same_day",
    ]  # fmt: skip
    said: Words
    needs: Need | None = None
    span: Span = (0, 0)
    bound: Bound | None = None

    day: int | None = None
    month: int | None = None
    year: int | None = None
    # The first two numbers of 03/04, whose order depends on the country.
    left: int | None = None
    right: int | None = None
    weekday: int | None = None
    weekdays: tuple[int, ...] = ()
    # Any such weekday, not only the coming one.
    every: bool = False
    # Days, weeks and months from today, or with `relative` from the day under discussion.
    days: int | None = None
    weeks: int | None = None
    months: int | None = None
    relative: bool = False
    ago: bool = False
    # The start (1), middle (2) or end (3) of a week or a month.
    third: int | None = None

    hour: int | None = None
    minute: int = 0
    # Minutes before the hour.
    to: int = 0
    # Minutes from now, or with `relative` from the time under discussion.
    hours: int | None = None
    minutes: int | None = None
    half: Literal["am", "pm"] | None = None
    # Written as on a 24-hour clock: 07:30.
    exact: bool = False
    # The hours that bound a part of the day.
    after: int | None = None
    before: int | None = None

    # Counted from 1, or -1 for the last, or 0 for the middle.
    place: int | None = None
    shift: Shift | None = None


class MentionForms(BaseModel):
    forms: tuple[Mention, ...]


def find_mentions(line: TokenLine, language: str, true: Set[Need]) -> list[Mention]:
    """In the order said. Each form sees what earlier ones took as a run of D, P, T or X."""
    return list(_mentions_in(line.words, language, frozenset(true)))


@lru_cache(maxsize=32)
def _mentions_in(words: str, language: str, true: frozenset[Need]) -> list[Mention]:
    found = list[Mention]()
    for form in packs.section(language, "mentions", MentionForms).forms:
        on_topic = form.needs == "topic" and any(m.kind != "idiom" for m in found)
        if form.needs and form.needs not in true and not on_topic:
            continue
        for match in compiled(language, form.said).finditer(words):
            start, end = span = match.span("it" if "it" in match.re.groupindex else 0)
            words = words[:start] + _mask(form) * (end - start) + words[end:]
            found.append(_filled(form, match, span))
    return sorted(found, key=lambda mention: mention.span)


def _mask(form: Mention) -> str:
    return "D" if form.kind in DAY_KINDS else {"clock": "T", "part": "P"}.get(form.kind, "X")


def _filled(form: Mention, match: re.Match[str], span: Span) -> Mention:
    said = {name: text for name, text in match.groupdict().items() if text and name != "it"}
    half = said.pop("half", form.half)
    numbers = {
        name: int(digits) + (form.minute if name == "minute" else 0)
        for name, text in said.items()
        if (digits := re.sub(r"\D", "", text))
    }
    exact = said.get("hour", "").startswith("0")
    return form.model_copy(update={**numbers, "half": half, "exact": exact, "span": span})
