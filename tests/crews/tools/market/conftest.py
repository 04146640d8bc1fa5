import pytest

from crews.tools.market import market_tools
from crews.tools.market.settings import MarketSettings
from tests.fakes.tool_context import FakeContext


class AppContext:
    """The market tools over a folder of made-up prices. Today is 2 March 2027."""

    def __init__(self, home):
        self.home = home
        self.context = FakeContext()
        (home / "prices").mkdir()
        self.configure()

    def configure(self, env=None, **settings):
        self.context.tools = market_tools(MarketSettings(**settings), self.home, env or {})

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
def ctx(tmp_path):
    return AppContext(tmp_path)
