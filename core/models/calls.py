"""One answer from a model: reused if it is on record, else asked for with retries and fallbacks.

Each attempt, at a model or a paid provider, is written down when it starts and when it ends.
While no model is configured, a rule-based responder answers. It only repeats facts.
"""

import asyncio
import json
import logging
import random
import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception

from core.base.audit import notice, record, record_blob
from core.base.background import in_thread_if_long
from core.base.codec import Json, decode, encode
from core.base.i18n import tr
from core.contracts.context import AppContext, Attempt, reads_ahead
from core.contracts.models import (
    BadAnswer,
    Model,
    ModelBusy,
    ModelError,
    ModelRequest,
    ModelTurn,
    RequestAdjusted,
    Usage,
)
from core.models.budgets import add_spend, budgets_ahead, has_room
from core.models.event_stream import texts_in_stream
from core.models.streaming import Preview
from core.outbox.partial_answers import withdraw_partial
from storage.conditions import Query
from storage.statuses import CallStatus
from storage.tables.missions import ModelCall
from storage.transaction import Transaction

log = logging.getLogger(__name__)

ATTEMPTS: dict[type, int] = {ModelBusy: 5, BadAnswer: 3, RequestAdjusted: 30}
LONGEST_WAIT = 180
_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.5, 60
# Their pauses add up to two minutes, which outlasts a limit that is counted by the minute.
_ATTEMPTS_WHILE_OVERLOADED = 9
OFFLINE = "offline-responder"
OFFLINE_LABEL = tr("offline responder, no model configured")
_NOTICE = tr("Written by the offline responder from fixed rules, because no model is configured.")


@dataclass(frozen=True, kw_only=True)
class CallStart:
    key: str
    step: str
    model: str
    body: bytes
    most_cost: Decimal | None
    most_tokens: int


@dataclass(frozen=True, kw_only=True)
class CallResult:
    raw: bytes
    usage: Usage | None
    cost: Decimal | None
    latency_ms: int
    turn: Json | None = None
    error: str | None = None


async def open_call(attempt: Attempt, start: CallStart) -> ModelCall:
    """Waits while other calls might use up a budget. Raises `OverBudget`."""
    with attempt.ctx.db.watching("model_calls", "jobs") as changed:
        while (call := await attempt.write(_open, attempt, start)) is None:
            await changed.wait()
            changed.clear()
            await asyncio.sleep(0.05)
    return call


def _room_ahead(attempt: Attempt, tx: Transaction) -> list[Query]:
    return [*budgets_ahead(attempt, tx), tx.model_calls.ahead("", 1, status=CallStatus.STARTED)]


@reads_ahead(_room_ahead)
def _open(ctx: AppContext, tx: Transaction, attempt: Attempt, start: CallStart) -> ModelCall | None:
    if not has_room(ctx, tx, attempt.log, priced=start.most_cost is not None):
        return None
    prompt = tx.store(start.body)
    record_blob(tx, attempt.log, "model.request", prompt)
    return tx.model_calls.add(
        ModelCall(
            log=attempt.log,
            key=start.key,
            step=start.step,
            crew=attempt.crew,
            person=attempt.person,
            model=start.model,
            status=CallStatus.STARTED,
            prompt=prompt,
            reserved=start.most_cost or Decimal(0),
            reserved_tokens=start.most_tokens if start.most_cost is None else 0,
            started_at=tx.now,
        )
    )


@reads_ahead(budgets_ahead)
def close_call(ctx: AppContext, tx: Transaction, call: ModelCall, result: CallResult) -> None:
    usage, response = result.usage or Usage(), tx.store(result.raw) if result.raw else None
    tx.model_calls.update(
        call.id,
        status=CallStatus.FAILED if result.error else CallStatus.FINISHED,
        response=response,
        turn=tx.store(result.turn) if result.turn else None,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cached_tokens=usage.cache_read_tokens,
        latency_ms=result.latency_ms,
        cost=result.cost,
    )
    if response:
        record_blob(tx, call.log, "model.response", response)
    if result.error:
        details = {"step": call.step, "model": call.model, "error": result.error}
        record(tx, call.log, "model.failed", details)
    if result.usage:
        add_spend(ctx, tx, call.log, result.cost, usage.input_tokens + usage.output_tokens)


def close_lost_calls(ctx: AppContext, tx: Transaction, log: str) -> None:
    """Note the calls that began and never ended, because the process died or was told to stop."""
    withdraw_partial(ctx, tx, log)
    for call in tx.model_calls.all(log=log, status=CallStatus.STARTED):
        tx.model_calls.update(call.id, status=CallStatus.LOST)
        record(tx, log, "model.lost", {"step": call.step, "model": call.model})
        notice(tx, log, "low", tr("A model call was interrupted, and may have been billed."))


def total_cost(costs: Collection[Decimal | None]) -> Decimal | None:
    """One unknown price makes the whole unknown, because it must never count as 0."""
    return None if None in costs else sum(filter(None, costs), Decimal(0))


async def ask_model(
    attempt: Attempt,
    key: str,
    request: ModelRequest,
    model: str | None,
    preview: Preview | None = None,
) -> ModelTurn:
    """Raises the last model's `ModelError`."""
    if attempt.may_reuse and (turn := await attempt.ctx.read(_recorded, attempt.log, key)):
        return turn
    request = replace(request, stream=preview is not None)
    *earlier, last = chain = attempt.ctx.services.models.chain(model)
    for failing, following in zip(earlier, chain[1:], strict=True):
        try:
            return await _with_retries(attempt, key, request, failing, preview)
        except ModelError as error:
            await attempt.write(_note_switch, attempt.log, failing.name, following.name, str(error))
    return await _with_retries(attempt, key, request, last, preview, patient=True)


def _recorded(ctx: AppContext, tx: Transaction, log: str, key: str) -> ModelTurn | None:
    call = tx.model_calls.first(log=log, key=key, status=CallStatus.FINISHED)
    return decode(ModelTurn, tx.load_json(call.turn)) if call and call.turn else None


def _note_switch(
    ctx: AppContext, tx: Transaction, log: str, old: str, new: str, error: str
) -> None:
    details = {"from": old, "to": new, "error": ctx.services.masker.mask(error)}
    record(tx, log, "model.switched", details)
    notice(
        tx,
        log,
        "medium",
        tr("The model {old} failed, so {new} took over.", old=old, new=new),
        on_card=True,
    )
    tx.log(log, f"{new} takes over from {old}: {error}.", warning=True)


def backoff(failures: int) -> float:
    return min(_FIRST_BACKOFF * 2.0 ** (failures - 1), _LONGEST_BACKOFF) * random.uniform(0.8, 1.2)


async def _with_retries(
    attempt: Attempt,
    key: str,
    request: ModelRequest,
    model: Model,
    preview: Preview | None,
    patient: bool = False,
) -> ModelTurn:
    """`patient`: no fallback is left, so an overloaded server is waited for."""
    failures: Counter[type] = Counter()

    def has_attempts_left(error: BaseException) -> bool:
        failures[type(error)] += 1
        if patient and isinstance(error, ModelBusy) and error.overloaded and error.wait is None:
            return failures[ModelBusy] < _ATTEMPTS_WHILE_OVERLOADED
        return failures[type(error)] < ATTEMPTS.get(type(error), 1)

    def wait(state: RetryCallState) -> float:
        if not isinstance(error := state.outcome and state.outcome.exception(), ModelBusy):
            return 0
        return backoff(failures[ModelBusy]) if error.wait is None else error.wait

    def warn(state: RetryCallState) -> None:
        if isinstance(error := state.outcome and state.outcome.exception(), ModelBusy):
            log.warning("Asking %s again in %.1f s: %s.", model.name, state.upcoming_sleep, error)

    retrying = AsyncRetrying(
        retry=retry_if_exception(has_attempts_left),
        wait=wait,
        stop=lambda state: state.upcoming_sleep > LONGEST_WAIT,
        before_sleep=warn,
        reraise=True,
    )

    async def once() -> ModelTurn:
        # At a low temperature, an answer that went round in circles would do so again.
        sent = replace(request, temperature=None) if failures[BadAnswer] else request
        return await _once(attempt, key, sent, model, preview)

    return await retrying(once)


async def _once(
    attempt: Attempt, key: str, request: ModelRequest, model: Model, preview: Preview | None
) -> ModelTurn:
    body, mask = model.prepare(request), attempt.ctx.services.masker.mask
    most = Usage(input_tokens=len(body) // 3, output_tokens=model.max_output_tokens)
    start = CallStart(
        key=key,
        step=request.name,
        model=model.name,
        body=body,
        most_cost=await asyncio.to_thread(model.price, most),
        most_tokens=most.input_tokens + most.output_tokens,
    )
    call, began = await open_call(attempt, start), time.monotonic()

    def result(raw: bytes, usage: Usage | None) -> CallResult:
        return CallResult(
            raw=_without_secrets(raw, mask),
            usage=usage,
            cost=model.price(usage) if usage else Decimal(0),
            latency_ms=round((time.monotonic() - began) * 1000),
        )

    try:
        answer = await (
            preview.send(model, request, body) if preview else model.send(request, body)
        )
    except ModelError as error:
        failed = await asyncio.to_thread(result, error.raw, error.usage)
        await attempt.write(close_call, call, replace(failed, error=mask(str(error))))
        if preview:
            await preview.withdraw()
        raise
    turn = attempt.ctx.services.masker.mask_json(encode(answer.turn))
    finished = await in_thread_if_long(len(answer.raw), lambda: result(answer.raw, answer.usage))
    await attempt.write(close_call, call, replace(finished, turn=turn))
    if preview and answer.turn.tool_requests:
        await preview.withdraw()
    return decode(ModelTurn, turn)


def _without_secrets(raw: bytes, mask: Callable[[str], str]) -> bytes:
    """No pattern finds a secret in a stream's pieces, so such a stream is kept as its texts."""
    texts = texts_in_stream(raw)
    if (masked := {place: mask(text) for place, text in texts.items()}) != texts:
        return json.dumps({"stream_that_held_a_secret": masked}, ensure_ascii=False).encode()
    return mask(raw.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def example_of(schema: Mapping[str, Any], text: str) -> Any:
    """The least value of the schema's shape, with `text` wherever a string is required."""
    if "default" in schema or "const" in schema or "enum" in schema:
        return schema.get("default", schema.get("const", schema.get("enum", [None])[0]))
    kind = schema.get("type", "object" if "properties" in schema else "string")
    match kind[0] if isinstance(kind, list) else kind:
        case "object":
            shapes = schema.get("properties", {})
            return {
                key: example_of(shapes.get(key, {}), text) for key in schema.get("required", [])
            }
        case "array":
            return []
        case "string":
            return text[: schema.get("maxLength")]
        case "boolean":
            return False
        case "null":
            return None
    return schema.get("minimum", 0)


def answer_offline(
    ctx: AppContext,
    tx: Transaction,
    attempt: Attempt,
    key: str,
    step: str,
    prompt: str,
    answer: Json,
) -> None:
    """Record an offline answer as the call that it stands in for."""
    if tx.model_calls.first(log=attempt.log, key=key):
        return
    tx.model_calls.add(
        ModelCall(
            log=attempt.log,
            key=key,
            step=step,
            crew=attempt.crew,
            person=attempt.person,
            model=OFFLINE,
            status=CallStatus.FINISHED,
            prompt=record(tx, attempt.log, "model.request", {"step": step, "text": prompt}),
            response=record(tx, attempt.log, "model.response", answer),
            cost=Decimal(0),
            started_at=tx.now,
        )
    )
    notice(tx, attempt.log, "low", _NOTICE, on_card=True)


def used_offline(tx: Transaction, log: str) -> bool:
    return tx.notices.first(log=log, text=_NOTICE) is not None
