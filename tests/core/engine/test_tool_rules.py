"""`tools.rules` allow, deny or ask for more, by a call's arguments and on every route."""

import json
from datetime import date
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel

from core.approvals.arguments import with_defaults
from core.approvals.deciding import cast_vote
from core.approvals.tool_rules import matching
from core.base.conditions import holds
from core.base.errors import BadSetting
from core.contracts.addresses import Address, Thread
from core.contracts.tool_rules import ToolRule, ToolRules
from core.evals.replay import replay_mission
from core.missions.start import create_mission, start_mission
from core.people.outsiders import service_identity
from core.receipts.issuing import receipt_url
from core.records.content import Brief
from core.runtime.shared_config import publish_config, with_shared_config
from crews.tools.plugins import PluginApi
from gateway.config import read_config
from gateway.web.app import build_app
from storage.statuses import Choice
from tests.core.engine.test_gate import (
    UNNAMED,
    by_python,
    by_the_assistant,
    take,
)
from tests.fakes.browser import Visitor
from tests.fakes.history import actor
from tests.fakes.model import Calls
from tests.fakes.server import until
from tests.fakes.site import FakeSite
from tests.fakes.team import at_terminal, edit, examples, newest, predicate
from tests.fakes.till import DONE, HUGE, LARGE, SMALL, add_finance, ask, install, refund

CLERK = """
name: refunds
description: Refunds an order.
steps: [{name: pay, tool: issue_refund, with: {order: 7, amount: %s}}]
deliverable: {kind: REPORT, body: Paid.}
"""


@pytest.fixture
def till(harness):
    add_finance(harness)
    return install(harness.setup, SMALL, LARGE, HUGE)


def rules(harness):
    return harness.setup.config["tools"]["rules"]


def rulings(harness):
    return [call.get("ruling") for call in predicate(harness)["tools"]]


def decided_by(outcome, *numbers):
    return {"outcome": outcome, "rules": [f"tools.rules.{number}" for number in numbers]}


async def test_a_refund_runs_or_needs_one_or_two_or_is_denied_by_its_amount(harness, model, till):
    await harness.start()
    assert await ask(harness, model, refund(20)) is None
    assert (till(), rulings(harness)) == ([20], [decided_by("allow", 1)])

    card = await ask(harness, model, refund(200))
    assert "needs 1 approver" in card.text and "Why this" not in card.text
    await harness.tap("cho", card, "Approve")
    assert (till(), rulings(harness)) == ([20, 200], [None])

    card = await ask(harness, model, refund(2000))
    assert (
        "The rule tools.rules.2 applies, because amount > 500. "
        "It asks for 2 people with the finance role."
    ) in card.text
    assert "Only someone with" in (await harness.tap("cho", card, "Approve")).text
    await harness.tap("fay", card, "Approve")
    assert till() == [20, 200]
    await harness.tap("gus", card, "Approve")
    assert (till(), rulings(harness)) == ([20, 200, 2000], [decided_by("policy", 2)])

    assert await ask(harness, model, refund(9000)) is None
    assert (till(), rulings(harness)) == ([20, 200, 2000], [decided_by("deny", 3)])
    assert "does not allow this call" in model.calls[-1].text
    link = receipt_url(harness.ctx, harness.rows("missions", id=predicate(harness)["mission"])[0])
    page = await Visitor(harness, build_app(harness.gateway)).read(link)
    assert "Denied by tools.rules.3" in page and "5000" not in page


@pytest.mark.parametrize("route", [*UNNAMED, by_python])
@pytest.mark.parametrize(("amount", "ran", "cards"), [(20, [20], 0), (2000, [], 1), (9000, [], 0)])
async def test_the_rules_hold_on_every_route(harness, model, till, route, amount, ran, cards):
    await take(route, harness, model, refund(amount))
    assert till() == ran
    assert [one.policy["quorum"] for one in harness.rows("approvals")] == [2] * cards
    assert len(harness.rows("tool_calls", tool="issue_refund")) == 1 - cards


async def test_a_denied_step_ends_its_mission_and_says_why(harness, till):
    harness.setup.add_crew(CLERK % 9000)
    await harness.start()
    await harness.say("ben", "run refunds it")
    assert "because amount > 5000" in harness.last("I cannot go on").text
    assert predicate(harness)["status"] == "REJECTED"


@pytest.mark.parametrize("given", [{}, {"amount": "600"}, {"amount": 6e2}, {"amount": "6e2"}])
async def test_a_rule_sees_what_the_tool_will_get(harness, model, till, given):
    await harness.start()
    card = await ask(harness, model, ("issue_refund", {"order": 7} | given))
    assert "because amount > 500" in card.text and "needs 2 from" in card.text


@pytest.mark.parametrize("amount", [True, "NaN", "twenty", None])
async def test_what_the_tool_would_not_take_meets_no_rule(harness, model, till, amount):
    await harness.start()
    assert await ask(harness, model, refund(amount)) is None
    assert "do not fit" in model.calls[-1].text
    assert (till(), harness.rows("daily_uses")) == ([], [])


async def test_an_edit_meets_the_rules_again(harness, model, till):
    await harness.start()
    card = await ask(harness, model, refund(200))
    refused = await edit(harness, "cho", card, **{"field.amount": "9000"})
    assert "does not allow that call" in refused.text

    await edit(harness, "cho", card, **{"field.amount": "2000"})
    card = newest(harness, card)
    assert "needs 2 from approver + finance" in card.text and "amount > 500" in card.text
    for person in ("cho", "fay"):
        await harness.tap(person, card, "Approve")
    assert till() == []
    await harness.tap("gus", card, "Approve")
    assert till() == [2000]


async def test_no_edit_loosens_a_card(harness, model, till):
    await harness.start()
    card = await ask(harness, model, refund(2000))
    await edit(harness, "fay", card, **{"field.amount": "20"})
    said = newest(harness, card).text
    assert "needs 2 from" in said and "no edit lowers" in said and "amount > 500" not in said


def test_a_plugins_conversions_and_a_schemas_defaults_reach_inside_the_arguments():
    class Line(BaseModel):
        price: Decimal = Decimal("9.5")

    async def order(
        lines: list[Line], to: Annotated[str, AfterValidator(str.lower)], on: dict[date, int]
    ):
        """Order parts."""

    api = PluginApi({}, ())
    api.tool(order)
    tool, given = api._tools["order"], {"lines": [{}, {"price": "6e2"}], "to": "DANA"}
    assert tool.received(given | {"on": {"2027-03-02": 2.0}}) == {
        "lines": [{"price": 9.5}, {"price": 600}],
        "to": "dana",
        "on": {"2027-03-02": 2},
    }
    assert with_defaults(given, tool.arguments)["lines"] == [{"price": "9.5"}, {"price": "6e2"}]


async def test_an_edit_that_only_the_tool_can_read_gets_a_second_card(harness, model, till):
    rules(harness)[1] = LARGE | {"then": {"role": "finance", "self_approval": False}}
    await harness.start()
    card = await ask(harness, model, refund("200"))
    await edit(harness, "fay", card, **{"field.amount": "2000"})
    await harness.tap("fay", newest(harness, card), "Approve")

    second = newest(harness, card)
    assert till() == [] and "ask for more people" in second.text
    assert "edited it" in (await harness.tap("fay", second, "Approve")).text
    await harness.tap("gus", second, "Approve")
    assert till() == [2000]


async def test_a_denial_that_is_added_while_the_card_waits_holds(harness, model, till):
    await harness.start()
    card = await ask(harness, model, refund(200))
    rules(harness).append({"tool": "issue_refund", "then": "deny"})
    await harness.start()
    await harness.tap("ana", card, "Approve")
    assert (till(), rulings(harness)) == ([], [decided_by("deny", 4)])


async def test_a_rejection_names_the_rule_that_asked(harness, model, till):
    await harness.start()
    await harness.tap("fay", await ask(harness, model, refund(2000)), "Reject")
    assert (till(), rulings(harness)) == ([], [decided_by("policy", 2)])


@pytest.mark.parametrize("route", [by_the_assistant, by_python])
async def test_a_policy_gates_a_tool_that_needs_no_approval(harness, model, till, route):
    rules(harness).append({"tool": "look_up", "when": "{{ order == 13 }}", "then": {"quorum": 1}})
    await take(route, harness, model, ("look_up", {"order": 13}))
    assert till() == []
    await at_terminal(harness, "cho", cast_vote, harness.rows("revisions")[0].id, Choice.APPROVE)
    assert await ask(harness, model, ("look_up", {"order": 7})) is None
    assert till() == ["order 13", "order 7"]


@pytest.mark.parametrize("by", ["tools.gated", "channel", "another crew"])
async def test_allow_lifts_only_the_tools_own_need(harness, model, till, by):
    stricter = {"TOOL_CALL": {"quorum": 2}}
    if by == "tools.gated":
        harness.setup.config["tools"]["gated"] = ["issue_*"]
    elif by == "channel":
        harness.setup.config["channels"] = {"slack:C1": {"approvals": stricter}}
    else:
        harness.setup.add_crew(CLERK % 20 + f"approvals: {json.dumps(stricter)}")
    await harness.start()
    card = await ask(harness, model, refund(20))
    assert "The rule tools.rules.1 allows such calls. But" in card.text
    assert (till(), harness.rows("daily_uses")) == ([], [])


async def test_allow_does_not_vouch_for_a_made_up_address(harness, model, till):
    rules(harness).append({"tool": "*", "then": "allow"})
    async with FakeSite() as site:
        harness.setup.config["network"] = {"allow": [site.address]}
        await harness.start()
        card = await ask(harness, model, ("web_snapshot", {"url": site.page("/", "Hello")}))
        assert "Nobody gave this web address" in card.text and site.requests == []
        assert "Allow for a while" not in card.buttons


async def from_outside(harness):
    def start(ctx, tx):
        sender = service_identity(ctx, tx, "mail.support", "Support")
        thread, brief = Thread(Address.parse("slack:C1"), "r"), Brief(objective="Go", request="Go")
        crew = ctx.services.crews.all()["assistant"]
        start_mission(
            ctx, tx, create_mission(ctx, tx, crew, brief, sender, [thread], private=False)
        )

    await harness.ctx.write(start)
    await harness.settle()


@pytest.mark.parametrize("delegates", [False, True])
async def test_nothing_is_allowed_to_an_outsider(harness, model, till, delegates):
    task = ("delegate", {"tasks": [{"objective": "Do it.", "tools": ["issue_refund"]}]})
    model.script("assistant", Calls(task if delegates else refund(20)), DONE)
    model.script("delegated", Calls(refund(20)), DONE)
    await harness.start()
    await from_outside(harness)
    card = harness.last("someone outside the team", button="Approve")
    assert till() == [] and "Allow for a while" not in card.buttons


async def test_calls_at_once_stop_at_the_limit_and_the_next_day_starts_afresh(harness, model, till):
    rules(harness)[0] = SMALL | {"per_day": 3}
    await harness.start()
    card = await ask(harness, model, *(refund(10, order) for order in range(4)))
    assert till() == [10] * 3 and "limit of 3 a day is reached" in card.text

    await harness.wait("1d")
    await harness.tap("ana", card, "Approve")
    assert await ask(harness, model, *(refund(20, order) for order in range(3))) is None
    assert till() == [10] * 4 + [20] * 3


SLOW = '''
import asyncio
from pathlib import Path


def register(api):
    @api.tool(repeatable=%s)
    async def slow():
        """Hangs the first time."""
        if not (mark := Path(__file__).with_name("began")).exists():
            mark.touch()
            await asyncio.Event().wait()
'''


@pytest.mark.parametrize("repeatable", [True, False])
async def test_an_interrupted_call_counts_once_and_asks_if_it_may_have_run(
    harness, model, till, repeatable
):
    (harness.setup.home / "plugins" / "slow.py").write_text(SLOW % repeatable)
    rules(harness).append({"tool": "slow", "then": "allow", "per_day": 1 if repeatable else 5})
    await harness.start()
    await ask(harness, model, ("slow", {}), settle=False)
    await until((harness.setup.home / "plugins" / "began").exists)
    await harness.start()
    await harness.settle()

    assert [row.count for row in harness.rows("daily_uses")] == [1]
    if repeatable:
        assert predicate(harness)["status"] == "COMPLETED"
    else:
        assert "Allow for a while" not in harness.last("may have run", button="Approve").buttons


async def test_a_reused_result_is_not_counted_and_a_denied_reading_is_not_reused(
    harness, model, till
):
    calls = refund(20), ("look_up", {"order": 7})
    await harness.start()
    await ask(harness, model, *calls)
    rules(harness).append({"tool": "look_up", "then": "deny"})
    await harness.start()
    model.script("triage", {"intent": "follow_up"})
    model.script("assistant", Calls(*calls), DONE)
    await harness.say("ben", "Once more, shorter", under="m1", addressed=True)

    assert sorted(map(str, till())) == ["20.0", "order 7"]
    assert [row.count for row in harness.rows("daily_uses")] == [1]
    assert rulings(harness)[-1] == decided_by("deny", 4)


async def test_a_replay_neither_counts_nor_meets_todays_rules(harness, model, till):
    rules(harness)[0] = SMALL | {"per_day": 1}
    await harness.start()
    await ask(harness, model, refund(20), refund(9000))
    rules(harness).append({"tool": "*", "then": {"quorum": 2}})
    await harness.start()
    [mission] = harness.rows("missions")
    assert (await replay_mission(harness.ctx, actor(harness), mission.id)).same
    assert (till(), [row.count for row in harness.rows("daily_uses")]) == ([20], [1])


async def test_a_worker_takes_the_leaders_rules(harness, till):
    harness.setup.config["tools"]["gated"] = ["look_up"]
    await harness.start()
    await harness.ctx.write(publish_config)
    worker = await harness.ctx.with_services(tool_rules=ToolRules()).read(with_shared_config)
    theirs = worker.services.tool_rules
    assert theirs.model_dump(exclude_unset=True) == {
        "gated": ("look_up",),
        "rules": (SMALL, LARGE, HUGE),
    }


@pytest.mark.parametrize(
    ("when", "arguments", "answer"),
    [
        ("{{ self == 'x' }}", {"self": "x"}, True),
        ("{{ self }}", {"_argument_named_self": True}, False),
        ("{{ range > 5 }}", {"range": 9, "self": 1}, True),
        ("{{ namespace or dict or range }}", {}, False),
        ("{{ _arguments['dry-run'] }}", {"dry-run": False, "_arguments": {"dry-run": 1}}, False),
        ("{{ order.items | select('gt', 5) }}", {"order": {"items": [1]}}, False),
        ("{% if a %}true{% endif %}", {"a": 1}, True),
        ("{{ a }}", {"a": "{{ 1 }}"}, None),
        ("{{ amount > 5 }}", {}, None),
        ("{{ a.__class__.__name__ == 'int' }}", {"a": 1}, False),
    ],
)
def test_the_arguments_are_a_conditions_only_names(when, arguments, answer):
    assert holds(when, arguments) is answer


@pytest.mark.parametrize("amount", ["many", float("nan")])
def test_a_condition_that_fails_gives_the_stricter_outcome(amount):
    listed = [ToolRule(**rule) for rule in (SMALL, LARGE, HUGE)]
    found = matching("tools.rules", listed, "issue_refund", {"amount": amount})
    assert ([one.failed for one in (*found.denials, *found.policies)]) == [True, True]
    assert found.allowances == ()


@pytest.mark.parametrize("section", ["tools", "hooks"])
@pytest.mark.parametrize(
    ("when", "cause"),
    [
        ("{{ amount > }}", "not a template"),
        ("amount > 5", "plain text"),
        ("{% if a | nope %}true{% endif %}", "nope"),
    ],
)
def test_a_condition_that_does_not_compile_is_a_mistake_in_the_file(tmp_path, section, when, cause):
    (tmp_path / "config.yaml").write_text(
        json.dumps({section: {"rules": [SMALL | {"when": when}]}})
    )
    with pytest.raises(BadSetting, match=rf"config.yaml:1: {section}.rules\[1\].when: .*{cause}"):
        read_config(tmp_path)


def test_the_pages_examples_are_valid_settings(tmp_path):
    found = examples("tool-rules", "yaml")
    assert found
    for text in found:
        (tmp_path / "config.yaml").write_text(text)
        assert read_config(tmp_path).tools.model_fields_set
