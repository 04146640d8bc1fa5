"""The geometry of bar charts. A template draws it as SVG."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from core.trust.ledger import Figures

Measure = Callable[[Figures], float]


@dataclass(frozen=True)
class Slab:
    """In hundredths of the chart's height, from its top."""

    tone: str
    top: float
    height: float


@dataclass(frozen=True)
class Column:
    figures: Figures
    left: float
    width: float
    slabs: list[Slab]


@dataclass(frozen=True)
class Chart:
    columns: list[Column]
    most: float
    """The value at the top edge."""


def round_up(value: float) -> float:
    """To the next 1, 2, 4 or 6 times a power of ten, whose half is a round number too."""
    if value <= 0:
        return 1
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in (1, 2, 4, 6, 10) if step * power >= value * (1 - 1e-9))


def stacked(series: Sequence[Figures], parts: dict[str, Measure], least: float = 0) -> Chart:
    """`parts` gives the measure for each tone, from the bottom up."""
    totals = (sum(measure(figures) for measure in parts.values()) for figures in series)
    most, step = round_up(max(least, *totals)), 100 / len(series)
    columns = []
    for at, figures in enumerate(series):
        slabs, top = [], 100.0
        for tone, measure in parts.items():
            if height := 100 * measure(figures) / most:
                top -= height
                slabs.append(Slab(tone, round(top, 2), round(height, 2)))
        columns.append(Column(figures, round((at + 0.14) * step, 2), round(0.72 * step, 2), slabs))
    return Chart(columns, most)
