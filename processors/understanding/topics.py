"""Matches an utterance against phrases that a tenant wrote, or against options that we offered."""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import BaseModel
from rapidfuzz.distance import OSA

from backbone.language import section
from processors.understanding.encoder import embed, embed_stored
from processors.understanding.models import ENGLISH, MULTILINGUAL, Model
from processors.understanding.reader import clipped
from processors.understanding.small_talk import peel
from processors.understanding.words import Language, Phrase, language_of

_SAME_MEANING = {ENGLISH: 0.62, MULTILINGUAL: 0.70}
_SHORT_PHRASE_ALLOWANCE = 0.12
"""A sentence is never as close to "bereavement" as it can be to another sentence."""
_WORD_BONUS = 0.15
_CHOICE_FLOOR = 0.4
_CHOICE_LEAD = 0.08


class _Choices(BaseModel, extra="forbid"):
    places: list[Phrase]
    last: Phrase
    neither: Phrase
    padding: Phrase
    rejected: Phrase


class Topics:
    """Named lists of phrases: sensitive topics, care topics, the examples of each tool."""

    def __init__(self, phrases: Mapping[str, Sequence[str]]) -> None:
        pairs = [(name, phrase) for name, group in phrases.items() for phrase in group]
        self._names = [name for name, _ in pairs]
        self._phrases = [phrase for _, phrase in pairs]
        self._terms = [set(language_of(phrase).terms(phrase)) for phrase in self._phrases]
        self._model = _model_for(self._phrases)
        self._vectors = {
            model: embed_stored(model, self._phrases) for model in {self._model, MULTILINGUAL}
        }

    def match(self, text: str) -> str | None:
        """The name whose phrase the utterance holds or means, if any."""
        spoken, business = _business(text)
        if not (business and self._names):
            return None
        model = self._model if spoken.model == self._model else MULTILINGUAL
        said = set(spoken.terms(business))
        margins = self._vectors[model] @ embed(model, business) - _SAME_MEANING[model]
        for row, (phrase, terms) in enumerate(zip(self._phrases, self._terms, strict=True)):
            share = _share_said(terms, said)
            is_label = len(phrase.split()) <= 3
            if share == 1 and (is_label or len(terms) > 1):
                margins[row] += 1
            elif is_label:
                margins[row] += _SHORT_PHRASE_ALLOWANCE if share == 0 else 0
            else:
                margins[row] += _WORD_BONUS * (share - 0.5)
        return self._names[int(margins.argmax())] if margins.max() >= 0 else None


def choose(text: str, options: Sequence[str]) -> int | None:
    """Which option the caller named, described or counted ("the second one"), if it is clear."""
    spoken, business = _business(text)
    if not (business and options):
        return None
    choices = section(spoken.code, "choices", _Choices)
    plain = spoken.plain(business)
    if plain in (named := [spoken.plain(option) for option in options]):
        return named.index(plain)
    if choices.neither.search(plain):
        return None
    wanted = " ".join(choices.rejected.sub("", plain).split())
    bare = " ".join(choices.padding.sub("", wanted).split())
    for place, pattern in [*enumerate(choices.places), (len(options) - 1, choices.last)]:
        if pattern.fullmatch(bare):
            return place if place < len(options) else None
    return _described(business if wanted == plain else wanted, spoken, options) if bare else None


def _described(text: str, spoken: Language, options: Sequence[str]) -> int | None:
    model = _model_for([text, *options])
    terms = [set(language_of(option).terms(option)) for option in options]
    said = set(spoken.terms(text))
    # Options may hold a caller's own words, so they stay out of the cache on disk.
    scores = np.stack([embed(model, option) for option in options]) @ embed(model, text)
    for place, own in enumerate(terms):
        telling = own.difference(*terms[:place], *terms[place + 1 :])
        if share := _share_said(telling, said):
            scores[place] += _WORD_BONUS * (1 + share)
    best, runner_up = [*sorted(scores, reverse=True), 0.0][:2]
    clear = best >= _CHOICE_FLOOR and best - runner_up >= _CHOICE_LEAD
    return int(scores.argmax()) if clear else None


def _business(text: str) -> tuple[Language, str]:
    spoken = language_of(text := clipped(text))
    return spoken, peel(text, spoken).rest


def _model_for(texts: Sequence[str]) -> Model:
    return ENGLISH if all(language_of(text).model == ENGLISH for text in texts) else MULTILINGUAL


def _share_said(terms: set[str], said: set[str]) -> float:
    """A long word counts even with one letter misheard."""
    heard = sum(
        term in said or (len(term) > 6 and any(OSA.distance(term, word) <= 1 for word in said))
        for term in terms
    )
    return heard / len(terms) if terms else 0.0
