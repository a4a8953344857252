"""Scores an utterance against labelled examples, by meaning and by wording.

This is kernel ridge regression. It has a closed form, so the same examples always give the same
classifier, and a language needs no trained file: its examples are all there is.
"""

import hashlib
import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import numpy as np

from backbone.runtime.paths import cache_dir
from processors.understanding.encoder import Vectors, embed, embed_stored
from processors.understanding.models import Model
from processors.understanding.wording import Wording, grams
from processors.understanding.words import Language

_SHARPNESS = 2.5
_WORDING = 0.25
"""The share of wording in a likeness. It hears "myself" against "you", which vectors blur."""
_RIDGE = 0.15
_NEIGHBOURS = 3
_DOUBT = 2.5
"""How fast a score fades as ordinary examples come nearer than the label's own."""
ORDINARY = "ordinary"


class Classifier:
    def __init__(
        self, language: Language, model: Model, examples: Mapping[str, Sequence[str]]
    ) -> None:
        self._language, self._model = language, model
        examples = {label: group for label, group in examples.items() if group}
        self._labels = list(examples)
        self._bounds = np.cumsum([*map(len, examples.values())])[:-1]
        texts = [text for group in examples.values() for text in group]
        self._vectors = embed_stored(model, texts)
        bags = [grams(text, language) for text in texts]
        self._wording = Wording(bags)
        sizes = [*map(len, examples.values())]
        inputs = (model.name, language.code, bags, texts, sizes, _SHARPNESS, _WORDING, _RIDGE)
        self._weights = _cached(repr(inputs), lambda: self._fit(bags, sizes))

    def _fit(self, bags: list[list[str]], sizes: list[int]) -> Vectors:
        likeness = self._vectors @ self._vectors.T
        for row, bag in zip(likeness, bags, strict=True):
            row[:] = _likeness(row, self._wording.cosines(bag))
        likeness[np.diag_indices(len(bags))] += _RIDGE
        targets = np.repeat(np.eye(len(sizes), dtype=np.float32), sizes, axis=0)
        return np.linalg.solve(likeness, targets).astype(np.float32)

    def compare(self, text: str) -> tuple[dict[str, float], dict[str, float]]:
        """For each label, the regression's score, and the likeness of its nearest examples."""
        meaning = self._vectors @ embed(self._model, text)
        wording = self._wording.cosines(grams(text, self._language))
        scores = (_likeness(meaning, wording) @ self._weights).tolist()
        groups = np.split((1 - _WORDING) * meaning + _WORDING * wording, self._bounds)
        nearest = [float(np.sort(group)[-_NEIGHBOURS:].mean()) for group in groups]
        return (
            dict(zip(self._labels, scores, strict=True)),
            dict(zip(self._labels, nearest, strict=True)),
        )

    def nearest_wording(self, text: str) -> dict[str, float]:
        groups = np.split(self._wording.cosines(grams(text, self._language)), self._bounds)
        return {label: float(one.max()) for label, one in zip(self._labels, groups, strict=True)}

    def scores(self, text: str) -> dict[str, float]:
        """For each label, about 1 on its own examples and about 0 on the others."""
        scores, nearest = self.compare(text)
        # Far from every example the regression wanders, so the nearest ones have a say too.
        return {
            label: round(score * math.exp(-_DOUBT * max(0, nearest[ORDINARY] - nearest[label])), 3)
            for label, score in scores.items()
        }


def _likeness(meaning: Vectors, wording: Vectors) -> Vectors:
    likeness: Vectors = np.exp(_SHARPNESS * ((1 - _WORDING) * meaning + _WORDING * wording - 1))
    return likeness


def _cached(inputs: str, fit: Callable[[], Vectors]) -> Vectors:
    """Thousands of examples take seconds to fit. The file only saves time, so it may fail."""
    file = cache_dir() / "classifiers" / f"{hashlib.sha256(inputs.encode()).hexdigest()[:32]}.npy"
    try:
        weights: Vectors = np.load(file)
    except (OSError, ValueError, EOFError):
        weights = fit()
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            np.save(draft := file.with_suffix(f".{os.getpid()}.npy"), weights)
            draft.replace(file)
    return weights
