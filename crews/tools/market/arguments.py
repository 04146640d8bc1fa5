"""The arguments that the market tools share. A crew's template gives "" for what is left out."""

import re
from contextlib import suppress
from datetime import date
from decimal import Decimal

from core.base.codec import Json
from core.contracts.tools import ToolFailed

SYMBOL = {"type": "string", "maxLength": 40, "description": "A ticker symbol, such as ACME."}
DAY = {"type": ["string", "null"], "maxLength": 40}
NUMBER = {"type": ["number", "string", "null"], "maxLength": 40}
SMALLEST, LARGEST = Decimal("0.00000001"), Decimal(10**12)


def symbol_in(arguments: Json) -> str:
    symbol = str(arguments["symbol"]).strip().removeprefix("$").upper()
    if not re.fullmatch(r"[\w^][\w.^=&-]*", symbol):
        raise ToolFailed(f"“{symbol}” is not a symbol. Give a ticker such as ACME or BRK-B.")
    return symbol


def day_in(arguments: Json, name: str) -> date | None:
    text = (arguments.get(name) or "").strip()
    if not text:
        return None
    with suppress(ValueError):
        if re.fullmatch(r"[12]\d{3}-\d\d-\d\d", text):
            return date.fromisoformat(text)
    raise ToolFailed(f"{name}: “{text}” is not a date. Write it as YYYY-MM-DD.")


def positive_number_in(arguments: Json, name: str) -> Decimal | None:
    value = arguments.get(name)
    if value is None or value == "":
        return None
    with suppress(ArithmeticError):
        if SMALLEST <= (number := Decimal(str(value))) <= LARGEST:
            return number
    raise ToolFailed(
        f"{name} must be a plain number above zero and up to {LARGEST:,}, not “{value}”."
    )
