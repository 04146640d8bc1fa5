"""The cells of every sheet of an Excel file."""

import io
import re
from collections.abc import Iterator
from datetime import datetime, time
from typing import Any

from openpyxl import load_workbook

from crews.tools.documents.document import Document, join_up_to_limit, table_row

Sheet = Any
Cell = Any

_UNCALCULATED = "(not calculated)"


def read_workbook(data: bytes) -> Document:
    text = join_up_to_limit(_lines(data), "\n")
    notes = []
    if _UNCALCULATED in text:
        notes.append(
            "Some formulas have no stored result and are shown as formulas. "
            "Opening the file in a spreadsheet and saving it calculates them."
        )
    return Document(kind="xlsx", text=text, notes=tuple(notes))


def _lines(data: bytes) -> Iterator[str]:
    # openpyxl gives either a cell's stored result or its formula, never both.
    values, formulas = (
        load_workbook(io.BytesIO(data), read_only=True, data_only=results, keep_links=False)
        for results in (True, False)
    )
    for sheet, with_formulas in zip(values.worksheets, formulas.worksheets, strict=True):
        rows = filter(None, _rows(sheet, with_formulas))
        if first := next(rows, None):
            hidden = "" if sheet.sheet_state == "visible" else " (hidden)"
            yield f"\n# Sheet: {sheet.title}{hidden}\n\n{first}"
            yield from rows


def _rows(values: Sheet, formulas: Sheet) -> Iterator[str]:
    # Some programs store a wrong size for the sheet, and openpyxl would stop there.
    values.reset_dimensions()
    formulas.reset_dimensions()
    for row, with_formulas in zip(values.iter_rows(), formulas.iter_rows(), strict=True):
        yield table_row(map(_shown, row, with_formulas))


def _shown(cell: Cell, with_formula: Cell) -> str:
    value = cell.value
    if value is None:
        # A formula whose stored result is the empty text has the type "str".
        if with_formula.data_type != "f" or cell.data_type == "str":
            return ""
        return f"{getattr(with_formula.value, 'text', with_formula.value)} {_UNCALCULATED}"
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime):
        return str(value.date()) if value.time() == time() else value.isoformat(" ", "seconds")
    if isinstance(value, int | float):
        return _number(value, cell.number_format or "")
    return str(value)


def _number(value: float, style: str) -> str:
    """The full value, with the parts of its format that change its meaning."""
    if "%" in re.sub(r'"[^"]*"|\\.', "", style):
        return f"{value * 100:.15g}%"
    digits = str(value) if isinstance(value, int) else f"{value:.15g}"
    if re.fullmatch("0+", style):
        return digits.zfill(len(style))
    currency = re.search(r"\[\$([^\]-]+)|([€£¥₹]|(?<!\[)\$)", style)
    return f"{digits} {currency[1] or currency[2]}" if currency else digits
