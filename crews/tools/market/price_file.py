"""Reads SYMBOL.csv as brokers and spreadsheets save it. What is not certain is an error."""

import re
from datetime import date
from decimal import Decimal
from pathlib import Path

from core.base.decoding import Decoded, NotText, decode
from core.contracts.tools import ToolFailed
from crews.tools.market import cells
from crews.tools.market.cells import BadPrices, Cell, looks_like_date, looks_like_price
from crews.tools.market.series import Point, Series
from crews.tools.market.settings import PriceFormat
from crews.tools.market.table import Row, Table, find_table

MAX_BYTES = 10 << 20
MAX_LINES = 100_000
# The code pages of the headings that we know. With more to choose from, £ would be read as Ł.
_CODE_PAGES = ("cp1252", "mac-roman", "cp850", "cp932", "gb18030")


def price_files(folder: Path) -> dict[str, Path]:
    """By symbol. A symbol is only ever looked up here, so it cannot name a file elsewhere."""
    try:
        paths = sorted(folder.iterdir(), reverse=True) if folder.is_dir() else []
        return {p.stem.upper(): p for p in paths if p.suffix.lower() == ".csv" and p.is_file()}
    except OSError as error:
        raise ToolFailed(
            f"{folder.name}/ cannot be listed ({error.strerror}). Check its permissions."
        ) from error


def read_price_file(path: Path, written_as: PriceFormat, today: date) -> Series:
    try:
        return _series(path, _decoded(path), written_as, today)
    except BadPrices as error:
        raise ToolFailed(f"{path.name}: {error}") from error


def _decoded(path: Path) -> Decoded:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadPrices(
            f"it cannot be opened ({error.strerror}). Check its permissions."
        ) from error
    if len(data) > MAX_BYTES or max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
        raise BadPrices(
            f"it is over the limit of {MAX_BYTES >> 20} MB or {MAX_LINES:,} lines. "
            "Keep one row a day."
        )
    try:
        decoded = decode(data, *_CODE_PAGES)
    except NotText as error:
        raise BadPrices("it is not text. In the spreadsheet, save it as CSV.") from error
    if not decoded.text.strip():
        raise BadPrices("it is empty. Export the prices again.")
    if re.match(r"\s*<(!doctype|html)", decoded.text, re.I):
        raise BadPrices("it is a web page, probably a sign-in page. Download the prices again.")
    return decoded


def _series(path: Path, decoded: Decoded, written_as: PriceFormat, today: date) -> Series:
    text = decoded.text.rstrip("\0\x1a")
    table = find_table(text, written_as.close_column, today)
    rows, notes = _priced_rows(table, _rows_of(path.stem.upper(), table), today)
    if not rows:
        raise BadPrices("it has headings but no prices. Export the prices again.")
    if rows[-1] is table.rows[-1] and not text.endswith(("\n", "\r")):
        _check_last_row(table, rows)

    date_cells = [Cell(row.line, row.at(table.date_column)) for row in rows]
    price_cells = [Cell(row.line, row.at(table.close_column)) for row in rows]
    neighbours = (
        c for row in rows[:500] for i, c in enumerate(row.cells) if i != table.date_column
    )
    days = cells.read_dates(date_cells, written_as.date_order, today)
    closes = cells.read_prices(price_cells, written_as.decimal_mark, neighbours, table.delimiter)

    heading = table.headings[table.close_column]
    if heading and heading.lower() not in ("close", "price"):
        notes.append(f"The prices are from the column “{heading[:60]}”.")
    if decoded.note:
        notes.append(decoded.note)
    return Series(
        source=path.name,
        points=_one_a_day(days, closes, price_cells),
        currency=cells.currency_of(heading, price_cells),
        notes=tuple(notes),
    )


def _rows_of(symbol: str, table: Table) -> list[Row]:
    """An export of a whole portfolio holds other symbols too."""
    column = table.symbol_column
    if column is None:
        return table.rows
    priced = [row for row in table.rows if looks_like_price(row.at(table.close_column))]
    named = {row.at(column).upper() for row in priced} - {""}
    # Exports add the exchange: ACME.US, NASDAQ:ACME.
    own = {symbol} & named or {name for name in named if symbol in re.split(r"[.: ]", name)}
    if named and len(own) != 1:
        raise BadPrices(
            f"its rows are for {', '.join(sorted(named)[:5])[:200]}, not for {symbol}. "
            "Name the file after the symbol in it."
        )
    return [row for row in table.rows if row.at(column).upper() not in named - own]


def _priced_rows(table: Table, rows: list[Row], today: date) -> tuple[list[Row], list[str]]:
    priced, without_price, remarks = [], [], []
    for row in rows:
        day, price = row.at(table.date_column), row.at(table.close_column)
        if any("\n" in cell for cell in (day, price)) or _swallows_rows(row, table, today):
            raise BadPrices(f"a quotation mark before line {row.line} is never closed. Close it.")
        if not looks_like_date(day, today):
            is_total = not re.search(r"\d", day) and any(map(str.isalpha, "".join(row.cells)))
            if looks_like_price(price) and not is_total and not row.cells[0].startswith("#"):
                raise BadPrices(
                    f"{Cell(row.line, day)} is not a date. Correct it, best as YYYY-MM-DD."
                )
            remarks.append(row.line)
        elif _overflows(row, table):
            raise BadPrices(
                f"line {row.line} has more cells than there are headings. "
                "If its prices contain commas, put them in quotes or separate cells with ;."
            )
        elif cells.is_missing(price):
            without_price.append(row.line)
        else:
            priced.append(row)
    skipped = (("have no price", without_price), ("have no date", remarks))
    return priced, [f"Lines that {why} were left out: {_listed(n)}." for why, n in skipped if n]


def _overflows(row: Row, table: Table) -> bool:
    """An unquoted 12,5 becomes two cells. A comma after the last heading must not hide that."""
    if any(row.cells[len(table.headings) :]):
        return True
    headed = max((place + 1 for place, name in enumerate(table.headings) if name), default=2)
    return table.delimiter == "," and row.at(headed).isdecimal()


def _swallows_rows(row: Row, table: Table, today: date) -> bool:
    """An unclosed quotation mark turns the rows below it into one cell."""
    lines = (line for cell in row.cells for line in cell.split("\n")[1:])
    inner = (Row(row.line, line.split(table.delimiter)) for line in lines)
    return any(len(r.cells) > 1 and looks_like_date(r.at(table.date_column), today) for r in inner)


def _check_last_row(table: Table, rows: list[Row]) -> None:
    last = rows[-1]
    if len(last.cells) == table.close_column + 1 < min(len(r.cells) for r in rows[:-1] or [last]):
        raise BadPrices(f"it is cut off in line {last.line}. Export the prices again.")


def _one_a_day(days: list[date], closes: list[Decimal], sources: list[Cell]) -> list[Point]:
    seen: dict[date, tuple[Decimal, Cell]] = {}
    for day, close, cell in zip(days, closes, sources, strict=True):
        earlier, earlier_cell = seen.setdefault(day, (close, cell))
        if earlier != close:
            raise BadPrices(
                f"{day} has two prices, {earlier_cell} and {cell}. Keep one close for each day."
            )
    return sorted(Point(day, close) for day, (close, _) in seen.items())


def _listed(lines: list[int]) -> str:
    more = f" and {len(lines) - 10} more" if len(lines) > 10 else ""
    return ", ".join(map(str, lines[:10])) + more
