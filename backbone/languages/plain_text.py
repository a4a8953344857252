"""Speech as plain text: the form that a language's patterns are written for."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache

from pydantic import BaseModel

from backbone.languages.packs import known, section

WORD = re.compile(r"[^\W_]+(?:['’][^\W_]+)*")
_CLAUSE_END = re.compile(r"[.!?;:,…](?!\d)|[—–\n]|\s-\s")


class _Spelling(BaseModel):
    letters: str
    spellings: dict[str, str] = {}


def words_of(text: str) -> list[str]:
    folded = unicodedata.normalize("NFKC", text).lower().replace("ё", "е").replace("’", "'")
    return WORD.findall(folded)


@lru_cache(maxsize=256)
def plain(text: str, code: str) -> str:
    """Lower-case words with one space between, and "don't" or "wanna" spelt out."""
    spellings = section(code, "words", _Spelling).spellings
    return " ".join(spellings.get(word, word) for word in words_of(text))


def clauses(text: str) -> list[str]:
    """The parts between punctuation marks."""
    return [part.strip() for part in _CLAUSE_END.split(text) if WORD.search(part)]


def letters_in(text: str, code: str) -> int:
    return len(_letters(code).findall(text))


@cache
def _letters(code: str) -> re.Pattern[str]:
    return re.compile(f"[{section(code, 'words', _Spelling).letters}]", re.IGNORECASE)


@cache
def codes() -> tuple[str, ...]:
    return tuple(known())


def code_of(text: str, expected: str | None = None) -> str:
    """Told by alphabet. Among languages that share one, the expected wins, then English."""
    return max(codes(), key=lambda code: (letters_in(text, code), code == expected, code == "en"))


def any_of(patterns: Iterable[str], terms: dict[str, str] | None = None) -> re.Pattern[str]:
    """One expression over whole words of plain text. `<name>` stands for a term."""
    source = "|".join(f"(?:{pattern})" for pattern in patterns) or "(?!)"
    for name, term in reversed((terms or {}).items()):
        source = source.replace(f"<{name}>", f"(?:{term})")
    return re.compile(rf"(?<![\w'])(?:{source})(?![\w'])")
