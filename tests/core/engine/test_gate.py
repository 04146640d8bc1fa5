"""A tool call meets the same policy by every route."""

import json
from datetime import UTC, datetime

import pytest

from core.approvals.deciding import cast_vote
from core.people.identity import Scope
from core.people.tokens import create_token
from core.records.policy import policy_of
from gateway.web.app import build_app
from storage.statuses import Choice
from tests.fakes.browser import Visitor
from tests.fakes.model import Calls
from tests.fakes.site import FakeSite
from tests.fakes.team import at_terminal

GUARD = """
name: refunds
description: Refunds an order.
approvals: {TOOL_CALL: {quorum: 2, notify: none}}
steps:
  - {name: clerk, prompt: Refund it., tools: [issue_refund, web_snapshot]}
deliverable: {kind: REPORT, body: "{{ clerk.text }}"}
"""
LENIENT = """
name: petty_cash
description: Refunds a small order.
approvals: {default: {expires: 1d}}
steps:
  - {name: cashier, prompt: Refund it., tools: [issue_refund, delegate]}
deliverable: {kind: REPORT, body: "{{ cashier.text }}"}
"""
AFTERWARDS = """
name: refunds
description: Refunds an order once the letter is approved.
approvals: {EMAIL_DRAFT: {quorum: 2}}
steps: [{name: clerk, prompt: Write.}]
deliverable: {kind: DRAFT, body: "{{ clerk.text }}", approval: EMAIL_DRAFT}
after_approval:
  steps: [{name: pay, tool: issue_refund, with: {order: 7}}]
  deliverable: {kind: REPORT, body: Paid.}
"""
PLUGIN = '''
from pathlib import Path


def register(api):
    @api.tool()
    def issue_refund(order: int):
        """Refund an order."""
        with Path(__file__).with_name("refunds.txt").open("a") as file:
            print(order, file=file)
'''
DONE = {"text": "Done."}
REFUND = ("issue_refund", {"order": 7})


async def by_its_crew(harness, model, call):
    model.script("clerk", Calls(call), DONE)
    await harness.say("ana", "run refunds do it")


async def by_the_assistant(harness, model, call):
    model.script("assistant", Calls(call), DONE)
    await harness.say("ana", "run assistant do it")


async def by_a_helper(harness, model, call):
    model.script("delegated", Calls(call), DONE)
    task = {"objective": "Do it.", "tools": [call[0]]}
    await by_the_assistant(harness, model, ("delegate", {"tasks": [task]}))


async def by_python(harness, model, call):
    await by_the_assistant(harness, model, ("python_rpc", {"code": "{}(**{})".format(*call)}))


async def by_the_api(harness, model, call):
    model.script("assistant", Calls(call), DONE)
    token = await at_terminal(harness, "ana", create_token, "shop", [Scope.ASK])
    asked, headers = {"crew": "assistant", "text": "Do it."}, {"Authorization": f"Bearer {token}"}
    program = Visitor(harness, build_app(harness.gateway))
    assert (await program.post("/api/v1/missions", json=asked, headers=headers)).is_success


async def by_the_tools_page(harness, model, call):
    ana = await Visitor(harness, build_app(harness.gateway)).sign_in("ana")
    await ana.submit(f"/tools/{call[0]}", arguments=json.dumps(call[1]))


async def by_the_command_line(harness, model, call):
    await harness.stop()
    harness.now = datetime.now(UTC)
    await harness.setup.cli("tools", "call", call[0], json.dumps(call[1]))
    await harness.start()


UNNAMED = [by_the_assistant, by_a_helper, by_the_api, by_the_tools_page, by_the_command_line]


@pytest.fixture
async def refunds(harness):
    harness.setup.add_crew(GUARD)
    harness.setup.add_crew(LENIENT)
    plugins = harness.setup.home / "plugins"
    plugins.mkdir()
    (plugins / "till.py").write_text(PLUGIN)
    log = plugins / "refunds.txt"
    return lambda: log.read_text().split() if log.exists() else []


async def take(route, harness, model, call=REFUND):
    await harness.start()
    await route(harness, model, call)
    await harness.settle()


async def approve(harness, person):
    [revision] = harness.rows("revisions")
    await at_terminal(harness, person, cast_vote, revision.id, Choice.APPROVE)


def policy(harness):
    [approval] = harness.rows("approvals")
    return policy_of(approval)


@pytest.mark.parametrize("route", [by_its_crew, *UNNAMED])
async def test_a_guarded_tool_needs_its_quorum_by_every_route(harness, model, refunds, route):
    await take(route, harness, model)
    if not harness.rows("votes"):
        await approve(harness, "ana")
    assert refunds() == []
    await approve(harness, "cho")
    assert refunds() == ["7"]


@pytest.mark.parametrize("route", UNNAMED)
async def test_no_route_opens_when_the_guarding_crew_breaks(harness, model, refunds, route):
    (harness.setup.home / "crews" / "refunds.yaml").write_text("name: [")
    await take(route, harness, model)
    assert (refunds(), harness.rows("approvals")) == ([], [])
    [failed] = harness.rows("tool_calls", tool="issue_refund", status="FAILED")
    [reason] = harness.rows("blobs", id=failed.result)
    assert b"The crew file for refunds cannot be read" in reason.data


async def test_python_cannot_call_a_gated_tool(harness, model, refunds):
    await take(by_python, harness, model)
    assert (refunds(), harness.rows("approvals")) == ([], [])


async def test_an_approval_that_python_runs_into_has_the_guards_policy(harness, model, refunds):
    async with FakeSite() as site:
        harness.setup.config["network"] = {"allow": [site.address]}
        await take(by_python, harness, model, ("web_snapshot", {"url": site.page("/", "Hello")}))
        assert (policy(harness).quorum, site.requests) == (2, [])


async def test_the_crews_demands_combine_and_silence_nobody(harness, model, refunds):
    await take(by_the_assistant, harness, model)
    combined = policy(harness)
    assert (combined.quorum, combined.expires, combined.notify) == (2, 86400, "mention")


@pytest.mark.parametrize(("delegates", "quorum"), [(False, 1), (True, 2)])
async def test_a_crew_that_names_a_tool_keeps_its_own_policy_but_its_helper_does_not(
    harness, model, refunds, delegates, quorum
):
    call = ("delegate", {"tasks": [{"objective": "Do it."}]}) if delegates else REFUND
    model.script("cashier", Calls(call))
    if delegates:
        model.script("delegated", Calls(REFUND))
    await harness.start()
    await harness.say("ana", "run petty_cash do it")
    assert policy(harness).quorum == quorum


async def test_a_tool_that_follows_an_approval_is_guarded_by_its_policy(harness, model, refunds):
    harness.setup.add_crew(AFTERWARDS)
    await take(by_the_assistant, harness, model)
    assert policy(harness).quorum == 2


async def test_typing_a_call_is_no_vote_for_it_once_a_secret_is_taken_out(offline_gateway):
    offline_gateway.config["tools"] = {"gated": ["python_rpc"]}
    typed = json.dumps({"code": "'password: hunter2'"})
    ran = await offline_gateway.cli("tools", "call", "python_rpc", typed)
    assert ran.status == 1 and "a password or a key" in ran.err and "waits" in ran.err
