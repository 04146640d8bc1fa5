"""The prices of a price file. The whole column decides what 1,234 means."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal

from crews.tools.market.series import BadPrices, Cell
from crews.tools.market.settings import DecimalMark

_SIGNS = {"US$": "USD", "$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR"}
_CODES = "USD|EUR|GBP|GBX|CHF|JPY|CAD|AUD|NZD|CNY|HKD|SGD|INR|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR"
_CURRENCY = re.compile(rf"US\$|[$€£¥₹]|(?<![A-Z])(?:{_CODES})(?![A-Z])")
_MISSING = {"", "-", "--", "–", "—", ".", "n/a", "#n/a", "#nv", "na", "nan", "null", "none", "nd"}
_MARKS: dict[DecimalMark, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
_SHAPES = {
    mark: re.compile(
        rf"-?(?=.*\d)(\d{{0,15}}|[1-9]\d{{0,2}}([{group} '’]\d{{2,3}}){{0,3}}[{group} '’]\d{{3}})"
        rf"([{point}]\d{{0,30}})?([eE][-+]?[01]?\d|[eE][-+]0\d\d)?"
    )
    for mark, (point, group) in _MARKS.items()
}


def is_missing(text: str) -> bool:
    return text.lower() in _MISSING


def looks_like_price(text: str) -> bool:
    return bool(_readings(text))


def currency_of(heading: str, cells: Sequence[Cell]) -> str:
    found: dict[str, Cell] = {}
    for cell in cells:
        if sign := _CURRENCY.search(cell.text):
            found.setdefault(_SIGNS.get(sign[0], sign[0]), cell)
    if len(found) > 1:
        one, another, *_ = found.values()
        raise BadPrices(f"{one} and {another} are in different currencies. Use one throughout.")
    named = {_SIGNS.get(sign, sign) for sign in _CURRENCY.findall(heading)}
    return named.pop() if len(named) == 1 else next(iter(found), "")


def read_prices(
    cells: Sequence[Cell], preferred: DecimalMark | None, neighbours: Iterable[str], delimiter: str
) -> list[Decimal]:
    """`neighbours` are the cells of the other columns, which may show the decimal mark."""
    readings = [_readings(cell.text) for cell in cells]
    proof: dict[DecimalMark, Cell] = {}
    for cell, reading in zip(cells, readings, strict=True):
        if not reading:
            raise BadPrices(f"{cell} is not a price. Correct it, or leave the cell empty.")
        if len(reading) == 1:
            proof.setdefault(next(iter(reading)), cell)
    if len(proof) > 1:
        raise BadPrices(
            f"{proof['point']} has a decimal point and {proof['comma']} a decimal comma. "
            "Write all prices one way."
        )
    if proof:
        return [reading[next(iter(proof))] for reading in readings]

    unsure = [(c, r) for c, r in zip(cells, readings, strict=True) if r["point"] != r["comma"]]
    if not unsure:
        return [reading["point"] for reading in readings]
    mark = _shown_by(neighbours) or preferred
    # Where the decimal mark is a comma, programs separate cells with something else.
    if not mark and delimiter == "," and all("," not in cell.text for cell, _ in unsure):
        mark = "point"
    if not mark:
        cell, reading = unsure[0]
        raise BadPrices(
            f"the price {cell} is ambiguous: it could be {reading['point']} or {reading['comma']}. "
            "Set market_data.decimal_mark to point or comma."
        )
    return [reading[mark] for reading in readings]


def _shown_by(texts: Iterable[str]) -> DecimalMark | None:
    marks = {next(iter(reading)) for reading in map(_readings, texts) if len(reading) == 1}
    return marks.pop() if len(marks) == 1 else None


def _readings(text: str) -> dict[DecimalMark, Decimal]:
    """The number that `text` means under each decimal mark with which it is one."""
    if len(text) > 60:
        return {}
    text = _CURRENCY.sub("", unicodedata.normalize("NFKC", text)).strip().removeprefix("+")
    text = re.sub(r"^[-−–]\s*", "-", text)
    if negative := re.fullmatch(r"\((.+)\)|(.+)-", text):
        text = "-" + (negative[1] or negative[2]).strip()
    return {
        mark: Decimal(re.sub(f"[{group} '’]", "", text).replace(point, "."))
        for mark, (point, group) in _MARKS.items()
        if _SHAPES[mark].fullmatch(text) and re.match(r"-?[.,]?\d", text)
    }
