import re
from decimal import Decimal

import pytest

from core.base.wording import dollars
from tests.fakes.command import run
from tests.fakes.history import approved

PRICES = {"fake-model": {"input": 100, "output": 100}}


@pytest.mark.parametrize(
    ("amount", "words"),
    [("0", "cost unknown"), ("0.00001", "more than $0"), ("1.239", "at least $1.23")],
)
def test_the_known_part_of_a_cost_is_never_rounded_up(amount, words):
    assert dollars(Decimal(amount), unpriced=1) == words


async def test_a_missions_cost_is_the_sum_of_its_timeline(browse, harness, model):
    harness.setup.config["prices"] = {"fake-model": {"input": 1, "output": 1}}
    wanted = {"crew": "reply_desk", "objective": "Answer Dana", "priority": "normal"}
    model.script("triage", {"intent": "work", "requests": [wanted], "reply": ""})
    ana = await browse("ana")
    await harness.say("ben", "Dana wants a refund, please answer her")

    (mission,) = harness.rows("missions")
    page, calls = await ana.read(f"/missions/{mission.id}"), harness.rows("model_calls")
    assert re.findall(r" ms · (\S+)", page) == [dollars(call.cost) for call in calls]
    assert f"Cost {dollars(sum(call.cost for call in calls))} Of that, triage" in page
    assert f"Of that, the mission {dollars(mission.cost)}" in page
    receipt = await ana.read(f"/r/{mission.receipt_token}")
    assert f"Cost {dollars(sum(call.cost for call in calls))} Tokens" in receipt


async def test_one_unpriced_mission_does_not_hide_what_the_others_cost(browse, harness):
    harness.setup.config["prices"] = PRICES
    await harness.start()
    (priced,) = harness.rows("missions", id=await approved(harness))
    del harness.setup.config["prices"]
    ana = await browse("ana")
    await approved(harness)

    least = dollars(priced.cost, unpriced=1)
    assert least.startswith("at least $")
    assert f"Cost {least}" in await ana.read("/")
    assert (await ana.read("/trust")).count(least) >= 3
    assert "cost unknown" in (await run(harness.setup, "missions", "list")).out
