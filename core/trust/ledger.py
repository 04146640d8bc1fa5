"""Reads the trust ledger. Every figure counts only the missions that the reader may see."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from decimal import Decimal
from operator import attrgetter
from typing import Any, Literal, get_args

from core.desk import Desk
from core.errors import Refusal
from core.people.identity import Actor
from core.trust.audience import admits
from core.wording import listing
from storage.queries.trust import TEAM, missions_with
from storage.rows import AtLeast, Not
from storage.tables.missions import Mission
from storage.tables.trust import MEASURES, Measures, Tally
from storage.transaction import Transaction

Subject = Literal["crew", "model", "tool"]
Period = Literal["day", "week"]
SUBJECTS: tuple[Subject, ...] = get_args(Subject)
MOST_DAYS = 3660


@dataclass(frozen=True, kw_only=True)
class Scope:
    """A part of the ledger. With a measure's name, it is the filter for `missions_behind`."""

    subject: Subject = "crew"
    name: str | None = None
    """None is every crew, and so every mission."""
    since: date
    until: date
    """The last day that counts."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Figures(Measures):
    """A rate is between 0 and 1, or None while there is nothing to divide by."""

    scope: Scope

    @property
    def success_rate(self) -> float | None:
        """Stopped and expired missions say nothing about the work, and are left out."""
        return _ratio(self.completed, self.missions - self.cancelled)

    @property
    def first_time_rate(self) -> float | None:
        return _ratio(self.first_time, self.reviewed)

    @property
    def edit_rate(self) -> float | None:
        return _ratio(self.edited, self.reviewed)

    @property
    def rejection_rate(self) -> float | None:
        return _ratio(self.rejected, self.missions - self.cancelled)

    @property
    def time_to_decision(self) -> timedelta | None:
        """The mean."""
        return timedelta(seconds=self.decision_seconds / self.decisions) if self.decisions else None

    @property
    def known_cost(self) -> Decimal | None:
        return None if self.unpriced else self.cost


@dataclass(frozen=True)
class Line:
    total: Figures
    series: tuple[Figures, ...]
    """One for each day or week, oldest first, with the empty ones."""

    @property
    def name(self) -> str | None:
        return self.total.scope.name


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def last_days(desk: Desk, tx: Transaction, days: int = 30, subject: Subject = "crew") -> Scope:
    if not 1 <= days <= MOST_DAYS:
        raise Refusal(f"The ledger shows 1 to {MOST_DAYS:,} days at a time.")
    today = tx.now.astimezone(desk.zone).date()
    return Scope(subject=subject, since=today - timedelta(days - 1), until=today)


def overview(desk: Desk, tx: Transaction, actor: Actor, scope: Scope, by: Period = "day") -> Line:
    """The whole scope as one line: a crew, a model or a tool, or without a name every mission."""
    scope = _whole(scope)
    return _line(scope, _tallies(tx, actor, scope), by)


def breakdown(
    desk: Desk, tx: Transaction, actor: Actor, scope: Scope, by: Period = "day"
) -> list[Line]:
    """A line for each crew, model or tool, the busiest first."""
    named = defaultdict(list)
    for tally in _tallies(tx, actor, scope):
        named[tally.name].append(tally)
    lines = [_line(replace(scope, name=name), rows, by) for name, rows in sorted(named.items())]
    return sorted(lines, key=lambda line: -line.total.missions)


def missions_behind(
    desk: Desk,
    tx: Transaction,
    actor: Actor,
    scope: Scope,
    measure: str = "missions",
    *,
    limit: int = 50,
    offset: int = 0,
) -> list[Mission]:
    """The missions that added to one of the `MEASURES`, the last to end first."""
    if measure not in MEASURES:
        raise Refusal(f"There is no figure named {measure}. Use {listing(MEASURES, 'or')}.")
    scope = _whole(scope)
    tallies = _tallies(tx, actor, scope, **{measure: Not(Decimal(0) if measure == "cost" else 0)})
    return missions_with(
        tx,
        measure,
        subject=scope.subject,
        name=scope.name,
        days={tally.day for tally in tallies},
        audiences={tally.audience for tally in tallies if tally.requester == TEAM},
        requester=actor.person.id,
        limit=limit,
        offset=offset,
    )


def _whole(scope: Scope) -> Scope:
    # A mission has several models and tools, but exactly one crew.
    return replace(scope, subject="crew") if scope.name is None else scope


def _tallies(tx: Transaction, actor: Actor, scope: Scope, **where: object) -> list[Tally]:
    """The team's where the person is in the audience, and elsewhere only their own."""
    if scope.subject not in SUBJECTS:
        raise Refusal(f"The ledger has no {scope.subject}. Use {listing(SUBJECTS, 'or')}.")
    if not 0 <= (scope.until - scope.since).days < MOST_DAYS:
        raise Refusal(f"The ledger shows 1 to {MOST_DAYS:,} days at a time, the earlier day first.")
    person, until = actor.person, scope.until.isoformat()
    rows = tx.tallies.all(
        "",
        None,
        subject=scope.subject,
        requester=(TEAM, person.id),
        day=AtLeast(scope.since.isoformat()),
        **where | ({} if scope.name is None else {"name": scope.name}),
    )
    return [
        row
        for row in rows
        if row.day <= until and admits(row.audience, person) == (row.requester == TEAM)
    ]


def _line(scope: Scope, tallies: Sequence[Tally], by: Period) -> Line:
    def start(day: date) -> date:
        return date.fromordinal(day.toordinal() - day.weekday() * (by == "week"))

    days = [scope.since + timedelta(n) for n in range((scope.until - scope.since).days + 1)]
    spans, counted = defaultdict(list), defaultdict(list)
    for day in days:
        spans[start(day)].append(day)
    for tally in tallies:
        counted[start(date.fromisoformat(tally.day))].append(tally)
    series = (
        _sum(replace(scope, since=span[0], until=span[-1]), counted[first])
        for first, span in spans.items()
    )
    return Line(_sum(scope, tallies), tuple(series))


def _sum(scope: Scope, tallies: Sequence[Tally]) -> Figures:
    if not tallies:
        return Figures(scope=scope)
    columns = zip(*map(attrgetter(*MEASURES), tallies), strict=True)
    totals: dict[str, Any] = dict(zip(MEASURES, map(sum, columns), strict=True))
    return Figures(scope=scope, **totals)
