import pytest
from aiohttp import web

from core.contracts.tools import ToolFailed
from tests.fakes.market import FakeTiingo

PRICES = "Date,Close\n2027-02-22,9\n2027-02-23,10.1\n2027-02-24,8\n2027-02-25,12.2\n2027-02-26,11\n"


@pytest.fixture
async def tiingo(market):
    closes = {"2025-01-02": 3, "2027-02-25": 20.1, "2027-02-26": 21}
    async with FakeTiingo({"ACME": closes, "BRK-B": closes}) as server:
        market.configure({"TIINGO_API_KEY": server.key}, tiingo_url=server.url)
        yield server


async def test_the_summary_covers_the_days_asked_for_and_precedes_the_points(market):
    market.save(PRICES, "acme.CSV")
    result = await market.lookup("$Acme", start="2027-02-23", end="2027-02-25")

    assert result["source"] == "acme.CSV"
    assert list(result)[-2:] == ["summary", "points"]
    assert result["summary"] == {
        "count": 3,
        "first": {"date": "2027-02-23", "close": 10.1},
        "last": {"date": "2027-02-25", "close": 12.2},
        "min": {"date": "2027-02-24", "close": 8},
        "max": {"date": "2027-02-25", "close": 12.2},
        "mean": 10.1,
        "change": 2.1,
        "change_percent": 20.79,
    }


async def test_last_gives_the_newest_closes_and_a_blank_date_means_none(market):
    market.save(PRICES)
    assert await market.closes(start="", end="2027-02-25", last=1) == [("2027-02-25", 12.2)]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"symbol": "ZED"}, "Put ZED.csv in prices/, or set TIINGO_API_KEY.*files for ACME"),
        ({"symbol": "../ACME"}, "not a symbol"),
        ({"start": "2027-03-01"}, "no price for ACME from 2027-03-01. It covers 2027-02-22 to"),
        ({"start": "01/02/2027"}, "Write it as YYYY-MM-DD"),
        ({"start": "2027-02-25", "end": "2027-02-23"}, "is after end"),
    ],
)
async def test_no_price_is_ever_invented(market, arguments, reason):
    market.save(PRICES)
    with pytest.raises(ToolFailed, match=reason):
        await market.lookup(**arguments)


async def test_a_symbol_without_a_file_gets_a_year_from_tiingo_on_the_record(market, tiingo):
    assert await market.closes("BRK.B") == [("2027-02-25", 20.1), ("2027-02-26", 21)]
    (call,) = market.context.provider_calls
    assert call.request == {"ticker": "BRK-B", "startDate": "2026-03-02", "endDate": "2027-03-02"}


async def test_a_split_is_pointed_out(market, tiingo):
    tiingo.splits["2027-02-26"] = 4.0
    assert "split on 2027-02-26" in (await market.lookup())["notes"][0]


async def test_a_broken_file_is_not_papered_over_by_the_provider(market, tiingo):
    market.save("Date,Close\n01/02/2027,5\n")
    with pytest.raises(ToolFailed, match="ambiguous"):
        await market.lookup()
    assert tiingo.requests == []


async def test_an_unknown_symbol_a_wrong_key_and_an_outage_each_name_their_remedy(market, tiingo):
    with pytest.raises(ToolFailed, match="Tiingo does not know ZED"):
        await market.lookup("ZED")
    market.configure({"TIINGO_API_KEY": "wrong"}, tiingo_url=tiingo.url)
    with pytest.raises(ToolFailed, match="Check TIINGO_API_KEY"):
        await market.lookup()
    await tiingo.stop()
    with pytest.raises(ToolFailed, match="Tiingo did not answer"):
        await market.lookup()


@pytest.mark.parametrize(
    ("status", "body", "reason"),
    [
        (429, '{"detail": "Over the hourly allocation"}', "429: Over the hourly allocation"),
        (200, f'{{"detail": "No plan for {FakeTiingo.key}"}}', r"No plan for \[key\]"),
        (502, "<html>", r"no prices \(502\)"),
        (200, "[]", "Tiingo has no price for ACME"),
        (200, '[{"date": "2027-02-26", "close": NaN}]', "not a list of dates and prices"),
    ],
)
async def test_an_answer_without_prices_is_a_failure(market, tiingo, status, body, reason):
    tiingo.override = web.Response(status=status, text=body)
    with pytest.raises(ToolFailed, match=reason):
        await market.lookup()
