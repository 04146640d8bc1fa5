"""The text of a PDF's page, with raised figures kept apart. Only their place shows them."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pypdf import PageObject, mult
from pypdf.generic import ContentStream, NameObject

from crews.tools.documents.marks import Mark, joined

_SHOWING = (b"Tj", b"TJ", b"'", b'"')
# pypdf reports the text so far at a change of matrix, even at one that changes nothing.
_REPORT = ([1, 0, 0, 1, 0, 0], b"cm")
_LONGEST_MARK = 8


@dataclass(frozen=True)
class _Piece:
    text: str
    place: complex
    up: complex
    """As long as the letters are high."""


def text_of(page: PageObject) -> str:
    # Damaged contents are left to pypdf, which takes the page for a blank one.
    with suppress(AttributeError, KeyError):
        # Only its font knows what a string's bytes mean.
        content = ContentStream(page["/Contents"].get_object(), page.pdf, "bytes")
        content.operations = _with_reports(content.operations)
        page[NameObject("/Contents")] = content
    pen = _Pen()
    plain = page.extract_text(visitor_operand_after=pen.follow, visitor_text=pen.wrote)
    # The page outlives this call, and its operations take far more memory than its text.
    page.pop("/Contents", None)
    pieces = pen.pieces
    marks = [_mark(piece, pieces[max(at - 1, 0) : at + 2]) for at, piece in enumerate(pieces)]
    return joined(zip((one.text for one in pieces), marks, strict=True)) if any(marks) else plain


def _with_reports(operations: list[tuple[Any, bytes]]) -> list[tuple[Any, bytes]]:
    """Text can be raised or made smaller without a change of font."""
    changed: list[tuple[Any, bytes]] = []
    scale = None
    for operands, operator in operations:
        if operator == b"Ts" or (operator == b"Tm" and scale != (scale := operands[:4])):
            changed.append(_REPORT)
        changed.append((operands, operator))
    return changed


class _Pen:
    def __init__(self) -> None:
        self.pieces: list[_Piece] = []
        self._state = {b"Tf": 0.0, b"Ts": 0.0}
        self._saved: list[dict[bytes, float]] = []
        self._place = self._up = 0j

    def follow(self, operator: bytes, operands: Any, outer: Any, inner: Any) -> None:
        if operator in self._state and operands and isinstance(operands[-1], int | float):
            self._state = self._state | {operator: float(operands[-1])}
        elif operator == b"q":
            self._saved.append(self._state)
        elif operator == b"Q" and self._saved:
            self._state = self._saved.pop()
        elif operator in _SHOWING:
            matrix = mult(inner, outer)
            up = complex(*matrix[2:4])
            self._place = complex(*matrix[4:6]) + up * self._state[b"Ts"]
            self._up = up * self._state[b"Tf"]

    def wrote(self, text: str, *_: object) -> None:
        if self.pieces and text.isspace():
            last = self.pieces.pop()
            self.pieces.append(_Piece(last.text + text, last.place, last.up))
        elif text:
            self.pieces.append(_Piece(text, self._place, self._up))


def _mark(piece: _Piece, neighbours: list[_Piece]) -> Mark | None:
    if len(piece.text.strip()) > _LONGEST_MARK:
        return None
    for other in neighbours:
        before = other is neighbours[0]
        left, right = (other, piece) if before else (piece, other)
        if other is piece or not other.up:
            continue
        offset = (piece.place - other.place) / other.up
        height, ahead = offset.real, -offset.imag
        # pypdf starts a new line for small cents at the top of a large price.
        cents = before and piece.text.strip().isdigit() and other.text.strip()[-1:].isdigit()
        beside = cents and height > 0.2 and 0 < ahead < len(other.text)
        if "\n" in left.text[-1] + right.text[0] and not beside:
            continue
        smaller = abs(piece.up) < 0.9 * abs(other.up)
        touches = left.text[-1].isdigit() and right.text[0].isdigit()
        same_size = math.isclose(abs(piece.up), abs(other.up), rel_tol=0.1)
        if 0.2 < height < 1 and (smaller or (touches and same_size)):
            return Mark.RAISED
        if -0.6 < height < -0.1 and smaller and before:
            return Mark.LOWERED
    return None
