"""A language's patterns, by which the local reader knows each kind of act."""

import re
from functools import cache, lru_cache

from pydantic import BaseModel

from backbone.languages.packs import section
from backbone.languages.plain_text import any_of, words_of
from backbone.runtime.errors import CallstreamError

_ANSWERS_KEPT = 512


class _Table(BaseModel, extra="forbid"):
    scheduling: str = ""
    misspelt: str = ""
    terms: dict[str, str]
    patterns: dict[str, list[str]]


class TaskWords:
    """Patterns match whole words of plain text."""

    def __init__(self, language: str, name: str = "task_words") -> None:
        table = section(language, name, _Table)
        # Words that any talk of appointments has, so that they name no subject.
        self.scheduling = frozenset(words_of(table.scheduling))
        self.misspelt = tuple(words_of(table.misspelt))
        try:
            self._patterns = {
                key: any_of(each, table.terms) for key, each in table.patterns.items()
            }
        except re.error as error:
            raise CallstreamError(f"A bad pattern in [{name}] of {language!r}: {error}") from None
        # A turn's readers ask the same of a line many times over.
        self.has = lru_cache(_ANSWERS_KEPT)(self._has)

    def __getitem__(self, key: str) -> re.Pattern[str]:
        return self._patterns[key]

    def __contains__(self, key: str) -> bool:
        return key in self._patterns

    def _has(self, key: str, plain: str) -> bool:
        return self._patterns[key].search(plain) is not None

    def is_all(self, key: str, plain: str) -> bool:
        return self._patterns[key].fullmatch(plain) is not None

    def without(self, key: str, plain: str) -> str:
        return " ".join(self._patterns[key].sub(" ", plain).split())


vocabulary = cache(TaskWords)


def destination_words(language: str) -> TaskWords:
    return vocabulary(language, "destination_words")


def outbound_words(language: str) -> TaskWords:
    return vocabulary(language, "outbound_words")
