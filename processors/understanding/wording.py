"""Closeness in wording: cosines between bags of words and word pairs, rare ones weighing more."""

import math
from array import array
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from processors.understanding.encoder import Vectors
from processors.understanding.words import Language


def grams(text: str, language: Language) -> list[str]:
    """Each stem and each pair of neighbours, once. The first and last words count as such."""
    stems = language.stems(text)
    return [*dict.fromkeys([*stems, *map(" ".join, pairwise(["^", *stems, "$"]))])]


class Wording:
    """An inverted index over bags of grams."""

    def __init__(self, bags: Iterable[list[str]]) -> None:
        self._ids: dict[str, int] = {}
        ids, counts, sizes = array("i"), array("i"), array("i")
        for bag in map(Counter, bags):
            ids.extend(self._ids.setdefault(gram, len(self._ids)) for gram in bag)
            counts.extend(bag.values())
            sizes.append(len(bag))
        self._count = len(sizes)
        rows = np.repeat(np.arange(self._count, dtype=np.int32), sizes)
        holders = np.bincount(ids)
        self._rarity = np.log1p(self._count / holders)
        weights = np.log1p(counts) * self._rarity[np.asarray(ids)]
        weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
        by_gram = np.argsort(ids, kind="stable")
        self._rows, self._weights = rows[by_gram], weights[by_gram].astype(np.float32)
        self._bounds = np.concatenate([[0], np.cumsum(holders)])

    def cosines(self, bag: list[str]) -> Vectors:
        known = [self._ids[gram] for gram in bag if gram in self._ids]
        unseen = [math.log1p(self._count)] * (len(bag) - len(known))
        length = math.hypot(*self._rarity[known], *unseen)
        if not known:
            return np.zeros(self._count, np.float32)
        starts, ends = self._bounds[known], self._bounds[1:][known]
        spans = [*map(slice, starts.tolist(), ends.tolist())]
        weights = np.concatenate([self._weights[span] for span in spans])
        weights *= np.repeat((self._rarity[known] / length).astype(np.float32), ends - starts)
        rows = np.concatenate([self._rows[span] for span in spans])
        return np.bincount(rows, weights, self._count).astype(np.float32)
