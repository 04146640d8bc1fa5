"""Spending stops at a cap, and goes on when an admin or the calendar allows."""

from decimal import Decimal

from core.models.budgets import grant_more
from core.people.tokens import create_token, token_holder
from core.programs.asking import Task, run_crew
from tests.fakes.model import Held
from tests.fakes.server import until
from tests.fakes.team import at_terminal, draft, events, statuses

TWO_STEPS = """
name: two_steps
description: Thinks, then writes.
steps:
  - {name: thinker, prompt: Think.}
  - {name: teller, prompt: Write.}
deliverable: {kind: REPORT, body: "{{ teller.text }}"}
"""
ASK = "run reply_desk Dana wants to return her bike"


def costly(office, **budgets):
    """One call costs more than any budget here that is given as 0.01."""
    office.setup.config["prices"] = {"fake-model": {"input": 1000, "output": 1000}}
    office.setup.config["budgets"] = budgets


async def test_a_mission_pauses_at_its_cap_and_only_an_admin_lets_it_go_on(office, model):
    costly(office, mission=0.01)
    office.setup.add_crew(TWO_STEPS)
    model.always("thinker", {"text": "Hm."})
    model.always("teller", {"text": "Done."})
    await office.start()
    await office.say("ben", "run two_steps go")
    paused = office.last("budget of $0.01 is used up", address="slack:C1")
    assert (statuses(office), len(model.calls)) == (["WAITING_APPROVAL"], 1)
    assert "Only an admin" in (await office.tap("cho", paused, "Grant more")).text

    await office.start()
    await office.tap("ana", office.last(button="Grant more", address="slack:@ANA"), "Grant more")
    assert "Granted by Ana" in office.again(paused).text
    assert (statuses(office), len(model.calls)) == (["COMPLETED"], 2)
    assert "Nothing waits" in (await office.tap("ana", paused, "Grant more")).text


async def test_missions_that_start_together_do_not_each_spend_the_last_of_a_budget(office, model):
    costly(office, day=0.01)
    first = Held({"subject": "One", "body": "The only call."})
    model.script("writer", first)
    await office.start()
    for _ in range(6):
        await office.say("ben", ASK, settle=False)
    await until(lambda: model.calls and statuses(office) == ["RUNNING"] * 6)
    first.release()
    await office.settle()
    assert (len(model.calls), len(office.rows("budget_holds"))) == (1, 5)
    assert len(office.shown("Paused", address="slack:@ANA")) == 1

    await office.tap("ana", office.last(button="Grant more"), "Grant more")
    assert (len(model.calls), len(office.rows("budget_holds"))) == (2, 4)
    assert "budget.granted" in events(office)


async def test_a_new_day_or_month_lets_held_requests_go_on(office, model):
    costly(office, day=0.01, month=0.01)
    model.always("triage", {"intent": "answer", "requests": [], "reply": "At nine."})
    await office.start()
    await draft(office)
    await office.say("ben", "when do we open?")
    paused = office.last("this month's budget", address="slack:C1")
    await office.wait("29d")
    assert len(model.calls) == 1
    await office.wait("10h")
    assert office.last("At nine.") and "A new budget has begun" in office.again(paused).text


async def test_a_model_with_no_price_is_held_to_tokens(office, model):
    office.setup.config["budgets"] = {"day_tokens": 10}
    await office.start()
    await draft(office)
    await office.say("ben", ASK)
    assert office.last("today's budget of 10 tokens") and len(model.calls) == 1
    await office.say("ana", "usage")
    assert "of 10 tokens with no known price" in office.last("Usage").text


async def test_granting_tokens_grants_no_dollars(office):
    office.setup.config["budgets"] = {"day_tokens": 10}
    await office.start()
    await draft(office)
    await office.desk.db.write(lambda tx: tx.spend.update("2027-03-02", cost=Decimal(19)))
    await office.say("ben", ASK)
    await office.tap("ana", office.last(button="Grant more"), "Grant more")
    assert len(office.rows("approvals")) == 2
    assert office.rows("spend", id="2027-03-02")[0].granted_cost == 0


async def test_an_admin_with_no_chat_account_can_grant_even_a_budget_of_nothing(office, model):
    costly(office, mission=0)
    del office.setup.config["people"]["ana"]["slack"]
    await office.start()
    await office.say("ben", ASK)
    [hold] = office.rows("budget_holds")
    assert f"countersign budget grant {hold.log}" in office.last("Paused:", address="slack:C1").text
    assert model.calls == []
    await at_terminal(office, "ana", grant_more, hold.id)
    assert office.last(button="Approve")


async def test_usage_shows_spend_by_crew_person_and_model_and_a_member_only_their_own(office):
    costly(office)
    await office.start()
    await draft(office, "ben")
    await draft(office, "cho")
    await office.say("ana", "usage")
    await office.say("ben", "usage")
    team, own = office.last(private_to="ANA").text, office.last(private_to="BEN").text
    assert all(f"\n{name}: $" in team for name in ("reply_desk", "Ben", "Cho", "fake-model"))
    assert "Ben: $" in own and "Cho" not in own


async def test_an_admin_hears_directly_when_their_own_token_reaches_a_budget(office):
    costly(office, mission=0)
    await office.start()
    secret = await at_terminal(office, "ana", create_token, "deploy")

    def ask(desk, tx):
        run_crew(desk, tx, token_holder(desk, tx, secret), "reply_desk", Task(text="Answer Dana"))

    await office.desk.write(ask)
    await office.settle()

    assert office.last(button="Grant more", address="slack:@ANA")
