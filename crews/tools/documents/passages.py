"""Cuts a document into passages, and ranks passages with BM25."""

import math
import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from core.search.terms import terms_in
from crews.tools.documents.document import Document

PASSAGE_CHARACTERS = 1200
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75
_HEADING = re.compile(r"(#{1,6}) +(\S.{0,200})")


@dataclass(frozen=True, slots=True)
class Passage:
    file: str
    heading: str
    text: str
    terms: tuple[str, ...]


def split(file: str, document: Document) -> list[Passage]:
    passages = []
    for heading, section in _sections(document.text):
        # Rows mean little without the names of their columns.
        columns = section.partition("\n")[0][:300] if document.kind in ("csv", "xlsx") else ""
        for number, piece in enumerate(_pieces(section)):
            text = f"{columns}\n{piece}" if columns and number else piece
            # The heading counts twice, because it says what the whole passage is about.
            words = f"{file.rpartition('.')[0]} {heading} {heading} {text}"
            passages.append(Passage(file, heading, text, tuple(terms_in(words))))
    return passages


def rank(passages: Sequence[Passage], query: str) -> list[tuple[int, float]]:
    """Each passage's place in `passages` and its score, best first."""
    wanted = set(terms_in(query))
    matches = [Counter(filter(wanted.__contains__, passage.terms)) for passage in passages]
    spread = Counter(term for found in matches for term in found)
    rarity = {t: math.log(1 + (len(passages) - n + 0.5) / (n + 0.5)) for t, n in spread.items()}
    mean_length = sum(len(passage.terms) for passage in passages) / max(1, len(passages)) or 1

    def score(passage: Passage, found: Counter[str]) -> float:
        length = 1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * len(passage.terms) / mean_length
        return sum(rarity[term] * n / (n + _SATURATION * length) for term, n in found.items())

    return sorted(enumerate(map(score, passages, matches)), key=lambda entry: -entry[1])


def _sections(text: str) -> Iterator[tuple[str, str]]:
    """Each stretch of text with the headings above it. A heading with nothing below is text."""
    trail: dict[int, str] = {}
    lines: list[str] = []
    fenced = False
    for line in [*text.split("\n"), None]:
        fenced ^= line is not None and line.startswith("```")
        heading = None if line is None or fenced else _HEADING.fullmatch(line.rstrip())
        if line is not None and not heading:
            lines.append(line)
            continue
        level = len(heading[1]) if heading else 0
        body = "\n".join(lines).strip()
        if not body and trail and level <= max(trail):
            body = trail[max(trail)]
        if body:
            yield " > ".join(trail.values()), body
        lines = []
        if heading:
            trail = {above: title for above, title in trail.items() if above < level}
            trail[level] = heading[2]


def _pieces(text: str, separators: tuple[str, ...] = ("\n\n", "\n")) -> list[str]:
    if len(text) <= PASSAGE_CHARACTERS:
        return [text] if text.strip() else []
    if not separators:
        return textwrap.wrap(text, PASSAGE_CHARACTERS)
    pieces: list[str] = []
    for part in text.split(separators[0]):
        for piece in _pieces(part, separators[1:]):
            if pieces and len(pieces[-1]) + len(separators[0]) + len(piece) <= PASSAGE_CHARACTERS:
                pieces[-1] += separators[0] + piece
            else:
                pieces.append(piece)
    return pieces
