"""The trust ledger with its charts, the missions behind each figure, and eval results."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from urllib.parse import quote_plus

from markupsafe import Markup

from core.base.errors import Refusal
from core.contracts.context import AppContext
from core.receipts.trust_ledger import (
    SUBJECTS,
    Figures,
    LedgerFilter,
    Period,
    Subject,
    TimeSeries,
    breakdown,
    last_days,
    missions_behind,
    overview,
)
from gateway.web.handlers import Answer, Page, PageRequest, int_or_zero, not_found
from gateway.web.listing import mission_line, paged, window_of
from gateway.web.routes import OVERSEERS, may_open
from storage.transaction import Transaction

Measure = Callable[[Figures], float]
_LATEST_EVALS = 20
_SPANS = (7, 30, 90, 365)
_OUTCOMES: dict[str, Measure] = {
    "good": lambda figures: figures.completed,
    "warn": lambda figures: figures.rejected,
    "bad": lambda figures: figures.failed,
    "idle": lambda figures: figures.cancelled,
}
_REVIEWS: dict[str, Measure] = {
    "good": lambda figures: figures.first_time,
    "warn": lambda figures: figures.reviewed - figures.first_time,
}
_COST: dict[str, Measure] = {"busy": lambda figures: float(figures.cost)}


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


def _round_up(value: float) -> float:
    """To the next 1, 2, 4 or 6 times a power of ten, whose half is a round number too."""
    if value <= 0:
        return 1
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in (1, 2, 4, 6, 10) if step * power >= value * (1 - 1e-9))


def _stacked_bars(series: Sequence[Figures], parts: dict[str, Measure], least: float = 0) -> Chart:
    """`parts` maps each CSS class to its measure, from the bottom up."""
    totals = (sum(measure(figures) for measure in parts.values()) for figures in series)
    most, step = _round_up(max(least, *totals)), 100 / len(series)
    columns = []
    for at, figures in enumerate(series):
        place, bars, top = f'x="{(at + 0.14) * step:.2f}%" width="{0.72 * step:.2f}%"', "", 100.0
        for tone, measure in parts.items():
            if height := 100 * measure(figures) / most:
                top = max(0, top - height)
                bars += f'<rect class="{tone}" {place} y="{top:.2f}%" height="{height:.2f}%"/>'
        columns.append(Column(figures, Markup(bars)))
    return Chart(columns, most)


def _scope(ctx: AppContext, tx: Transaction, request: PageRequest) -> LedgerFilter:
    subject = next((known for known in SUBJECTS if known == request.query("subject")), SUBJECTS[0])
    scope = last_days(ctx, tx, int_or_zero(request.query("days")) or 30, subject)
    try:
        since, until = (request.query(name) for name in ("since", "until"))
        return replace(
            scope,
            name=request.query("name") or None,
            since=date.fromisoformat(since) if since else scope.since,
            until=date.fromisoformat(until) if until else scope.until,
        )
    except ValueError as error:
        raise Refusal("Write since and until as dates, such as 2027-03-09.") from error


def _missions_url(scope: LedgerFilter, measure: str) -> str:
    """The address of the missions behind a figure."""
    named = f"subject={scope.subject}&name={quote_plus(scope.name or '')}"
    return f"/trust/missions?{named}&since={scope.since}&until={scope.until}&measure={measure}"


def show(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    scope = _scope(ctx, tx, request)
    days = (scope.until - scope.since).days + 1
    by: Period = "week" if days > 45 else "day"
    line = overview(ctx, tx, request.actor, scope, by)

    def lines(subject: Subject) -> list[tuple[TimeSeries, Chart]]:
        found = breakdown(ctx, tx, request.actor, replace(scope, subject=subject, name=None), by)
        return [(one, _stacked_bars(one.series, _OUTCOMES)) for one in found]

    values = {
        "scope": scope,
        "missions_url": _missions_url,
        "days": days,
        "spans": _SPANS,
        "by": by,
        "total": line.total,
        "outcomes": _stacked_bars(line.series, _OUTCOMES, least=2),
        "reviews": _stacked_bars(line.series, _REVIEWS, least=2),
        "cost": _stacked_bars(line.series, _COST),
        "tables": {} if scope.name else {subject: lines(subject) for subject in SUBJECTS},
        "evals": tx.eval_runs.all("-id", _LATEST_EVALS)
        if may_open(request.person, OVERSEERS)
        else None,
    }
    return Page("trust.html", values)


def missions(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    scope, window = _scope(ctx, tx, request), window_of(request)
    measure = request.query("measure") or "missions"
    rows = missions_behind(
        ctx, tx, request.actor, scope, measure, limit=window.limit, offset=window.offset
    )
    page = paged(request, rows, lambda mission: mission_line(tx, mission))
    return Page("trust_missions.html", {"scope": scope, "measure": measure, "page": page})


def eval_run(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    run = tx.eval_runs.get(int_or_zero(request.path("run")))
    if run is None:
        raise not_found("eval run")
    failed_first = sorted(tx.eval_results.all(run=run.id), key=lambda result: not result.faults)
    return Page("eval_run.html", {"run": run, "results": failed_first})
