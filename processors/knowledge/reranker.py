"""A cross-encoder, which reads a question and a passage together."""

import threading
from collections.abc import Sequence
from functools import cache

import numpy as np

from processors.understanding.encoder import Vectors
from processors.understanding.models import RERANKERS, Model
from processors.understanding.network import Network
from processors.understanding.words import words_of

_MAX_QUESTION_WORDS = 24
_MAX_TOKENS = 80
_loading = threading.Lock()


class Reranker:
    def __init__(self, model: Model) -> None:
        self._network = Network(model)

    def scores(self, question: str, passages: Sequence[str]) -> Vectors:
        """Logits: over 0 for a passage that answers."""
        # Recognizers differ in case and punctuation, so neither may change a score.
        question = " ".join(words_of(question)[:_MAX_QUESTION_WORDS]) + "?"
        return np.concatenate([self._score(question, passage) for passage in passages])

    def _score(self, question: str, passage: str) -> Vectors:
        """One pair at a time: on a CPU, padding costs more than a batch saves."""
        pair = self._network.tokenizer.encode((question, passage))
        ids, types = ([*each[:-1][: _MAX_TOKENS - 1], each[-1]] for each in pair)
        return self._network.run([ids], [types])[:, 0]


_load = cache(Reranker)


def reranker_for(encoder: Model) -> Reranker:
    with _loading:
        return _load(RERANKERS[encoder])
