"""The rule-based responder that serves while no model is configured. It only repeats facts."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from core.base.audit import notice, record
from core.base.codec import Json
from core.contracts.context import AppContext, Attempt
from storage.statuses import CallStatus
from storage.tables.missions import ModelCall
from storage.transaction import Transaction

OFFLINE = "offline-responder"
OFFLINE_LABEL = "offline responder, no model configured"
_NOTICE = "Written by the offline responder from fixed rules, because no model is configured."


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
