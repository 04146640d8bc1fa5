"""/metrics, in Prometheus's format. It is read from the database, so it covers the workers too."""

import asyncio
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from itertools import accumulate
from threading import Lock

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.utils import floatToGoString
from starlette.requests import Request
from starlette.responses import Response

from core.contracts.context import AppContext
from core.models.budgets import periods
from gateway.wiring import Gateway
from storage.errors import StorageUnavailable
from storage.queries import metrics as figures
from storage.statuses import LIVE, CallStatus, JobStatus, OutboxStatus
from storage.transaction import Transaction

_BOUNDS = (0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, math.inf)
_TOKEN_KINDS = ("input", "output", "cached", "unpriced")
_PREFIX = "countersign_"


async def serve_metrics(gateway: Gateway, started: datetime, request: Request) -> Response:
    state = request.app.state
    if not hasattr(state, "model_calls"):
        state.model_calls = _ModelCalls(started, _model_names(gateway))
    page = await asyncio.to_thread(generate_latest, _Collector(gateway.ctx, state.model_calls))
    return Response(page, media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _model_names(gateway: Gateway) -> set[str]:
    models, roles = gateway.ctx.services.models, (None, "triage", *gateway.config.models.named)
    return {model.name for role in roles if models.configured for model in models.chain(role)}


@dataclass
class _Collector:
    ctx: AppContext
    calls: "_ModelCalls"

    def collect(self) -> list[Metric]:
        # `ctx.read` would wait for the database, and an outage is when these figures are wanted.
        with self.calls.lock:
            try:
                with self.ctx.db.snapshot() as tx:
                    stored = [*_backlogs(self.ctx, tx)]
                    self.calls.catch_up(tx)
            except StorageUnavailable:
                stored = []
            return [*_health(self.ctx, bool(stored)), *stored, *self.calls.families()]


def _gauge(name: str, help: str, value: float) -> Metric:
    return GaugeMetricFamily(_PREFIX + name, help, value)


def _gauges(name: str, help: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(_PREFIX + name, help, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _counters(name: str, help: str, labels: str, values: Mapping[tuple[str, ...], float]) -> Metric:
    family = CounterMetricFamily(_PREFIX + name, help, labels=labels.split())
    for key, value in values.items():
        family.add_metric(key, value)
    return family


def _health(ctx: AppContext, readable: bool) -> Iterator[Metric]:
    usable = readable and not ctx.db.outage
    yield _gauge("database_up", "1 while the database can be read and written.", usable)
    yield _gauge("leading", "1 on the gateway that has the chats.", not ctx.live.standing_by)
    connected = {name: name in ctx.live.connected for name in sorted(ctx.settings.switched_on)}
    yield _gauges("adapter_up", "1 while the platform is connected.", "platform", connected)


def _backlogs(ctx: AppContext, tx: Transaction) -> Iterator[Metric]:
    due, approvals = figures.due_backlog(tx), figures.approval_backlog(tx)
    yield _gauge("jobs_due", "Jobs that are due and not running yet.", due.size)
    yield _gauge("jobs_due_age_seconds", "How long the oldest has been due.", due.oldest_seconds)
    yield _gauge("jobs_running", "Jobs under way.", tx.jobs.count(status=JobStatus.RUNNING))
    yield _gauge("jobs_failed", "Jobs that failed.", tx.jobs.count(status=JobStatus.FAILED))
    posts = {name: figures.outbox_backlog(tx, name) for name in sorted(ctx.settings.switched_on)}
    sizes = {name: backlog.size for name, backlog in posts.items()}
    ages = {name: backlog.oldest_seconds for name, backlog in posts.items()}
    failed = tx.outbox.count(status=OutboxStatus.FAILED)
    yield _gauges("outbox_pending", "Posts and edits that wait to be sent.", "platform", sizes)
    yield _gauges("outbox_age_seconds", "The age of the oldest unsent post.", "platform", ages)
    yield _gauge("outbox_failed", "Posts that could not be delivered.", failed)
    yield _gauge("approvals_open", "Approvals that wait for a decision.", approvals.size)
    yield _gauge("approvals_age_seconds", "The age of the oldest.", approvals.oldest_seconds)
    live = {status.lower(): tx.missions.count(status=status) for status in LIVE}
    yield _gauges("missions", "Missions that have not ended.", "status", live)
    rows = dict(zip(("day", "month"), map(tx.spend.get, periods(ctx, tx)), strict=True))
    spent = {period: float(row.cost) if row else 0 for period, row in rows.items()}
    yield _gauges("spent_dollars", "Spent today and this month.", "period", spent)


class _ModelCalls:
    """Counts the calls since this gateway started. A scrape reads only those that are new."""

    def __init__(self, started: datetime, models: set[str]) -> None:
        self.lock = Lock()
        self._started = started
        self._after: int | None = None
        self._under_way: list[int] = []
        self._calls: Counter[tuple[str, ...]] = Counter()
        self._tokens: Counter[tuple[str, ...]] = Counter()
        self._cost: defaultdict[tuple[str, ...], Decimal] = defaultdict(Decimal)
        self._within: defaultdict[str, Counter[float]] = defaultdict(Counter)
        self._seconds: defaultdict[str, float] = defaultdict(float)
        # Prometheus sees no increase in a series that begins at 1.
        for model in sorted(models):
            self._calls.update({(model, outcome): 0 for outcome in ("finished", "failed", "lost")})
            self._tokens.update({(model, kind): 0 for kind in _TOKEN_KINDS})
            self._cost[(model,)], self._within[model] = Decimal(0), Counter()

    def catch_up(self, tx: Transaction) -> None:
        after = figures.last_call_before(tx, self._started) if self._after is None else self._after
        ended = figures.ended_calls(tx, after, self._under_way, _BOUNDS)
        under_way = [call.id for call in tx.model_calls.all(status=CallStatus.STARTED)]
        newest = tx.model_calls.first("-id")
        self._after, self._under_way = newest.id if newest else 0, under_way
        for calls in ended:
            self._count(calls)

    def _count(self, calls: figures.EndedCalls) -> None:
        model = calls.model
        self._calls[model, calls.status.lower()] += calls.count
        self._tokens[model, "input"] += calls.input_tokens
        self._tokens[model, "output"] += calls.output_tokens
        self._tokens[model, "cached"] += calls.cached_tokens
        self._tokens[model, "unpriced"] += calls.unpriced_tokens
        self._cost[(model,)] += calls.cost
        if calls.status != CallStatus.LOST:
            self._within[model][calls.within] += calls.count
            self._seconds[model] += calls.seconds

    def families(self) -> Iterator[Metric]:
        cost = {labels: float(dollars) for labels, dollars in self._cost.items()}
        yield _counters("model_calls", "Attempts that ended.", "model outcome", self._calls)
        yield _counters("model_tokens", "Tokens used.", "model kind", self._tokens)
        yield _counters("model_cost_dollars", "The cost of priced calls.", "model", cost)
        latency = HistogramMetricFamily(
            f"{_PREFIX}model_latency_seconds", "How long an attempt took.", labels=["model"]
        )
        for model, within in self._within.items():
            totals = accumulate(within[bound] for bound in _BOUNDS)
            buckets = list(zip(map(floatToGoString, _BOUNDS), totals, strict=True))
            latency.add_metric([model], buckets, self._seconds[model])
        yield latency
