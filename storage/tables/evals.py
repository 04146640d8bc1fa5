"""What `countersign eval` measured."""

from datetime import datetime
from decimal import Decimal

from storage.schema import table


@table("eval_runs")
class EvalRun:
    id: int = 0
    model: str
    cases: int
    passed: int
    corrections: int
    cost: Decimal | None
    """None if a model's price is unknown."""
    median_ms: int
    """How long the models took over a case."""
    slowest_ms: int
    ran_at: datetime


@table("eval_results", indexes=["run"])
class EvalResult:
    id: int = 0
    run: int = 0
    suite: str
    """The name of the case's file."""
    name: str
    labelled_by: str
    faults: list[str]
    """Empty if it passed."""
    corrections: int
    cost: Decimal | None
    latency_ms: int
