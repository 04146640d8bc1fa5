import random
from decimal import Decimal

import pytest

from core.contracts.tools import ToolFailed
from crews.tools.market.journal import Position

PRICES = """Date,Close
2027-02-22,100
2027-02-23,110
2027-02-24,99
2027-02-25,108.9
2027-02-26,98.01
2027-03-09,500
"""


@pytest.fixture(autouse=True)
def prices(market):
    market.save(PRICES)


async def ticket(market, side="buy", symbol="ACME", **arguments):
    return await market.call("trade_ticket", symbol=symbol, side=side, **arguments)


async def approve(market, side, quantity, date, symbol="ACME"):
    stored = (await ticket(market, side, symbol, quantity=quantity, date=date))["ticket"]
    approved = market.approved["TRADE_SIMULATION"]
    approved.append({"mission": f"m{len(approved)}", "at": "2027-03-01T09:00:00Z", "data": stored})


async def test_a_ticket_shows_every_figure_from_the_latest_close_that_is_not_in_the_future(market):
    result = await ticket(market, quantity=30, stop_percent=5, target_percent="12.5")

    # Four changes of ±10% in four days: 11.547% times the root of 365.
    assert result["text"].split("\n") == [
        "Buy 30 ACME at $98.01 (simulated)",
        "",
        "Price: the close of 2027-02-26, 4 days old (ACME.csv)",
        "Value: $2,940.30",
        "Stop: $93.1095 (5% away)",
        "Target: $110.2613 (12.5% away)",
        "At risk: $147.02",
        "Gain at target: $367.54",
        "Volatility: 220.61% a year, over the last 5 closes",
        "Deepest fall: 10.90% over the last 5 closes",
        "",
        "No order is placed and no money moves.",
    ]
    assert result["ticket"]["notional"] == result["notional"] == "2940.30"


async def test_a_sale_has_its_stop_above_the_price(market):
    result = await ticket(
        market, "sell", quantity=2, stop_percent=5, target_percent=10, date="2027-02-22"
    )
    assert (result["stop"], result["target"]) == ("105.00", "90.00")
    assert (result["money_at_risk"], result["volatility_percent"]) == ("10.00", None)


async def test_without_a_stop_a_purchase_risks_its_value_and_a_short_sale_has_no_limit(market):
    assert (await ticket(market, quantity=1, stop_percent=""))["money_at_risk"] == "98.01"
    assert "At risk: no limit" in (await ticket(market, "sell", quantity=1))["text"]


async def test_an_amount_buys_no_more_than_it_pays_for(market):
    result = await ticket(market, amount=1000, quantity=None)
    assert (result["quantity"], result["notional"]) == ("10.20304", "1000.00")


async def test_a_tiny_and_stale_price_keeps_its_digits_and_is_called_stale(market):
    market.save("Date,Close\n2027-01-04,0.00000012\n")
    result = await ticket(market, quantity=10**12, stop_percent=10)
    assert (result["price"], result["stop"]) == ("0.00000012", "0.000000108")
    assert "57 days old" in result["text"]
    assert "The price is stale" in result["text"]


async def test_a_negative_close_is_no_price_to_trade_at_or_to_measure_risk_with(market):
    market.save(PRICES.replace(",99\n", ",-36.5\n"))
    with pytest.raises(ToolFailed, match=r"closed at -36\.50 on 2027-02-24"):
        await ticket(market, quantity=1, date="2027-02-24")
    assert "Volatility: unknown" in (await ticket(market, quantity=1))["text"]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({}, "no size"),
        ({"quantity": 1, "amount": 100}, "not both"),
        *(({"quantity": q}, "above zero") for q in (0, -5, "NaN", "Infinity", "1,000", 1e300)),
        ({"amount": 0.00001}, "too little"),
        ({"quantity": 1, "stop_percent": 100}, "Stay below 100"),
        ({"quantity": 1, "side": "sell", "target_percent": 150}, "Stay below 100"),
        ({"quantity": 1, "stop_percent": 0.000001}, "does not move the price"),
        ({"quantity": 1, "date": "2027-03-09"}, "in the future"),
        ({"quantity": 1, "date": "2020-01-01"}, "has no price"),
        ({"quantity": 1, "symbol": "ZED"}, "no prices for ZED"),
    ],
)
async def test_a_trade_that_makes_no_sense_is_refused(market, arguments, reason):
    with pytest.raises(ToolFailed, match=reason):
        await ticket(market, **arguments)


async def test_the_journal_follows_a_position_from_long_to_short(market):
    await approve(market, "buy", 10, "2027-02-22")
    await approve(market, "buy", 30, "2027-02-23")
    await approve(market, "sell", 10, "2027-02-24")
    await approve(market, "sell", 50, "2027-02-25")

    journal = await market.call("trade_journal")

    assert [trade["realised"] for trade in journal["trades"]] == ["0.00", "0.00", "-85.00", "42.00"]
    assert journal["totals"] == [{"currency": "USD", "realised": "-43.00", "unrealised": "217.80"}]
    assert journal["markdown"].startswith("**Realised profit: -$43.00. Unrealised: $217.80.**")
    assert "| ACME | 20 short | $108.90 | $98.01 | 2027-02-26 | $217.80 |" in journal["markdown"]


async def test_a_closed_position_needs_no_price_and_an_open_one_is_never_guessed(market):
    market.save(PRICES, "ZED.csv")
    await approve(market, "sell", 1, "2027-02-23")
    await approve(market, "buy", 1, "2027-02-24")
    await approve(market, "buy", 1, "2027-02-24", "ZED")
    for file in (market.home / "prices").iterdir():
        file.unlink()

    journal = await market.call("trade_journal")

    assert journal["totals"] == [{"currency": "USD", "realised": "11.00", "unrealised": None}]
    (note,) = journal["notes"]
    assert note.startswith("ZED could not be valued")


async def test_currencies_are_never_mixed(market):
    market.save(PRICES.replace("Close", "Close (EUR)"), "ZED.csv")
    with pytest.raises(ToolFailed, match="prices are in EUR"):
        await ticket(market, symbol="ZED", amount=100)
    await approve(market, "buy", 1, "2027-02-22")
    await approve(market, "buy", 2, "2027-02-22", "ZED")

    totals = (await market.call("trade_journal"))["totals"]

    assert [(t["currency"], t["unrealised"]) for t in totals] == [
        ("EUR", "-3.98"),
        ("USD", "-1.99"),
    ]


async def test_an_approval_without_a_ticket_is_named_and_left_out(market):
    market.approved["TRADE_SIMULATION"] = [{"mission": "m1", "at": "", "data": None}]
    markdown = (await market.call("trade_journal"))["markdown"]
    assert markdown.startswith("No simulated trade has been approved yet.")
    assert "Mission m1 is left out" in markdown


def test_realised_and_unrealised_profit_always_add_up_to_cash_plus_holdings():
    chance = random.Random(7)
    position, cash = Position(), Decimal(0)
    for _ in range(2000):
        quantity = Decimal(chance.choice([-5, -3, -1, 1, 3, 5])) / 2
        price = Decimal(chance.randint(1, 99999)) / 100
        position.trade(quantity, price)
        cash -= quantity * price
        profit = position.realised + position.unrealised(price)
        assert abs(profit - cash - position.quantity * price) < Decimal("1e-15")
