"""Cuts a document into passages, and ranks passages with BM25."""

import math
import re
import sys
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from crews.tools.documents.document import Document

PASSAGE_CHARACTERS = 1200
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(f"([{_UNSPACED}]+)|([^\\W_{_UNSPACED}]+)")
_HEADING = re.compile(r"(#{1,6}) +(\S.{0,200})")
_ENDING = re.compile(r"(?<=\w{3})(ings?|ied|ies|ed|es|en|(?<!s)s|e|y)$")
_FILLERS = (
    "a an and are as at be but by can do for from have hello hi how i if in is it me my of on or "
    "our please so thanks that the this to was we what when will with would you your"
)
_STOP_WORDS = frozenset(_FILLERS.split())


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
            passages.append(Passage(file, heading, text, tuple(_terms(words))))
    return passages


def rank(passages: Sequence[Passage], query: str) -> list[tuple[int, float]]:
    """Each passage's place in `passages` and its score, best first."""
    wanted = set(_terms(query))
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


def _terms(text: str) -> Iterator[str]:
    plain = re.sub("[\u0300-\u036f\u00ad]", "", unicodedata.normalize("NFKD", text.casefold()))
    for unspaced, word in _WORD.findall(unicodedata.normalize("NFC", plain)):
        if unspaced:
            # These scripts do not mark where words end, so pairs of characters stand in.
            yield from (sys.intern(unspaced[i : i + 2]) for i in range(max(1, len(unspaced) - 1)))
        elif word not in _STOP_WORDS:
            yield _stem(word)


@lru_cache(maxsize=8192)
def _stem(word: str) -> str:
    """Rough on purpose: "shipped", "shipping" and "ships" only have to meet."""
    return sys.intern(re.sub(r"([a-z])\1$", r"\1", _ENDING.sub("", word)))
