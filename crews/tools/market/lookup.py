"""`price_series_lookup`: a symbol's closing prices, from its file or else from the provider."""

import asyncio
import re
import statistics
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

from core.base.codec import Json
from core.base.isolation import OverLimit, isolated
from core.base.paths import expanded
from core.contracts.tools import Tool, ToolContext, ToolFailed
from crews.tools.market.price_file import price_files, read_price_file
from crews.tools.market.series import Point, Series, like_a_price, rounded
from crews.tools.market.settings import MarketSettings
from crews.tools.market.tiingo import fetch_series
from crews.tools.schemas import STRING, arguments_of, array_of, object_of

_POINT = object_of(date=STRING, close={"type": "number"})
# A crew's template gives "" for an argument that is left out.
SYMBOL = {"type": "string", "maxLength": 40, "description": "A ticker symbol, such as ACME."}
DAY = {"type": ["string", "null"], "maxLength": 40}
NUMBER = {"type": ["number", "string", "null"], "maxLength": 40}
SMALLEST, LARGEST = Decimal("0.00000001"), Decimal(10**12)


def price_series_lookup(settings: MarketSettings, home: Path, env: Mapping[str, str]) -> Tool:
    folder = home / expanded(settings.folder)

    async def run(context: ToolContext, arguments: Json) -> Json:
        symbol, last = symbol_in(arguments), int(arguments.get("last") or 0)
        start, end = day_in(arguments, "start"), day_in(arguments, "end")
        if start and end and start > end:
            raise ToolFailed(f"start ({start}) is after end ({end}). Swap them.")
        today = context.now.astimezone(context.timezone).date()

        files = await asyncio.to_thread(price_files, folder)
        if symbol in files:
            written_as = settings.format_of(symbol)
            try:
                series = await isolated(read_price_file, files[symbol], written_as, today)
            except OverLimit as error:
                raise ToolFailed(f"{files[symbol].name} {error}. Keep one row a day.") from error
        elif key := env.get("TIINGO_API_KEY", "").strip():
            end = end or max(today, start or today)
            start = start or end - timedelta(days=max(365, 2 * last))
            series = await fetch_series(context, settings.tiingo_url, key, symbol, start, end)
        else:
            known = f" There are files for {', '.join(sorted(files)[:20])}." if files else ""
            raise ToolFailed(
                f"There are no prices for {symbol}. Put {symbol}.csv in {folder.name}/, "
                f"or set TIINGO_API_KEY in .env.{known}"
            )
        return await asyncio.to_thread(_result, symbol, series, start, end, last)

    return Tool(
        name="price_series_lookup",
        description="A symbol's daily closing prices, oldest first, with a computed summary.",
        arguments=arguments_of(
            symbol=SYMBOL,
            start={**DAY, "description": "The first day, as YYYY-MM-DD."},
            end={**DAY, "description": "The last day, as YYYY-MM-DD."},
            last={
                "type": ["integer", "null"],
                "minimum": 1,
                "maximum": 10_000,
                "description": "Give only this many of the newest closes.",
            },
            optional=["start", "end", "last"],
        ),
        result=object_of(
            symbol=STRING,
            source=STRING,
            currency=STRING,
            notes=array_of(STRING),
            summary={"type": "object"},
            points={"type": "array", "items": _POINT, "minItems": 1},
        ),
        run=run,
        repeatable=True,
    )


def _result(symbol: str, series: Series, start: date | None, end: date | None, last: int) -> Json:
    points = [p for p in series.points if (start or date.min) <= p.day <= (end or date.max)][-last:]
    if not points:
        asked = " ".join(f"{word} {day}" for word, day in (("from", start), ("up to", end)) if day)
        has = series.points and f"It covers {series.points[0].day} to {series.points[-1].day}."
        raise ToolFailed(
            f"{series.source} has no price for {symbol} {asked}. {has or 'Try other dates.'}"
        )
    # The summary comes before the points, because a model sees only the start of a long result.
    return {
        "symbol": symbol,
        "source": series.source,
        "currency": series.currency,
        "notes": list(series.notes),
        "summary": _summary(points),
        "points": [_as_json(point) for point in points],
    }


def _summary(points: list[Point]) -> Json:
    first, last = points[0], points[-1]
    change = last.close - first.close
    return {
        "count": len(points),
        "first": _as_json(first),
        "last": _as_json(last),
        "min": _as_json(min(points, key=lambda point: point.close)),
        "max": _as_json(max(points, key=lambda point: point.close)),
        "mean": float(like_a_price(statistics.mean(point.close for point in points))),
        "change": float(change),
        "change_percent": float(rounded(change / first.close * 100)) if first.close > 0 else None,
    }


def _as_json(point: Point) -> Json:
    return {"date": point.day.isoformat(), "close": float(point.close)}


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
