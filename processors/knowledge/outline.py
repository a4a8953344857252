"""Documents: headings and paragraphs into articles."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from processors.knowledge.articles import Article
from processors.knowledge.sheets import header_in, read_sheet
from processors.knowledge.speakable import as_prose, as_title, passages, slug
from processors.understanding.words import words_of

QUESTION = 9
"""The level of a heading that only its wording or look marks: below all the real ones."""
_MAX_QUESTION_WORDS = 25
ASKS = re.compile(r"^(?:\d+[.)]\s*)?(?:q|question|вопрос|в)\s*\d*\s*:\s*", re.IGNORECASE)
ANSWERS = re.compile(r"^(?:a|answer|ответ|о)\s*\d*\s*:\s*", re.IGNORECASE)
_NUMBERING = re.compile(r"^\d+(?:\.\d+)*[.)]\s+")


@dataclass(frozen=True, slots=True)
class Heading:
    text: str
    level: int


@dataclass(frozen=True, slots=True)
class Table:
    rows: Sequence[Sequence[str]]


Block = Heading | Table | str


@dataclass(slots=True)
class _Section:
    headings: list[str]
    level: int
    paragraphs: list[str] = field(default_factory=list)


def is_question(line: str) -> bool:
    if ASKS.match(line):
        return True
    alone = line.endswith("?") and ". " not in _NUMBERING.sub("", line)
    return alone and len(line.split()) <= _MAX_QUESTION_WORDS and not ANSWERS.match(line)


def read_outline(blocks: Iterable[Block], source: str) -> list[Article]:
    """Each heading with its text is an article. Text under no heading is split by paragraph."""
    articles: list[Article] = []
    sections = [_Section([], 0)]
    for block in blocks:
        if isinstance(block, str) and is_question(block):
            block = Heading(block, QUESTION)
        if isinstance(block, Heading):
            _open(sections, block)
        elif isinstance(block, str):
            sections[-1].paragraphs.append(ANSWERS.sub("", block))
        elif block.rows and header_in(block.rows[0]):
            articles += read_sheet(enumerate(block.rows, 1), source) or []
        else:
            sections[-1].paragraphs += _spoken_rows(block.rows)
    _keep_closing_lines(sections)
    return articles + [article for section in sections for article in _articles(section, source)]


def _open(sections: list[_Section], heading: Heading) -> None:
    """Headings with no text between them are phrasings of one article, unless they nest."""
    text = _NUMBERING.sub("", ASKS.sub("", " ".join(heading.text.split())))
    last = sections[-1]
    if not words_of(text):
        return
    if last.headings and not last.paragraphs and heading.level in (last.level, QUESTION):
        last.headings.append(text)
    else:
        sections.append(_Section([text], heading.level))


def _keep_closing_lines(sections: list[_Section]) -> None:
    """Last lines that looked like headings, with nothing under them, were text after all."""
    last = sections[-1]
    if last.level == QUESTION and not last.paragraphs:
        sections[-2].paragraphs += sections.pop().headings


def _spoken_rows(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    for row in rows[1:] or rows:
        label, *values = [cell.strip() for cell in row] or [""]
        names = rows[0][1:] if len(rows) > 1 and len(values) > 1 else [""] * len(values)
        said = [
            f"{name} {value}".strip() for name, value in zip(names, values, strict=False) if value
        ]
        yield ": ".join(filter(None, [label, ", ".join(said)]))


def _articles(section: _Section, source: str) -> Iterator[Article]:
    stem = source.rpartition(".")[0]
    groups = [section.paragraphs] if section.headings else [[one] for one in section.paragraphs]
    for text in filter(words_of, map(as_prose, groups)):
        name = section.headings[0] if section.headings else text.partition(". ")[0]
        yield Article(
            id=f"{stem}/{slug(name)}",
            title=as_title(name),
            answer=passages(text)[0],
            source=source,
            text=text,
            phrasings=tuple(section.headings),
        )
