"""A loaded knowledge base, and the verdict on each question put to it."""

import hashlib
import json
import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from pydantic import BaseModel

from backbone.language import section
from processors.knowledge.articles import Article, Found, Match
from processors.knowledge.folder import read_folders
from processors.knowledge.ranking import Candidate, Ranker, whole_text
from processors.knowledge.speakable import passages
from processors.understanding import words
from processors.understanding.cues import background
from processors.understanding.encoder import Vectors, embed, embed_stored, unit
from processors.understanding.models import ENGLISH, MULTILINGUAL
from processors.understanding.reader import clipped
from processors.understanding.small_talk import peel

_ENOUGH = {ENGLISH: 0.5, MULTILINGUAL: 0.55}
_STANDS_ALONE = 0.25
"""How far past enough a question must be for "and…" to count as a new subject."""
_TOO_CLOSE = 0.06
_MAX_FOLLOW_UP_TERMS = 3


class _FollowUps(BaseModel, extra="forbid"):
    opening: words.Phrase
    pointing: words.Phrase


@dataclass(frozen=True, slots=True)
class _Ranked:
    candidates: list[Candidate]
    support: float
    """The evidence that the base answers the question at all."""


def load_knowledge(folder: Path, language: str, shared: Path | None = None) -> "KnowledgeBase":
    """Read an agent's knowledge. Its own articles replace shared ones that have their id."""
    return KnowledgeBase(read_folders([folder, shared] if shared else [folder]), language)


class KnowledgeBase:
    """It never changes once built, and threads may share it."""

    def __init__(self, articles: Sequence[Article], language: str) -> None:
        self.articles = tuple(articles)
        self.version = _version(self.articles, language)
        self._by_id = {article.id: article for article in articles}
        self._language = words.language(language)
        foreign = sum(words.language_of(one.answer, language).code != language for one in articles)
        self._model = MULTILINGUAL if foreign > len(articles) / 10 else self._language.model
        self._ranker = Ranker(self.articles, self._language, self._model) if articles else None
        self._background = embed_stored(self._model, background(language))

    def get(self, article_id: str) -> Article | None:
        return self._by_id.get(article_id)

    def search(self, text: str, previous: str | None = None) -> Found:
        """`previous` is the last search's `question`, which gives "and on Sundays?" its subject."""
        spoken = words.language_of(text := clipped(text), self._language.code)
        question = peel(text, spoken).rest
        unreadable = self._model == ENGLISH and spoken.model != ENGLISH
        if not self._ranker or not question or unreadable:
            return Found("none", question=previous or "")
        terms = self._ranker.vocabulary.corrected(self._language.terms(question))
        vector = embed(self._model, question)
        ranked = self._rank(vector, terms)
        if previous and self._leans_on_context(question, terms, ranked):
            followed = self._follow(clipped(previous), vector, terms)
            if followed:
                return self._verdict(followed, previous, terms)
        return self._verdict(ranked, question, terms)

    def _rank(self, vector: Vectors, terms: list[str]) -> _Ranked:
        assert self._ranker
        candidates = self._ranker.rank(vector, terms)
        return _Ranked(candidates, max(one.nearest for one in candidates))

    def _leans_on_context(self, question: str, terms: list[str], alone: _Ranked) -> bool:
        follow_ups = section(self._language.code, "follow_ups", _FollowUps)
        plain = self._language.plain(question)
        if len(terms) > _MAX_FOLLOW_UP_TERMS:
            return False
        if follow_ups.pointing.search(plain) or len(plain.split()) <= 2:
            return len(terms) <= 1 or alone.support < _ENOUGH[self._model] + _STANDS_ALONE
        return bool(follow_ups.opening.match(plain)) and (
            len(plain.split()) <= 4 or alone.support < _ENOUGH[self._model] + _STANDS_ALONE
        )

    def _follow(self, previous: str, vector: Vectors, terms: list[str]) -> _Ranked | None:
        """The articles that fit the old subject and also speak to the new words."""
        assert self._ranker
        earlier = self._ranker.vocabulary.corrected(self._language.terms(previous))
        both = unit(vector + embed(self._model, previous))
        ranked = self._rank(both, [*dict.fromkeys(terms + earlier)])
        fitting = [
            one
            for one in ranked.candidates[:3]
            if not terms
            or set(terms) & set(self._language.terms(whole_text(one.article)))
            or self._ranker.nearest(one.article, vector) >= _ENOUGH[self._model] - 0.15
        ]
        enough = ranked.support >= _ENOUGH[self._model]
        return _Ranked(fitting, ranked.support) if fitting and enough else None

    def _verdict(self, ranked: _Ranked, question: str, terms: list[str]) -> Found:
        closeness = round(min(1.0, max(0.0, ranked.candidates[0].nearest)), 3)
        if ranked.support < _ENOUGH[self._model]:
            return Found("none", (), closeness, question)
        first, *others = ranked.candidates
        odds = [math.exp(6 * (one.score - first.score)) for one in ranked.candidates]
        matches = tuple(
            Match(self._focused(one.article, terms), round(share / sum(odds), 3))
            for one, share in zip(ranked.candidates[:3], odds, strict=False)
        )
        torn = others and _rivals(first, others[0])
        return Found("clarify" if torn else "answer", matches, closeness, question)

    def _focused(self, article: Article, terms: list[str]) -> Article:
        """Of a long article, the passage that holds most of what was asked beyond its title."""
        if not self._ranker or article.answer == article.text:
            return article
        asked = set(terms) - set(self._language.terms(article.title))
        rarity = self._ranker.vocabulary.rarity

        def held(passage: str) -> float:
            return math.fsum(map(rarity, asked.intersection(self._language.terms(passage))))

        return replace(article, answer=max(passages(article.text), key=held))


def _rivals(first: Candidate, second: Candidate) -> bool:
    """Asking which is meant helps only if the two sound different and say different things."""
    distinct = first.article.title != second.article.title
    distinct = distinct and first.article.text != second.article.text
    return distinct and first.score - second.score < _TOO_CLOSE and first.nearest < 0.97


def _version(articles: Sequence[Article], language: str) -> str:
    digest = hashlib.sha256(language.encode())
    for article in articles:
        digest.update(json.dumps(astuple(article)).encode())
    return digest.hexdigest()[:12]
