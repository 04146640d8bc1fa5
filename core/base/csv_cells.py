"""Text in a CSV file that a spreadsheet would otherwise run, or change."""

import re

# Where Excel expects semicolons, it starts a cell after each one.
FORMULA = re.compile(r"^(?=\s*[=+\-@＝＋－＠]|[\t\r\n])|(?<=;)(?=[=+\-@])")
"""Matches each place that needs an apostrophe."""
_MONTHS = "jan|feb|mar|mrz|apr|ma[iy]|ju[nl]|aug|sep|o[ck]t|nov|de[cz]"
_NUMBER_OR_DATE = re.compile(
    rf"[\d\s.,:/%()$€£-]++(?:e[+-]?\d++)?|\d\d?(?:{_MONTHS})[a-z]*+\d*+", re.IGNORECASE
)


def as_text(text: str) -> str:
    """Quotes do not keep a spreadsheet from reading 007 as 7, or the id 3mar27 as a date."""
    safe = FORMULA.sub("'", text)
    return f"'{safe}" if _NUMBER_OR_DATE.fullmatch(safe) else safe
