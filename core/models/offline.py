"""The rule-based responder that serves while no model is configured. It only repeats facts."""

import re
from collections.abc import Mapping
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from core.attempt import Attempt
from core.audit import notice, record
from core.desk import Desk
from core.models.contract import Json
from storage.statuses import CallStatus
from storage.tables.missions import ModelCall
from storage.transaction import Transaction

OFFLINE = "offline-responder"
OFFLINE_LABEL = "offline responder, no model configured"
_NOTICE = "Written by the offline responder from fixed rules, because no model is configured."
EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}")

_NUMBER = r"\d(?:[\d.,]{0,18}\d)?"
_AMOUNT = re.compile(rf"[$€£] ?{_NUMBER}|\b{_NUMBER} ?(?:[$€£]|(?i:usd|eur|gbp|euros?|dollars)\b)")
_REFERENCE = re.compile(
    r"\b(order|invoice|booking|contract|ticket|account|policy|claim|reference)"
    r"(?: (?:no\.?|number))? ?#? ?([A-Z]{0,5}-?\d[\w-]{1,30})",
    re.IGNORECASE,
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DUE = re.compile(
    rf"\b(?:by|before|until|due(?: on)?) ({'|'.join(_WEEKDAYS)}|tomorrow|\d{{4}}-\d\d-\d\d)\b",
    re.IGNORECASE,
)
_COMPANY = re.compile(
    r"\b([\w&-]{2,30}) (?:has |have |just )?(?:double[- ]?|over)?(?:charged|billed|owes)\b"
    r"|\b(?:from|to|with|at) ([A-Z][\w&-]{1,30})"
)
_NOT_NAMES = {"they", "we", "you", "he", "she", "it", "was", "were", "been", "got", "are", "double"}


def find_clues(text: str, today: date) -> Json:
    """What can be read from a request without understanding it."""
    names = (a or b for a, b in _COMPANY.findall(text))
    company = next((n for n in names if n.lower() not in {*_NOT_NAMES, *_WEEKDAYS}), "")
    due = _DUE.search(text)
    return {
        "company": company[:1].upper() + company[1:],
        "amounts": _AMOUNT.findall(text),
        "references": [f"{kind.lower()} {number}" for kind, number in _REFERENCE.findall(text)],
        "emails": EMAIL.findall(text),
        "due_words": due[1].capitalize() if due else "",
        "due": _due_date(due[1].lower(), today) if due else "",
        "symbols": re.findall(r"\b[A-Z][A-Z0-9.-]{1,9}\b", text),
        "numbers": re.findall(r"(?<![\w$€£.,-])\d{1,9}(?![\w%.,-])", text),
    }


def _due_date(words: str, today: date) -> str:
    if words in _WEEKDAYS:
        return str(today + timedelta((_WEEKDAYS.index(words) - today.weekday() - 1) % 7 + 1))
    return str(today + timedelta(1)) if words == "tomorrow" else words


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
    desk: Desk, tx: Transaction, attempt: Attempt, key: str, step: str, prompt: str, answer: Json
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
