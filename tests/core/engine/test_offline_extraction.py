from datetime import date

import pytest

from core.engine.offline_extraction import find_clues

TUESDAY = date(2027, 3, 2)


@pytest.mark.parametrize(
    ("text", "clue", "value"),
    [
        ("acme charged us twice", "company", "Acme"),
        ("Fit Club has overcharged me", "company", "Fit Club"),
        ("we were wrongly charged", "company", ""),
        ("I was double charged", "company", ""),
        ("refund from Acme by Friday", "company", "Acme"),
        ("order #4471, yes order 4471", "references", ["order 4471"]),
        ("paid €49.90 and 12 usd.", "amounts", ["€49.90", "12 usd"]),
        ("by friday", "due", "2027-03-05"),
        ("by tuesday", "due", "2027-03-09"),
        ("by friday\nno, by tomorrow", "due", "2027-03-03"),
        ("audit shop.example/bikes.", "sites", ["https://shop.example/bikes"]),
        ("audit localhost:3000", "sites", ["http://localhost:3000"]),
        ("https://a.example/b.de ben@c.example bill.pdf node.js e.g. this", "sites", []),
        ("BUY 500 USD of BRK-B", "symbols", ["BRK-B"]),
    ],
)
def test_a_clue_repeats_what_was_written(text, clue, value):
    assert find_clues(text, TUESDAY)[clue] == value


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("buy 10 ACME, stop 5%", {"quantity": 10, "stop_percent": 5, "plain": True}),
        ("short 1,500 shares of ACME, 8% target", {"side": "sell", "target_percent": 8}),
        ("buy $1,000 of WTI on 2020-04-21", {"amount": 1000, "symbol": "WTI", "plain": True}),
        ("buy 10 ACME, no, make it 20", {"quantity": 20, "plain": False}),
        ("buy 10 apple", {"symbol": "", "word": "APPLE", "plain": False}),
        ("buy 1.000 ACME", {"quantity": 0, "plain": False}),
    ],
)
def test_an_order_is_plain_only_if_it_can_mean_one_thing(text, read):
    assert find_clues(text, TUESDAY)["trade"].items() >= read.items()
