"""Eval runs, as the Trust page shows them."""

from dataclasses import replace
from statistics import median_low

from core.desk import Desk
from core.models.ledger import total_cost
from storage.tables.evals import EvalResult, EvalRun
from storage.transaction import Transaction


def keep_run(desk: Desk, tx: Transaction, model: str, results: list[EvalResult]) -> EvalRun:
    costs = [result.cost for result in results]
    latencies = [result.latency_ms for result in results]
    run = tx.eval_runs.add(
        EvalRun(
            model=model,
            cases=len(results),
            passed=sum(not result.faults for result in results),
            corrections=sum(result.corrections for result in results),
            cost=total_cost(costs),
            median_ms=median_low(latencies),
            slowest_ms=max(latencies),
            ran_at=tx.now,
        )
    )
    for result in results:
        tx.eval_results.add(replace(result, run=run.id))
    return run


def recent_runs(desk: Desk, tx: Transaction, limit: int = 20) -> list[EvalRun]:
    """Newest first."""
    return tx.eval_runs.all("-id", limit)


def results_of(desk: Desk, tx: Transaction, run_id: int) -> list[EvalResult]:
    """The cases that failed come first."""
    return sorted(tx.eval_results.all(run=run_id), key=lambda result: not result.faults)
