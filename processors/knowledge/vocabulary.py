"""The exact words of a knowledge base."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from processors.knowledge.articles import Article
from processors.understanding.encoder import Vectors
from processors.understanding.words import Language

_MAX_CORRECTIONS = 6


class Vocabulary:
    """Which articles hold which words."""

    def __init__(self, articles: Sequence[Article], language: Language) -> None:
        holders: dict[str, list[int]] = defaultdict(list)
        for place, article in enumerate(articles):
            for term in dict.fromkeys(language.terms(whole_text(article))):
                holders[term].append(place)
        self._holders = {term: np.array(places, np.int32) for term, places in holders.items()}
        self._count = len(articles)
        self._by_initial: dict[str, list[str]] = defaultdict(list)
        for term in filter(str.isalpha, holders):
            self._by_initial[term[0]].append(term)

    def corrected(self, terms: Sequence[str]) -> list[str]:
        """An unknown word that is one letter off a known one was probably misheard."""
        corrected = [*dict.fromkeys(terms)]
        unknown = [
            place
            for place, term in enumerate(corrected)
            if term not in self._holders and len(term) > 4 and term.isalpha()
        ]
        for place in unknown[:_MAX_CORRECTIONS]:
            term = corrected[place]
            known = self._by_initial.get(term[0], [])
            if close := process.extractOne(term, known, scorer=OSA.distance, score_cutoff=1):
                corrected[place] = close[0]
        return corrected

    def coverage(self, terms: Sequence[str]) -> Vectors:
        covered = np.zeros(self._count, np.float32)
        total = sum(map(self.rarity, terms))
        for term in filter(self._holders.__contains__, terms):
            covered[self._holders[term]] += self.rarity(term) / total
        return covered

    def known_share(self, terms: Sequence[str]) -> float:
        return sum(term in self._holders for term in terms) / len(terms) if terms else 0.0

    def rarity(self, term: str) -> float:
        return math.log(1 + self._count / max(1, len(self._holders.get(term, ()))))


def whole_text(article: Article) -> str:
    return " ".join([article.title, *article.phrasings, article.text])
