"""A spreadsheet's number in full, with the parts of its format that say what it is."""

import operator
import re
from functools import lru_cache
from typing import NamedTuple

_TOKEN = re.compile(r'"[^"]*+"?|\[[^\]]*+\]?|[\\_*].|General|E[+-]|.', re.I | re.S)
_CONDITION = re.compile(r"\[([<>=]{1,2}) *(-?\d+(?:\.\d+)?)\]")
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    ">": operator.gt,
    ">=": operator.ge,
    "<>": operator.ne,
}
_SCALING = re.compile(r"[0#?](,++)(?![0#?])")


class _Section(NamedTuple):
    """A format has one for positive numbers, and may have others after semicolons."""

    condition: tuple[str, float] | None
    digits: str
    unit: str


def shown_number(value: float, style: str) -> str:
    if re.fullmatch("0+", style):
        return _digits(value).zfill(len(style))
    section = _section_for(value, _sections(style))
    figure = f"{_digits(value * 100)}%" if "%" in section.digits else _digits(value)
    if scaling := _SCALING.search(section.digits):
        # The unit may be "k€", which is true only of the scaled figure.
        scaled = f"{_digits(value / 1000 ** len(scaling[1]))} {section.unit}"
        return f"{figure} (shown as {scaled})" if section.unit else figure
    return f"{figure} {section.unit}".rstrip()


def is_for_amounts(style: str) -> bool:
    """openpyxl takes the H of an unquoted CHF for hours, and the amount for a date."""
    return re.search(r"#|(?<![.0])0", _sections(style)[0].digits) is not None


def _digits(value: float) -> str:
    return str(value) if isinstance(value, int) else f"{value:.15g}"


def _section_for(value: float, sections: list[_Section]) -> _Section:
    if not any(section.condition for section in sections):
        place = 1 if value < 0 else 2 if value == 0 else 0
        return sections[place] if place < len(sections) else sections[0]
    for section in sections:
        if not section.condition or _COMPARISONS[section.condition[0]](value, section.condition[1]):
            return section
    return sections[0]


@lru_cache(maxsize=1024)
def _sections(style: str) -> list[_Section]:
    parts: list[list[str]] = [[]]
    for token in _TOKEN.findall(style):
        if token == ";":
            parts.append([])
        else:
            parts[-1].append(token)
    return [_section(tokens) for tokens in parts]


def _section(tokens: list[str]) -> _Section:
    condition, digits, words = None, "", ""
    for token in tokens:
        if (found := _CONDITION.fullmatch(token)) and found[1] in _COMPARISONS:
            condition = found[1], float(found[2])
        elif token.startswith("[$"):
            words += token[2:].rstrip("]").partition("-")[0]
        elif token[0] in '"\\':
            words += token[1:].removesuffix('"')
        elif token in "0#?.,%/@" or token.lower() in ("general", "e+", "e-"):
            digits += token
            words += " "
        # The others are colours, and characters that only take up room.
        elif token[0] not in "[_*":
            words += token
    units = (word.strip("()+-−,'’") for word in words.split())
    return _Section(condition, digits, " ".join(unit for unit in units if unit.strip(".")))
