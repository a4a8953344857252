"""A loaded knowledge base."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path

from processors.knowledge.articles import Article, Found
from processors.knowledge.folder import read_folders
from processors.knowledge.search import Search


def load_knowledge(folder: Path, language: str, shared: Path | None = None) -> "KnowledgeBase":
    """Read an agent's knowledge. Its own articles replace shared ones that have their id."""
    return KnowledgeBase(read_folders([folder, shared] if shared else [folder]), language)


class KnowledgeBase:
    """It never changes once built, and threads may share it."""

    def __init__(self, articles: Sequence[Article], language: str) -> None:
        self.articles = tuple(articles)
        self.version = _version(self.articles, language)
        self._by_id = {article.id: article for article in articles}
        self._search = Search(self.articles, language) if articles else None

    def get(self, article_id: str) -> Article | None:
        return self._by_id.get(article_id)

    def search(self, text: str, previous: str | None = None) -> Found:
        """`previous` is the last search's `question`, which gives "and on Sundays?" its subject."""
        return self._search.find(text, previous or "") if self._search else Found("none")


def _version(articles: Sequence[Article], language: str) -> str:
    digest = hashlib.sha256(language.encode())
    for article in articles:
        digest.update(json.dumps(astuple(article)).encode())
    return digest.hexdigest()[:12]
