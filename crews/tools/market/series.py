"""Closing prices, wherever they came from."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import NamedTuple


class Point(NamedTuple):
    day: date
    close: Decimal


@dataclass(frozen=True, kw_only=True)
class Series:
    source: str
    points: list[Point]
    """Oldest first, one a day."""
    currency: str = ""
    """Empty when the source does not say."""
    notes: tuple[str, ...] = ()


class Cell(NamedTuple):
    line: int
    text: str

    def __str__(self) -> str:
        return f"“{self.text[:40]}” on line {self.line}"


class BadPrices(Exception):
    """A price file cannot be read for certain. The message names the line and the remedy."""
