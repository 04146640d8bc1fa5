"""The trust ledger, the missions behind each figure, and eval results."""

from dataclasses import replace
from datetime import date
from urllib.parse import quote_plus

from core.base.errors import Refusal
from core.contracts.context import AppContext
from core.evals.runner import case_results, recent_runs
from core.receipts.trust_ledger import (
    SUBJECTS,
    Line,
    Period,
    Scope,
    Subject,
    breakdown,
    last_days,
    missions_behind,
    overview,
)
from gateway.web.charts import Chart, Measure, stacked
from gateway.web.listing import line_of, paged, window_of
from gateway.web.routes import OVERSEERS, may_open
from gateway.web.visit import Answer, Page, Visit, not_found, reading, row_number
from storage.transaction import Transaction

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


def _scope(ctx: AppContext, tx: Transaction, visit: Visit) -> Scope:
    subject = next((known for known in SUBJECTS if known == visit.asked("subject")), SUBJECTS[0])
    scope = last_days(ctx, tx, row_number(visit.asked("days")) or 30, subject)
    try:
        since, until = (visit.asked(name) for name in ("since", "until"))
        return replace(
            scope,
            name=visit.asked("name") or None,
            since=date.fromisoformat(since) if since else scope.since,
            until=date.fromisoformat(until) if until else scope.until,
        )
    except ValueError as error:
        raise Refusal("Write since and until as dates, such as 2027-03-09.") from error


def _behind(scope: Scope, measure: str) -> str:
    """The address of the missions behind a figure."""
    named = f"subject={scope.subject}&name={quote_plus(scope.name or '')}"
    return f"/trust/missions?{named}&since={scope.since}&until={scope.until}&measure={measure}"


@reading
def show(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    scope = _scope(ctx, tx, visit)
    days = (scope.until - scope.since).days + 1
    by: Period = "week" if days > 45 else "day"
    line = overview(ctx, tx, visit.actor, scope, by)

    def lines(subject: Subject) -> list[tuple[Line, Chart]]:
        found = breakdown(ctx, tx, visit.actor, replace(scope, subject=subject, name=None), by)
        return [(one, stacked(one.series, _OUTCOMES)) for one in found]

    values = {
        "scope": scope,
        "behind": _behind,
        "days": days,
        "spans": _SPANS,
        "by": by,
        "total": line.total,
        "outcomes": stacked(line.series, _OUTCOMES, least=2),
        "reviews": stacked(line.series, _REVIEWS, least=2),
        "cost": stacked(line.series, _COST),
        "tables": {} if scope.name else {subject: lines(subject) for subject in SUBJECTS},
        "evals": recent_runs(ctx, tx) if may_open(visit.person, OVERSEERS) else None,
    }
    return Page("trust.html", values)


@reading
def missions(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    scope, window = _scope(ctx, tx, visit), window_of(visit)
    measure = visit.asked("measure") or "missions"
    rows = missions_behind(
        ctx, tx, visit.actor, scope, measure, limit=window.limit, offset=window.offset
    )
    page = paged(visit, rows, lambda mission: line_of(tx, mission))
    return Page("trust_missions.html", {"scope": scope, "measure": measure, "page": page})


@reading
def eval_run(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    run = tx.eval_runs.get(row_number(visit.part("run")))
    if run is None:
        raise not_found("such eval run")
    return Page("eval_run.html", {"run": run, "results": case_results(ctx, tx, run.id)})
