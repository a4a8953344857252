"""What a knowledge base holds, and what a search of it finds."""

from dataclasses import dataclass
from typing import Literal

Verdict = Literal["answer", "clarify", "none"]


@dataclass(frozen=True, slots=True)
class Article:
    """One thing that the agent can tell a caller."""

    id: str
    title: str
    """A few speakable words, as in "Do you mean X, or Y?"."""
    answer: str
    """Plain sentences, short enough to hear."""
    source: str
    """The file, relative to its knowledge folder."""
    text: str
    """The whole passage, of which `answer` is the start. A language model reads this."""
    phrasings: tuple[str, ...]
    """The questions or headings that lead here."""


@dataclass(frozen=True, slots=True)
class Match:
    article: Article
    score: float
    """From 0 to 1: this article's share of the evidence."""


@dataclass(frozen=True, slots=True)
class Found:
    """`answer`: say the first match. `clarify`: ask which of the first two. `none`: no source."""

    verdict: Verdict
    matches: tuple[Match, ...] = ()
    """Up to three, best first. Empty when the verdict is `none`."""
    closeness: float = 0.0
    """From 0 to 1: how near the question came to the best article, whatever the verdict."""
    question: str = ""
    """What was searched for. Pass it as `previous` on the next turn."""
    doubtful: bool = False
    """The first match is on the subject, but may not answer what was asked."""
