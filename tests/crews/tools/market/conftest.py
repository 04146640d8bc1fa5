import pytest

from core.engine.tools.services import approved_data
from crews.tools.market.journal import trade_journal
from crews.tools.market.lookup import price_series_lookup
from crews.tools.market.settings import MarketSettings
from crews.tools.market.ticket import trade_ticket
from tests.fakes.tool_context import FakeContext


class Market:
    """The market tools over a folder of made-up prices. Today is 2 March 2027."""

    def __init__(self, home):
        self.home = home
        self.approved = {"TRADE_SIMULATION": []}
        self.context = FakeContext(services={approved_data: self._approved_data})
        (home / "prices").mkdir()
        self.configure()

    async def _approved_data(self, kind):
        return self.approved[kind]

    def configure(self, env=None, **settings):
        lookup = price_series_lookup(MarketSettings(**settings), self.home, env or {})
        self.context.tools = [lookup, trade_ticket(), trade_journal()]

    def save(self, content, name="ACME.csv"):
        data = content.encode() if isinstance(content, str) else content
        (self.home / "prices" / name).write_bytes(data)

    async def call(self, name, **arguments):
        return await self.context.call_tool(name, arguments)

    async def lookup(self, symbol="ACME", **arguments):
        return await self.call("price_series_lookup", symbol=symbol, **arguments)

    async def closes(self, symbol="ACME", **arguments):
        result = await self.lookup(symbol, **arguments)
        return [(point["date"], point["close"]) for point in result["points"]]


@pytest.fixture
def market(tmp_path):
    return Market(tmp_path)
