"""What a tool's phrases say of it, and how like them a caller's words are."""

from collections import Counter
from dataclasses import dataclass
from functools import cache

import numpy as np
from pydantic import RootModel

from backbone.agents import AgentSettings
from backbone.languages import packs
from backbone.languages.plain_text import plain
from backbone.tools import Tool
from processors.orchestrator.vocabulary import vocabulary
from processors.understanding.classifier import Classifier
from processors.understanding.encoder import Vectors, embed, embed_stored, unit
from processors.understanding.models import LARGE, Model
from processors.understanding.words import language

APPOINTMENT_REQUESTS = {
    "move": "move_appointment",
    "cancel": "cancel_appointment",
    "confirm": "confirm_appointment",
    "find": "find_appointment",
    "book": "book_slot",
}
VERBS = ("cancel", "change", "book")
_WITHOUT_ROUTER = ("take_message", "book_callback")
_STEM_START = 5


class _PhraseLists(RootModel[dict[str, tuple[str, ...]]]):
    pass


class _Examples(RootModel[dict[str, str]]):
    pass


@dataclass(frozen=True)
class Likeness:
    """Cosines, with the language's own encoder and then, if it was asked, the large one."""

    nearest: tuple[float, ...]
    centre: tuple[float, ...]
    # How many of the words that only this tool has were said, and how many of any of its words.
    telling_words: int
    own_words: int
    # The largest share of one phrase's words that were said.
    phrase_words: float


class ToolPhrases:
    def __init__(self, settings: AgentSettings) -> None:
        code, tools = settings.language, settings.tools.by_name
        self._language, words = language(code), vocabulary(code)
        phrases = {name: found for name, t in tools.items() if (found := _phrases_of(t, code))}
        # An agent that only takes messages is spared the large encoder.
        self.routes = bool(phrases or tools.keys() - {*_WITHOUT_ROUTER})
        if self.routes:
            request_classifiers(code)
        self._vectors: dict[str, list[Vectors]] = {
            name: [embed_stored(model, group) for model in models_for(code)]
            for name, group in phrases.items()
        }
        self._centres = {
            name: [unit(np.mean(each, axis=0)) for each in own]
            for name, own in self._vectors.items()
        }
        said = {name: [plain(each, code) for each in group] for name, group in phrases.items()}
        # The patterns that each tool's phrases match, so that "cancel my table" can't book one.
        keys = (*(f"verb_{verb}" for verb in VERBS), "terms", "progress", "appointment")
        self.cues = {
            name: {key for key in keys if any(words.has(key, each) for each in group)}
            for name, group in said.items()
        }
        self.verbs = {n: {v for v in VERBS if f"verb_{v}" in own} for n, own in self.cues.items()}
        # An author's own tool for cancelling an appointment comes before ours.
        self.replacing = {
            request: name
            for name, group in said.items()
            for request in APPOINTMENT_REQUESTS
            if tools[name].own
            and any(words.has(request, p) and words.has("appointment", p) for p in group)
        }
        self._terms = {
            name: self._terms_in(" ".join([*group, *_field_words(tools[name])]))
            for name, group in phrases.items()
        }
        self._by_phrase = {n: [*map(self._terms_in, group)] for n, group in phrases.items()}
        holders = Counter(term for own in self._terms.values() for term in own)
        self._telling = {n: {t for t in own if holders[t] == 1} for n, own in self._terms.items()}

    def _terms_in(self, text: str) -> set[str]:
        code = self._language.code
        subject = vocabulary(code).without("request_words", plain(text, code))
        return {term[:_STEM_START] for term in self._language.terms(subject)}

    def likeness(self, text: str, encoders: int = 2) -> dict[str, Likeness]:
        if not self._vectors:
            return {}
        heard = [embed(model, text) for model in models_for(self._language.code)[:encoders]]
        said = self._terms_in(text)
        return {
            name: Likeness(
                tuple(float((vectors[size] @ one).max()) for size, one in enumerate(heard)),
                tuple(float(self._centres[name][size] @ one) for size, one in enumerate(heard)),
                len(said & self._telling[name]),
                len(said & self._terms[name]),
                max(len(said & each) / max(2, len(each)) for each in self._by_phrase[name]),
            )
            for name, vectors in self._vectors.items()
        }


def _phrases_of(tool: Tool, code: str) -> list[str]:
    if tool.own:
        return [*tool.phrases, tool.description] if tool.phrases else []
    usual = packs.section(code, "tool_phrases", _PhraseLists).root.get(tool.name, ())
    choices = [choice for field in tool.fields.values() for choice in field.choices] or [""]
    return [
        *dict.fromkeys([*(each.format(choice=c) for each in usual for c in choices), *tool.phrases])
    ]


def _field_words(tool: Tool) -> list[str]:
    return [words for field in tool.fields.values() for words in (field.label, *field.choices)]


def models_for(code: str) -> tuple[Model, Model]:
    return language(code).model, LARGE


def request_examples(code: str) -> dict[str, list[str]]:
    table = packs.section(code, "request_examples", _Examples).root
    return {label: text.strip().splitlines() for label, text in table.items()}


@cache
def request_classifiers(code: str) -> tuple[Classifier, ...]:
    """They know the kinds of request that any business gets, by the language's examples."""
    examples = request_examples(code)
    return tuple(Classifier(language(code), model, examples) for model in models_for(code))
