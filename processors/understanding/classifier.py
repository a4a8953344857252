"""Scores an utterance against labelled examples, by meaning and by wording.

This is kernel ridge regression. It has a closed form, so the same examples always give the same
classifier, and a language needs no trained file: its examples are all there is.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from processors.understanding.encoder import Vectors, embed, embed_stored
from processors.understanding.words import Language

_SHARPNESS = 1.5
_WORDING = 0.35
"""The share of wording in a likeness. It hears "myself" against "you", which vectors blur."""
_RIDGE = 0.15


class Classifier:
    def __init__(self, language: Language, examples: Mapping[str, Sequence[str]]) -> None:
        self._language = language
        self._labels = list(examples)
        texts = [text for group in examples.values() for text in group]
        self._vectors = embed_stored(language.model, texts)
        self._wording = _Wording([self._grams(text) for text in texts])
        targets = np.repeat(np.eye(len(examples)), [*map(len, examples.values())], axis=0)
        likeness = _likeness(self._vectors @ self._vectors.T, self._wording.among_examples())
        likeness[np.diag_indices(len(texts))] += _RIDGE
        self._weights = np.linalg.solve(likeness, targets)

    def scores(self, text: str) -> dict[str, float]:
        """For each label, about 1 on its own examples and about 0 on the others."""
        meaning = self._vectors @ embed(self._language.model, text)
        scores = _likeness(meaning, self._wording.overlap(self._grams(text))) @ self._weights
        return dict(zip(self._labels, scores.round(3).tolist(), strict=True))

    def _grams(self, text: str) -> list[str]:
        stems = self._language.stems(text)
        return sorted({*stems, *map(" ".join, pairwise(["^", *stems, "$"]))})


def _likeness(meaning: Vectors, wording: Vectors) -> Vectors:
    likeness: Vectors = np.exp(_SHARPNESS * ((1 - _WORDING) * meaning + _WORDING * wording - 1))
    return likeness


class _Wording:
    """Cosines between sets of words and word pairs, where the rare ones weigh more."""

    def __init__(self, examples: list[list[str]]) -> None:
        self._examples = examples
        self._counts = Counter(gram for grams in examples for gram in grams)
        postings: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for row, grams in enumerate(examples):
            for gram, weight in self._weighed(grams):
                postings[gram].append((row, weight))
        self._postings = {
            gram: (np.array([row for row, _ in pairs]), np.array([weight for _, weight in pairs]))
            for gram, pairs in postings.items()
        }

    def overlap(self, grams: list[str]) -> Vectors:
        cosines = np.zeros(len(self._examples), np.float32)
        for gram, weight in self._weighed(grams):
            if gram in self._postings:
                rows, weights = self._postings[gram]
                cosines[rows] += weight * weights
        return cosines

    def among_examples(self) -> Vectors:
        return np.stack([self.overlap(grams) for grams in self._examples])

    def _weighed(self, grams: list[str]) -> list[tuple[str, float]]:
        weights = [math.log(len(self._examples) / (self._counts[gram] + 2)) + 1 for gram in grams]
        length = math.hypot(*weights)
        return [(gram, weight / length) for gram, weight in zip(grams, weights, strict=True)]
