"""`tools explain` and `doctor` say what the rules would do, and run nothing."""

import json

import pytest

from tests.fakes.command import run
from tests.fakes.till import HUGE, LARGE, SMALL, install


@pytest.fixture
def till(offline_gateway):
    offline_gateway.config["people"] = {
        "ana": {"roles": ["member", "approver", "admin", "finance"], "local": True},
        "fay": {"roles": ["member", "approver", "finance"]},
    }
    return install(offline_gateway, SMALL | {"per_day": 1}, LARGE, HUGE)


async def explain(gateway, amount, *options):
    arguments = json.dumps({"order": 7, "amount": amount})
    return await run(gateway, "tools", "explain", "issue_refund", arguments, *options)


async def test_explain_says_what_would_happen_and_why(offline_gateway, till):
    found = [
        json.loads((await explain(offline_gateway, amount, "--json")).out)
        for amount in (20, 20, 200, "2000", 9000)
    ]
    assert [(one["outcome"], one["rules"]) for one in found] == [
        *[("run", ["tools.rules.1"])] * 2,
        ("ask", []),
        ("ask", ["tools.rules.2"]),
        ("deny", ["tools.rules.3"]),
    ]
    roles = ["approver", "finance"]
    assert found[3]["policy"] == {"roles": roles, "quorum": 2, "self_approval": True}
    said = (await explain(offline_gateway, 2000)).out
    assert "would wait for 2 approvals" in said and "because amount > 500" in said
    assert till() == []

    await offline_gateway.cli("tools", "call", "issue_refund", '{"order": 7, "amount": 20}')
    assert "limit of 1 a day is reached" in (await explain(offline_gateway, 20)).out


async def test_explain_takes_a_crew_and_a_chat_into_account(offline_gateway, till):
    offline_gateway.config["channels"] = {"slack:C1": {"approvals": {"default": {"quorum": 3}}}}
    said = (await explain(offline_gateway, 20, "--to", "slack:C1", "--crew", "assistant")).out
    assert "3 approvals" in said and "stricter policy" in said and "Nobody could approve" in said
    for amount, options, cause in (
        (20, ["--crew", "nope"], "no crew named nope"),
        (20, ["--to", "nope"], "not an address"),
        (20, ["--to", "slak:C1"], "not a platform"),
        ([], [], "do not fit"),
    ):
        refused = await explain(offline_gateway, amount, *options)
        assert refused.status and cause in refused.err


async def test_doctor_finds_rules_that_never_apply_or_cannot_be_met(offline_gateway, till):
    async def failures():
        findings = json.loads((await run(offline_gateway, "doctor", "--json")).out)
        ours = (one for one in findings if one["id"].startswith(("rules", "tools", "policies")))
        return [f"{one['detail']} {one['remedy']}" for one in ours if one["status"] != "OK"]

    assert await failures() == []
    offline_gateway.config["tools"]["gated"] = ["web_search"]
    offline_gateway.config["tools"]["rules"] += [
        {"tool": "issue_refnud", "then": "deny"},
        {"tool": "issue_refund", "when": "{{ amout > 5 }}", "then": "deny"},
        {"tool": "issue_refund", "then": "allow", "per_day": 0},
        {"tool": "look_*", "then": "deny"},
        {"tool": "look_up", "then": {"quorum": 1}},
        {"tool": "web_search", "then": "allow"},
        {"tool": "delegate", "when": "{{ 1 > 2 }}", "then": {"role": "legal"}},
    ]
    offline_gateway.config["hooks"] = {
        "rules": [
            {"tool": "Bash", "when": "{{ anything }}", "then": "allow"},
            {"tool": "mcp__*", "then": {"quorum": 9}},
            {"tool": "mcp__desk__*", "then": "allow"},
        ]
    }
    found = await failures()
    expected = [
        "tools.rules.4 names issue_refnud, which is not a tool. Did you mean issue_refund?",
        "tools.rules.5 reads amout, which is not an argument of issue_refund. Did you mean amount?",
        "tools.rules.6 never applies, because its per_day is 0",
        "tools.rules.8 never applies, because it always loses to tools.rules.7",
        "tools.rules.9 never applies, because it always loses to tools.gated",
        "tools.rules.10 never applies, because its `when` is always false",
        "hooks.rules.3 never applies, because it always loses to hooks.rules.2",
        "tools.rules.10 can never be met",
        "hooks.rules.2 can never be met",
    ]
    assert len(found) == len(expected), found
    assert [want for want, got in zip(expected, found, strict=True) if want not in got] == []
