"""A line as tokens, so that patterns see the same thing however a recogniser wrote it.

"On March twenty-first, at 3 P.M." becomes `on M3 21° , at 3 pm`. Words are in lower case with
no apostrophes, numbers are digits, and each token remembers its place in the line.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from itertools import accumulate

from pydantic import BaseModel, Field

from backbone.languages import packs
from backbone.languages.numbers import groups
from processors.values.patterns import Words, compiled

# Several minutes of speech. Nothing is read from a longer line.
MAX_LINE_CHARACTERS = 4000
# Every reader of a turn looks at the same few lines.
_LINES_KEPT = 256

_TOKEN = re.compile(
    r"""\d{4}-\d\d-\d\d(?!\d)
      | \d\d?[/.]\d\d?[/.](?:\d{4}|\d\d)(?![.\-]?\d) | \d\d?/\d\d?(?!\d) | \d\d?[:.]\d\d(?!\d)
      | \d+
      | [ap]\.\ ?m\b\.? | o["'’ ]\ ?clock
      | [^\W\d_][^\W_]*(?:['’][^\W\d_]+)*
      | (?<=\d)[-–](?=\d) | (?<!\w)[-–—](?!\w) | [,;:.!?…$£€₽%\#№+@]""",
    re.I | re.X,
)
_PUNCTUATION = {";": ",", ":": ",", "—": ",", "…": ",", "!": ".", "–": "-"}

Span = tuple[int, int]


class TokenWords(BaseModel):
    weekdays: tuple[Words, ...] = Field(min_length=7, max_length=7)
    every_weekday: tuple[Words, ...] = Field(min_length=7, max_length=7)
    months: tuple[Words, ...] = Field(min_length=12, max_length=12)
    ordinals: dict[str, int]
    day_endings: tuple[str, ...]
    other_endings: tuple[str, ...] = ()
    day_suffixes: Words
    other_suffixes: Words
    prefixes: tuple[str, ...] = ()
    not_numbers: Words
    hesitations: frozenset[str]


@dataclass(frozen=True)
class Token:
    word: str
    start: int
    end: int


@dataclass(frozen=True)
class TokenLine:
    text: str
    tokens: tuple[Token, ...]

    @cached_property
    def words(self) -> str:
        return " ".join(token.word for token in self.tokens)

    @cached_property
    def _offsets(self) -> list[int]:
        return list(accumulate((len(token.word) + 1 for token in self.tokens), initial=0))

    def within(self, span: Span) -> tuple[Token, ...]:
        """The tokens in a span of `words`."""
        first, last = (bisect_right(self._offsets, at) - 1 for at in (span[0], span[1] - 1))
        return self.tokens[first : last + 1] if span[0] < span[1] else ()

    def source(self, span: Span) -> Span:
        """Where a span of `words` is in `text`."""
        tokens = self.within(span)
        return (tokens[0].start, tokens[-1].end) if tokens else (0, 0)

    def without(self, spans: Iterable[Span]) -> str:
        return cut(self.text, map(self.source, spans))


def cut(text: str, spans: Iterable[Span]) -> str:
    """`text` without these spans, and without the punctuation that they leave stranded."""
    pieces, done = [], 0
    for start, end in sorted(spans):
        pieces.append(text[done:start])
        done = max(done, end)
    if not done:
        return text
    left = " ".join(" ".join([*pieces, text[done:]]).split())
    left = re.sub(r" (?=[,.!?;](?!\w))", "", left)
    left = re.sub(r",+(?=[,.!?])|(?<=[.!?])[,.]+", "", left)
    return left.lstrip(" ,.!?;:-–—").rstrip(" ,;:-–—")


@lru_cache(maxsize=1024)
def plain(word: str) -> str:
    return re.sub("['’\"]", "", word.lower().replace("ё", "е"))


@lru_cache(maxsize=_LINES_KEPT)
def plain_line(text: str, language: str) -> TokenLine:
    """Words and punctuation only: numbers and days stay as they were said."""
    hesitations = packs.section(language, "tokens", TokenWords).hesitations
    tokens: list[Token] = []
    for found in _TOKEN.finditer(text):
        word = plain(_PUNCTUATION.get(found[0], found[0]))
        if word[0].isalpha():
            word = re.sub("[. ]", "", word)
        after_hesitation = word == "," and (not tokens or tokens[-1].word == ",")
        if word not in hesitations and not after_hesitation:
            tokens.append(Token(word, *found.span()))
    return TokenLine(text, tuple(tokens))


@lru_cache(maxsize=_LINES_KEPT)
def number_line(text: str, language: str) -> TokenLine:
    """With numbers as digits: `5°` is an ordinal that can be a day, and `5^` any other."""
    hidden = without_pronouns(text, language)
    tokens = _with_cardinals(plain_line(text, language).tokens, hidden)
    return TokenLine(text, tuple(_with_ordinals(tokens, hidden, language)))


def without_pronouns(text: str, language: str) -> str:
    """With x's for number words that are no numbers, as in "that one" and "a second"."""
    not_numbers = packs.section(language, "tokens", TokenWords).not_numbers
    line, hidden = plain_line(text, language), list(text)
    for found in compiled(language, not_numbers).finditer(line.words):
        start, end = line.source(found.span(found.lastgroup or 0))
        hidden[start:end] = "x" * (end - start)
    return "".join(hidden)


@lru_cache(maxsize=_LINES_KEPT)
def calendar_line(text: str, language: str) -> TokenLine:
    """Also with Monday as `W0`, Mondays as `E0` and January as `M1`."""
    tokens = []
    for token in number_line(text, language).tokens:
        said = text[token.start : token.end].lower().replace("’", "'")
        name = _calendar_names(language).fullmatch(said.removesuffix("'s"))
        tokens.append(replace(token, word=name.lastgroup) if name and name.lastgroup else token)
    return TokenLine(text, tuple(tokens))


def _with_cardinals(tokens: Sequence[Token], text: str) -> Iterator[Token]:
    spoken = {run.start: run for run in groups(text) if not text[run.start].isdecimal()}
    done = 0
    for token in tokens:
        if (run := spoken.get(token.start)) and run.end >= token.end:
            yield Token(run.digits, run.start, done := run.end)
        elif token.start >= done:
            yield token


def _with_ordinals(tokens: Iterable[Token], text: str, language: str) -> list[Token]:
    words = packs.section(language, "tokens", TokenWords)
    found: list[Token] = []
    for token in _without_prefixes(tokens, language):
        last = found[-1] if found and found[-1].word.isdecimal() else None
        gap = text[last.end : token.start] if last else ""
        if last and gap in ("", "-") and re.fullmatch(words.day_suffixes, token.word):
            found[-1] = Token(f"{int(last.word)}°", last.start, token.end)
        elif last and gap in ("", "-") and re.fullmatch(words.other_suffixes, token.word):
            found[-1] = Token(f"{int(last.word)}^", last.start, token.end)
        elif (ordinal := _ordinals(language).get(token.word)) and text[token.start] != "x":
            value, mark = ordinal
            if last and gap in (" ", "-") and _leaves_room(int(last.word), value):
                found[-1] = Token(f"{int(last.word) + value}{mark}", last.start, token.end)
            else:
                found.append(replace(token, word=f"{value}{mark}"))
        else:
            found.append(token)
    return found


def _without_prefixes(tokens: Iterable[Token], language: str) -> Iterator[Token]:
    for token in tokens:
        for prefix in packs.section(language, "tokens", TokenWords).prefixes:
            if token.word.startswith(prefix) and token.word[len(prefix) :] in _ordinals(language):
                yield Token(prefix, token.start, token.start + len(prefix))
                token = Token(token.word[len(prefix) :], token.start + len(prefix), token.end)
        yield token


def _leaves_room(cardinal: int, ordinal: int) -> bool:
    """As twenty does for "first"."""
    return cardinal >= 20 and cardinal % (10 if ordinal < 10 else 100) == 0 and ordinal < 100


@cache
def _ordinals(language: str) -> dict[str, tuple[int, str]]:
    words = packs.section(language, "tokens", TokenWords)
    return {
        stem + ending: (value, mark)
        for mark, endings in (("^", words.other_endings), ("°", words.day_endings))
        for stem, value in words.ordinals.items()
        for ending in endings
    }


@cache
def _calendar_names(language: str) -> re.Pattern[str]:
    words = packs.section(language, "tokens", TokenWords)
    kinds = (("E", words.every_weekday, 0), ("W", words.weekdays, 0), ("M", words.months, 1))
    return re.compile(
        "|".join(
            f"(?P<{letter}{number}>{name})"
            for letter, names, first in kinds
            for number, name in enumerate(names, first)
        )
    )
