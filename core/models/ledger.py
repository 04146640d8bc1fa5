"""The rows of each attempt at a model or a paid provider: one when it starts, one when it ends."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal

from core.attempt import Attempt
from core.audit import notice, record, record_blob
from core.desk import Desk
from core.models.budgets import add_spend, has_room
from core.models.contract import Json, Usage
from storage.statuses import CallStatus
from storage.tables.missions import ModelCall
from storage.transaction import Transaction


@dataclass(frozen=True, kw_only=True)
class Opening:
    key: str
    step: str
    model: str
    body: bytes
    most_cost: Decimal | None
    most_tokens: int


@dataclass(frozen=True, kw_only=True)
class Closing:
    raw: bytes
    usage: Usage | None
    cost: Decimal | None
    latency_ms: int
    turn: Json | None = None
    error: str | None = None


async def open_call(attempt: Attempt, opening: Opening) -> ModelCall:
    """Waits while other calls might use up a budget. Raises `OverBudget`."""
    with attempt.desk.db.watching("model_calls", "jobs") as changed:
        while (call := await attempt.write(_open, attempt, opening)) is None:
            await changed.wait()
            changed.clear()
            await asyncio.sleep(0.05)
    return call


def _open(desk: Desk, tx: Transaction, attempt: Attempt, opening: Opening) -> ModelCall | None:
    if not has_room(desk, tx, attempt.log, priced=opening.most_cost is not None):
        return None
    prompt = tx.store(opening.body)
    record_blob(tx, attempt.log, "model.request", prompt)
    return tx.model_calls.add(
        ModelCall(
            log=attempt.log,
            key=opening.key,
            step=opening.step,
            crew=attempt.crew,
            person=attempt.person,
            model=opening.model,
            status=CallStatus.STARTED,
            prompt=prompt,
            reserved=opening.most_cost or Decimal(0),
            reserved_tokens=opening.most_tokens if opening.most_cost is None else 0,
            started_at=tx.now,
        )
    )


def close_call(desk: Desk, tx: Transaction, call: ModelCall, closing: Closing) -> None:
    usage, response = closing.usage or Usage(), tx.store(closing.raw) if closing.raw else None
    tx.model_calls.update(
        call.id,
        status=CallStatus.FAILED if closing.error else CallStatus.FINISHED,
        response=response,
        turn=tx.store(closing.turn) if closing.turn else None,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cached_tokens=usage.cache_read_tokens,
        latency_ms=closing.latency_ms,
        cost=closing.cost,
    )
    if response:
        record_blob(tx, call.log, "model.response", response)
    if closing.error:
        details = {"step": call.step, "model": call.model, "error": closing.error}
        record(tx, call.log, "model.failed", details)
    if closing.usage:
        add_spend(desk, tx, call.log, closing.cost, usage.input_tokens + usage.output_tokens)


def close_lost_calls(desk: Desk, tx: Transaction, log: str) -> None:
    """Note the calls that began and never ended, because the process died or was told to stop."""
    for call in tx.model_calls.all(log=log, status=CallStatus.STARTED):
        tx.model_calls.update(call.id, status=CallStatus.LOST)
        record(tx, log, "model.lost", {"step": call.step, "model": call.model})
        notice(tx, log, "low", "A model call was interrupted, and may have been billed.")


def total_cost(costs: Collection[Decimal | None]) -> Decimal | None:
    """One unknown price makes the whole unknown, because it must never count as 0."""
    return None if None in costs else sum(filter(None, costs), Decimal(0))
