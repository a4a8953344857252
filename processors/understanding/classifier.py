"""Scores an utterance against labelled examples, by meaning and by wording.

This is kernel ridge regression. It has a closed form, so the same examples always give the same
classifier, and a language needs no trained file: its examples are all there is.
"""

from collections.abc import Mapping, Sequence

import numpy as np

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
        targets = np.repeat(np.eye(len(examples)), [*map(len, examples.values())], axis=0)
        likeness = _likeness(
            self._vectors @ self._vectors.T, np.stack([*map(self._wording.cosines, bags)])
        )
        likeness[np.diag_indices(len(texts))] += _RIDGE
        self._weights = np.linalg.solve(likeness, targets)

    def scores(self, text: str) -> dict[str, float]:
        """For each label, about 1 on its own examples and about 0 on the others."""
        meaning = self._vectors @ embed(self._model, text)
        wording = self._wording.cosines(grams(text, self._language))
        scores = _likeness(meaning, wording) @ self._weights
        # Far from every example the regression wanders, so the nearest ones have a say too.
        groups = np.split((1 - _WORDING) * meaning + _WORDING * wording, self._bounds)
        nearest = np.array([np.sort(group)[-_NEIGHBOURS:].mean() for group in groups])
        scores *= np.exp(-_DOUBT * (nearest[self._labels.index(ORDINARY)] - nearest).clip(0))
        return dict(zip(self._labels, scores.round(3).tolist(), strict=True))


def _likeness(meaning: Vectors, wording: Vectors) -> Vectors:
    likeness: Vectors = np.exp(_SHARPNESS * ((1 - _WORDING) * meaning + _WORDING * wording - 1))
    return likeness
