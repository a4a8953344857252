"""An agent's knowledge folder as a base that can be searched by meaning and by exact words."""

from processors.knowledge.articles import Article, Found, Match, Verdict
from processors.knowledge.base import KnowledgeBase, load_knowledge
from processors.knowledge.speakable import passages

__all__ = ["Article", "Found", "KnowledgeBase", "Match", "Verdict", "load_knowledge", "passages"]
