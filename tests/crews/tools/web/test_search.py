import pytest

from core.contracts.tools import ToolFailed
from crews.tools.web.search import web_search
from tests.fakes.search import FakeSearxng, FakeTavily
from tests.fakes.tool_context import FakeContext

HITS = [
    {"title": f"Bell {n}", "url": f"https://shop.example/{n}", "content": "Brass"} for n in range(9)
]


@pytest.mark.parametrize("provider", [FakeTavily, FakeSearxng])
async def test_both_providers_give_the_same_results(provider):
    context = FakeContext()
    async with provider(HITS) as server:
        result = await context.run(
            web_search(server.env), query="bells & größe=2", max_results=2, time_range="week"
        )
    assert result["results"] == [
        {"title": f"Bell {n}", "url": HITS[n]["url"], "snippet": "Brass", "published": ""}
        for n in range(2)
    ]
    assert {"bells & größe=2", "week"} <= set(server.searches[0].values())
    (call,) = context.provider_calls
    assert FakeTavily.key not in str(call.request)


async def test_tavilys_refusals_name_the_remedy():
    async with FakeTavily() as tavily:
        with pytest.raises(ToolFailed, match=r"401.*TAVILY_API_KEY"):
            await FakeContext().run(web_search(tavily.env | {"TAVILY_API_KEY": "old"}), query="a")
        tavily.credits = 0
        with pytest.raises(ToolFailed, match=r"432.*Raise the plan's limit"):
            await FakeContext().run(web_search(tavily.env), query="bells")


async def test_a_searxng_without_json_is_told_how_to_turn_it_on():
    async with FakeSearxng() as searxng:
        searxng.formats = ["html"]
        with pytest.raises(ToolFailed, match=r"search\.formats"):
            await FakeContext().run(web_search(searxng.env), query="bells")


async def test_engines_that_failed_are_not_mistaken_for_no_results():
    async with FakeSearxng() as searxng:
        assert (await FakeContext().run(web_search(searxng.env), query="bells"))["results"] == []
        searxng.unresponsive_engines = [["brave", "timeout"]]
        with pytest.raises(ToolFailed, match="brave: timeout"):
            await FakeContext().run(web_search(searxng.env), query="bells")


def test_without_a_provider_the_tool_is_unavailable():
    assert "TAVILY_API_KEY or SEARXNG_URL" in web_search({}).unavailable
