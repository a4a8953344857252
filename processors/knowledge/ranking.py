"""Ranks articles for a question, by meaning and by exact words.

A cheap pass over the whole base picks a shortlist. Three judges then score it:

- kernel ridge regression over the shortlist's entries, which learns what tells near articles
  apart, and is solved for each question so that a reload trains nothing;
- the cosine to each article's centre, once the ways in which phrasings of one article differ
  have been shrunk away;
- the share of the question's rarer words that the article holds.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import OSA

from processors.knowledge.articles import Article
from processors.knowledge.speakable import passages
from processors.understanding.encoder import WIDTH, Vectors, embed_stored, unit
from processors.understanding.models import Model
from processors.understanding.words import Language

_SHORTLIST_BY_MEANING = 14
_SHORTLIST_BY_WORDS = 4
_ENTRIES_AN_ARTICLE = 12
_SHARPNESS = 2.0
_RIDGE = 0.1
_SHRINKAGE = 0.6
_WORDS_WEIGHT = 0.25
_MAX_CORRECTIONS = 6


@dataclass(frozen=True, slots=True)
class Candidate:
    article: Article
    score: float
    nearest: float
    """The cosine to the article's closest entry."""
    covered: float
    """The share of the question's words, by rarity, that this article holds."""


class Ranker:
    def __init__(self, articles: Sequence[Article], language: Language, model: Model) -> None:
        self._articles = articles
        self._places = {article.id: place for place, article in enumerate(articles)}
        self.vocabulary = Vocabulary(articles, language)
        entries = [_entries(article) for article in articles]
        self._vectors = embed_stored(model, [text for group in entries for text in group])
        self._bounds = np.cumsum([0, *map(len, entries)])
        self._mean = self._vectors.mean(axis=0) * np.float32(len(articles) / (len(articles) + 5))
        centres = np.add.reduceat(self._vectors, self._bounds[:-1])
        centres /= np.diff(self._bounds)[:, None]
        self._whitening = _whitening(self._vectors, centres, np.diff(self._bounds))
        self._centres = unit((centres - self._mean) @ self._whitening)

    def rank(self, vector: Vectors, terms: Sequence[str]) -> list[Candidate]:
        cosines = self._vectors @ vector
        nearest = np.maximum.reduceat(cosines, self._bounds[:-1])
        covered = self.vocabulary.coverage(terms)
        shortlist = np.union1d(
            _best(nearest, _SHORTLIST_BY_MEANING), _best(nearest + covered, _SHORTLIST_BY_WORDS)
        )
        scores = (
            self._regression(shortlist, cosines)
            + self._centres[shortlist] @ unit((vector - self._mean) @ self._whitening)
            + _WORDS_WEIGHT * covered[shortlist]
        )
        candidates = [
            Candidate(self._articles[at], float(score), float(nearest[at]), float(covered[at]))
            for at, score in zip(shortlist, scores, strict=True)
        ]
        return sorted(candidates, key=lambda candidate: -candidate.score)

    def nearest(self, article: Article, vector: Vectors) -> float:
        place = self._places[article.id]
        return float((self._vectors[self._bounds[place] : self._bounds[place + 1]] @ vector).max())

    def _regression(self, shortlist: NDArray[np.intp], cosines: Vectors) -> Vectors:
        groups = [
            start + _best(cosines[start:end], _ENTRIES_AN_ARTICLE)
            for start, end in zip(self._bounds[shortlist], self._bounds[shortlist + 1], strict=True)
        ]
        rows = np.concatenate(groups)
        near = self._vectors[rows]
        likeness = np.exp(_SHARPNESS * (near @ near.T - 1)) + _RIDGE * np.eye(len(rows))
        weights = np.linalg.solve(likeness, np.exp(_SHARPNESS * (cosines[rows] - 1)))
        return np.add.reduceat(weights, np.cumsum([0, *map(len, groups[:-1])])).astype(np.float32)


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


def _entries(article: Article) -> list[str]:
    """The texts that stand for an article. A passage is read under its title."""
    body = passages(article.text)
    if len(article.phrasings) <= 1:
        body = [f"{article.title} {passage}" for passage in body] if article.phrasings else body
    named = any(phrasing.startswith(article.title) for phrasing in article.phrasings)
    title = [article.title] if article.phrasings and not named else []
    return [*article.phrasings, *title, *body]


def _whitening(vectors: Vectors, centres: Vectors, sizes: NDArray[np.intp]) -> Vectors:
    """The inverse root of the spread within articles, trusted as far as there is data for it."""
    spread = (vectors.T @ vectors - (centres.T * sizes.astype(np.float32)) @ centres).astype(float)
    freedom = len(vectors) - len(centres)
    trust = (1 - _SHRINKAGE) * min(1.0, freedom / (2 * WIDTH))
    spread *= WIDTH / max(float(np.trace(spread)), 1e-3)
    values, axes = np.linalg.eigh(trust * spread + (1 - trust) * np.eye(WIDTH))
    whitening: Vectors = (axes / np.sqrt(values)).astype(np.float32)
    return whitening


def _best(scores: Vectors, count: int) -> NDArray[np.intp]:
    return np.argsort(-scores, kind="stable")[:count]
