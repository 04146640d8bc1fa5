"""One answer from a model: reused if it is on record, else asked for with retries and fallbacks."""

import asyncio
import logging
import random
import time
from collections import Counter
from dataclasses import replace
from decimal import Decimal

from core.attempt import Attempt
from core.audit import notice, record
from core.codec import decode, encode
from core.desk import Desk
from core.models.contract import (
    BadAnswer,
    Model,
    ModelBusy,
    ModelError,
    ModelRequest,
    ModelTurn,
    RequestAdjusted,
    Usage,
)
from core.models.ledger import Closing, Opening, close_call, open_call
from storage.statuses import CallStatus
from storage.transaction import Transaction

log = logging.getLogger(__name__)

ATTEMPTS: dict[type[ModelError], int] = {ModelBusy: 5, BadAnswer: 3, RequestAdjusted: 8}
LONGEST_WAIT = 180
_FIRST_BACKOFF = 0.5


async def ask_model(
    attempt: Attempt, key: str, request: ModelRequest, model: str | None
) -> ModelTurn:
    """Raises the last model's `ModelError`."""
    if turn := await attempt.desk.read(_recorded, attempt.log, key):
        return turn
    *earlier, last = chain = attempt.desk.models.chain(model)
    for failing, following in zip(earlier, chain[1:], strict=True):
        try:
            return await _with_retries(attempt, key, request, failing)
        except ModelError as error:
            await attempt.write(_note_switch, attempt.log, failing.name, following.name, str(error))
    return await _with_retries(attempt, key, request, last)


def _recorded(desk: Desk, tx: Transaction, log: str, key: str) -> ModelTurn | None:
    call = tx.model_calls.first(log=log, key=key, status=CallStatus.FINISHED)
    return decode(ModelTurn, tx.load_json(call.turn)) if call and call.turn else None


def _note_switch(desk: Desk, tx: Transaction, log: str, old: str, new: str, error: str) -> None:
    record(tx, log, "model.switched", {"from": old, "to": new, "error": desk.masker.mask(error)})
    notice(tx, log, "medium", f"The model {old} failed, so {new} took over.", on_card=True)
    tx.tell(log, f"{new} takes over from {old}: {error}.", warning=True)


async def _with_retries(
    attempt: Attempt, key: str, request: ModelRequest, model: Model
) -> ModelTurn:
    failures: Counter[type[ModelError]] = Counter()
    while True:
        try:
            return await _once(attempt, key, request, model)
        except ModelError as error:
            kind = next((kind for kind in ATTEMPTS if isinstance(error, kind)), ModelError)
            failures[kind] += 1
            if failures[kind] >= ATTEMPTS.get(kind, 1):
                raise
            if isinstance(error, ModelBusy):
                backoff = _FIRST_BACKOFF * 2 ** (failures[kind] - 1) * random.uniform(0.8, 1.2)
                wait = backoff if error.wait is None else error.wait
                if wait > LONGEST_WAIT:
                    raise
                log.warning("Asking %s again in %.1f s: %s.", model.name, wait, error)
                await asyncio.sleep(wait)


async def _once(attempt: Attempt, key: str, request: ModelRequest, model: Model) -> ModelTurn:
    body, mask = model.prepare(request), attempt.desk.masker.mask
    most = Usage(input_tokens=len(body) // 3, output_tokens=model.max_output_tokens)
    opening = Opening(
        key=key,
        step=request.name,
        model=model.name,
        body=body,
        most_cost=await asyncio.to_thread(model.price, most),
        most_tokens=most.input_tokens + most.output_tokens,
    )
    call, began = await open_call(attempt, opening), time.monotonic()

    def closing(raw: bytes, usage: Usage | None) -> Closing:
        text = raw.decode(errors="surrogateescape")
        return Closing(
            raw=mask(text).encode(errors="surrogateescape"),
            usage=usage,
            cost=model.price(usage) if usage else Decimal(0),
            latency_ms=round((time.monotonic() - began) * 1000),
        )

    try:
        answer = await model.send(request, body)
    except ModelError as error:
        failed = await asyncio.to_thread(closing, error.raw, error.usage)
        await attempt.write(close_call, call, replace(failed, error=mask(str(error))))
        raise
    turn = attempt.desk.masker.mask_json(encode(answer.turn))
    finished = await asyncio.to_thread(closing, answer.raw, answer.usage)
    await attempt.write(close_call, call, replace(finished, turn=turn))
    return decode(ModelTurn, turn)
