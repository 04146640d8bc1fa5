"""A table as an Excel or CSV file, in which no cell is a formula."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cache
from itertools import chain

from core.base.csv_cells import FORMULA
from core.base.decoding import well_formed
from core.base.files import File
from core.contracts.tools import ToolFailed

Cell = str | bool | Decimal | date | None

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_LONGEST_CELL = 32_767
_NARROWEST, _WIDEST = 9, 50
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,10})(\.\d{1,4})?", re.ASCII)
_IDENTIFIER = re.compile(r"0\d+|\d{12,}")
_DATE = re.compile(r"(19|2\d)\d\d-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?")


def write_table(name: str, names: list[str], rows: list[list[object]]) -> tuple[File, list[str]]:
    names = [well_formed(one) for one in names]
    columns = [_typed([row[at] for row in rows]) for at in range(len(names))]
    if name.lower().endswith(".xlsx"):
        return File(name, XLSX, _xlsx(name, names, columns)), []
    texts = [cell for cell in chain(names, *columns) if isinstance(cell, str)]
    notes = []
    if any(map(FORMULA.search, texts)):
        notes.append("Text that a spreadsheet would run as a formula has an apostrophe before it.")
    if any(map(_IDENTIFIER.fullmatch, texts)):
        notes.append(
            "Excel drops leading zeros and digits past 15 from a CSV file, not from .xlsx."
        )
    return File(name, "text/csv", _csv(names, columns)), notes


def _typed(cells: list[object]) -> list[Cell]:
    """Models often quote their numbers. But beside 00417, 10417 is a code too."""
    codes = any(isinstance(cell, str) and _IDENTIFIER.fullmatch(cell) for cell in cells)
    return [_cell(cell, codes) for cell in cells]


def _cell(value: object, codes: bool) -> Cell:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return Decimal(f"{value:.15g}")
    if isinstance(value, int) and abs(value) < 10**15:
        return Decimal(value)
    text = well_formed(str(value))
    if _NUMBER.fullmatch(text) and not codes:
        return Decimal(text)
    if found := _DATE.fullmatch(text):
        with suppress(ValueError):
            return (datetime if found[2] else date).fromisoformat(text)
    return text or None


def _csv(names: list[str], columns: list[list[Cell]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(
        [FORMULA.sub("'", cell) if isinstance(cell, str) else cell for cell in row]
        for row in (names, *zip(*columns, strict=True))
    )
    # Without the mark, Excel reads it in the computer's old code page.
    return text.getvalue().encode("utf-8-sig")


def _xlsx(file_name: str, names: list[str], columns: list[list[Cell]]) -> bytes:
    from xlsxwriter import Workbook

    file = io.BytesIO()
    book = Workbook(file, {"in_memory": True})
    # The same table gives the same bytes, so a call that is repeated posts nothing twice.
    book.set_properties({"created": datetime(2000, 1, 1, tzinfo=UTC)})
    sheet = book.add_worksheet(" ".join(re.findall(r"\w+", file_name[:-5]))[:31].strip() or None)
    style = cache(lambda **how: book.add_format({"valign": "top", **how}))
    heading = style(bold=True, bottom=1, bg_color="#EEF1F5", text_wrap=True)
    for at, (name, cells) in enumerate(zip(names, columns, strict=True)):
        if any(len(str(cell)) > _LONGEST_CELL for cell in (name, *cells)):
            raise ToolFailed(f"Column {at + 1} has a cell of over {_LONGEST_CELL:,} characters.")
        places = _places(cells)
        figures = "General" if places > 6 else f"#,##0.{'0' * places}" if places else "0"
        sheet.write_string(0, at, name, heading)
        for row, cell in enumerate(cells, 1):
            if isinstance(cell, str):
                wrap = "\n" in cell or _width(cell) > _WIDEST
                sheet.write_string(row, at, cell, style(quote_prefix=True, text_wrap=wrap))
            elif isinstance(cell, date):
                shown = "yyyy-mm-dd hh:mm" if isinstance(cell, datetime) else "yyyy-mm-dd"
                sheet.write_datetime(row, at, cell, style(num_format=shown))
            elif cell is not None:
                sheet.write(row, at, cell, style(num_format=figures))
        texts = (f"{c:,.{min(places, 9)}f}" if isinstance(c, Decimal) else c for c in cells)
        # The filter's button takes room beside the name.
        widest = max([_width(name) + 2, *(_width(str(text or "")) for text in texts)])
        sheet.set_column(at, at, max(_NARROWEST, min(widest, _WIDEST) + 2))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(columns[0]), len(names) - 1)
    book.close()
    return file.getvalue()


def _places(cells: Sequence[Cell]) -> int:
    """12.5 is most often an amount."""
    exponents = (int(cell.as_tuple().exponent) for cell in cells if isinstance(cell, Decimal))
    places = -min(exponents, default=0)
    return max(places, 2) if places > 0 else 0


def _width(text: str) -> int:
    wide = unicodedata.east_asian_width
    return max(sum(1 + (wide(c) in "WF") for c in line) for line in text.split("\n"))
