"""Amounts, times and lists, as a person would write them."""

from collections.abc import Iterable
from datetime import datetime, tzinfo
from decimal import ROUND_DOWN, Decimal

ERASED = "(erased)"
_CENT, _LEAST = Decimal("0.01"), Decimal("0.0001")


def dollars(amount: Decimal | None, unpriced: int = 0) -> str:
    """With anything `unpriced`, the amount is only the known part of the cost."""
    if amount is None or (unpriced and not amount):
        return "cost unknown"
    if unpriced:
        least = amount.quantize(_CENT if amount >= Decimal("0.1") else _LEAST, ROUND_DOWN)
        return f"at least {dollars(least)}" if least else "more than $0"
    if amount == 0 or amount >= Decimal("0.1"):
        return f"${amount:,.2f}"
    if amount < _LEAST:
        return "under $0.0001"
    return "$" + f"{amount:.4f}".rstrip("0").ljust(4, "0")


def moment(instant: datetime, zone: tzinfo) -> str:
    local = instant.astimezone(zone)
    return f"{local:%a} {local.day} {local:%b, %H:%M %Z}"


def listing(names: Iterable[str], last: str = "and") -> str:
    *first, final = list(names) or ["nobody"]
    return f"{', '.join(first)} {last} {final}" if first else final


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def too_large(name: str, limit: int) -> str:
    # The settings count a megabyte as 2**20 bytes, and the platforms as a million.
    megabytes = limit / 1e6 if limit % (1 << 20) else limit >> 20
    return f"{name} is larger than {megabytes:g} MB. Send a smaller file."


def excerpt(text: str, length: int = 80) -> str:
    line = " ".join(text.split(maxsplit=length)[:length])
    return line if len(line) <= length else line[: length - 1].rstrip() + "…"


def sentence(text: str) -> str:
    text = text.strip()
    return text if not text or text[-1] in ".?!" else text + "."
