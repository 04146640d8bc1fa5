"""Tiingo's end-of-day endpoint, with made-up prices."""

from datetime import date

from aiohttp import web

from tests.fakes.server import FakeServer


class FakeTiingo(FakeServer):
    key = "made-up-tiingo-key"

    def __init__(self, closes):
        """`closes` maps a ticker to its closes by ISO date."""
        self.closes = closes
        self.splits = {}
        self.override = None
        self.requests = []

    def routes(self, router):
        router.add_get("/tiingo/daily/{ticker}/prices", self._prices)

    async def _prices(self, request):
        self.requests.append(request)
        if "Authorization" not in request.headers:
            return _refusal(403, "Please supply a token")
        if request.headers["Authorization"] != f"Token {self.key}":
            return _refusal(403, "Invalid token.")
        if self.override is not None:
            return self.override
        ticker = request.match_info["ticker"].upper()
        if ticker not in self.closes:
            return _refusal(404, f"Error: Ticker '{ticker}' not found")
        closes = self.closes[ticker]
        # Without a start date, Tiingo gives only the latest price.
        start = request.query.get("startDate", max(closes))
        end = request.query.get("endDate", max(closes))
        try:
            start, end = (date.fromisoformat(day).isoformat() for day in (start, end))
        except ValueError:
            return _refusal(400, "Error: the dates must be in YYYY-MM-DD format.")
        return web.json_response(
            [self._day(day, close) for day, close in sorted(closes.items()) if start <= day <= end]
        )

    def _day(self, day, close):
        return {
            "date": f"{day}T00:00:00.000Z",
            "close": close,
            "open": close - 1,
            "adjClose": close / 2,
            "volume": 1000,
            "divCash": 0.0,
            "splitFactor": self.splits.get(day, 1.0),
        }


def _refusal(status, detail):
    return web.json_response({"detail": detail}, status=status)
