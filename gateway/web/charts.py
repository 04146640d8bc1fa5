"""The bars of a chart, as SVG. A template adds their frame, links and labels."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from core.receipts.trust_ledger import Figures

Measure = Callable[[Figures], float]


@dataclass(frozen=True)
class Column:
    figures: Figures
    svg: Markup
    """A rectangle for each part, in hundredths of the chart. Empty if all are 0."""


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
        place, slabs, top = f'x="{(at + 0.14) * step:.2f}%" width="{0.72 * step:.2f}%"', "", 100.0
        for tone, measure in parts.items():
            if height := 100 * measure(figures) / most:
                top = max(0, top - height)
                slabs += f'<rect class="{tone}" {place} y="{top:.2f}%" height="{height:.2f}%"/>'
        columns.append(Column(figures, Markup(slabs)))
    return Chart(columns, most)
