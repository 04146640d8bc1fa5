"""Tiingo's end-of-day prices: https://www.tiingo.com/documentation/end-of-day"""

import json
from dataclasses import replace
from datetime import date
from decimal import Decimal
from functools import partial
from urllib.parse import quote

from core.base.codec import Json
from core.base.isolation import OverLimit, isolated
from core.contracts.tools import ProviderReply, ToolContext, ToolFailed
from crews.tools.market.series import Point, Series
from crews.tools.web.fetch import MAX_BYTES, REQUEST_ERRORS, request_provider


async def fetch_series(
    context: ToolContext, server: str, key: str, symbol: str, start: date, end: date
) -> Series:
    if not (key.isascii() and key.isprintable()):
        raise ToolFailed("TIINGO_API_KEY has a character that no key has. Copy it again.")
    # Tiingo writes a share class with a dash: BRK-B.
    ticker = symbol.replace(".", "-")
    request = {"ticker": ticker, "startDate": start.isoformat(), "endDate": end.isoformat()}
    reply = await context.ask_provider("tiingo", request, partial(_send, server, key))
    try:
        return await isolated(_series, symbol, reply)
    except OverLimit as error:
        raise ToolFailed(f"Tiingo's answer {error}. Ask for fewer days.") from error


async def _send(server: str, key: str, request: Json) -> ProviderReply:
    url = f"{server.rstrip('/')}/tiingo/daily/{quote(request['ticker'], safe='')}/prices"
    params = {"startDate": request["startDate"], "endDate": request["endDate"]}
    headers = {"Authorization": f"Token {key}", "Accept": "application/json"}
    too_large = f"Tiingo sent more than {MAX_BYTES >> 20} MB. Ask for fewer days."
    try:
        reply = await request_provider("GET", url, headers, too_large=too_large, params=params)
    except REQUEST_ERRORS as error:
        raise ToolFailed(
            f"Tiingo did not answer ({type(error).__name__}). "
            "Try again later, or check market_data.tiingo_url."
        ) from error
    return replace(reply, body=reply.body.replace(key.encode(), b"[key]"))


def _series(symbol: str, reply: ProviderReply) -> Series:
    try:
        days = json.loads(reply.body, parse_float=Decimal, parse_int=Decimal)
    except ValueError:
        days = None
    if reply.status != 200 or not isinstance(days, list):
        raise ToolFailed(_refusal(symbol, reply.status, days))
    try:
        closes = {date.fromisoformat(day["date"][:10]): day["close"] for day in days}
        splits = [day["date"][:10] for day in days if day.get("splitFactor") not in (None, 1)]
        points = [Point(day, close) for day, close in closes.items() if close is not None]
        if not all(isinstance(close, Decimal) and close.adjusted() < 15 for _, close in points):
            raise ValueError
    except (KeyError, TypeError, ValueError) as error:
        raise ToolFailed(
            "Tiingo's answer is not a list of dates and prices. Check market_data.tiingo_url."
        ) from error
    notes = [f"The shares were split on {day}. Earlier closes are not adjusted." for day in splits]
    return Series(source="Tiingo", points=sorted(points), notes=tuple(notes))


def _refusal(symbol: str, status: int, answer: object) -> str:
    if status == 404:
        return f"Tiingo does not know {symbol}. Check the symbol, or add {symbol}.csv."
    if status in (401, 403):
        return f"Tiingo refused the key ({status}). Check TIINGO_API_KEY in .env."
    detail = answer.get("detail") if isinstance(answer, dict) else None
    reason = f"{status}: {str(detail)[:200]}" if detail else status
    return f"Tiingo gave no prices ({reason}). Try again later, or add {symbol}.csv."
