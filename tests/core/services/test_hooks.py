"""How a coding agent's call is decided, whichever way it reached the gateway."""

from datetime import timedelta

import pytest

from core.base.errors import BadRequest, Refusal
from core.people.identity import Actor, Scope, person_by_handle
from core.services.hooks.calls import AgentCall
from core.services.hooks.deciding import HookRequest, decide_call
from core.services.retention.erasure import erase, select
from tests.fakes.harness import CHANNEL
from tests.fakes.team import edit, newest, predicate, statuses


def starts(words, then, **more):
    return {
        "tool": "*",
        "when": f"{{{{ (command or '').startswith('{words}') }}}}",
        "then": then,
    } | more


RULES = [
    starts("git status", "allow"),
    starts("ls", "allow", per_day=2),
    starts("rm ", "deny"),
    starts("git push", {"quorum": 2}),
    starts("git p", "allow"),
    {"tool": "Read", "then": "allow", "per_day": "unlimited"},
]


@pytest.fixture
async def ask(harness):
    harness.setup.config["hooks"] = {"rules": RULES}
    await harness.start()

    async def ask(given, tool="Bash", session="s1", scopes=frozenset(Scope), **options):
        person = await harness.ctx.read(person_by_handle, "ana")
        given = given if isinstance(given, dict) else {"command": given}
        call = AgentCall(
            agent="claude-code", tool=tool, input=given, folder="/shop", session=session, to=CHANNEL
        )
        options = {"patience": timedelta(minutes=9), "takes_edits": True} | options
        actor, rules = (
            Actor(person=person, door="hook", scopes=scopes),
            harness.gateway.config.hooks.rules,
        )
        decision = await decide_call(harness.ctx, actor, rules, HookRequest(call=call, **options))
        await harness.settle()
        return decision

    return ask


def card(harness):
    return harness.last(button="Approve", address=CHANNEL)


async def test_a_compound_command_is_allowed_only_if_each_part_is(ask):
    verdicts = {
        "git status && git pull | git status": "allow",
        ("bash", "-lc", "git status; git pull"): "allow",
        ("git", "status", "; rm -rf x"): "allow",
        "git status && make": "pending",
        "git status $(git pull)": "pending",
        "git status > notes": "pending",
        "PAGER=x git status": "pending",
        "git status; git push": "pending",
        "git status\nrm -rf x": "deny",
        "git status `rm -rf x`": "deny",
        "git push & rm -rf x": "deny",
        ("bash", "-lc", "git status | rm -rf x"): "deny",
    }

    for command, verdict in verdicts.items():
        given = command if isinstance(command, str) else list(command)
        assert (await ask(given)).verdict == verdict, command
    assert (await ask("git status", tool="PowerShell")).verdict == "pending"


async def test_a_rules_decision_is_on_a_receipt_and_in_no_chat(harness, ask):
    await ask("git status && ls")
    assert predicate(harness)["risk"]["reasons"] == ["Allowed by hooks.rules.1 and hooks.rules.2."]
    denied = await ask("rm x")

    assert predicate(harness)["risk"]["reasons"] == [denied.reason] == ["Denied by hooks.rules.3."]
    assert predicate(harness)["status"] == "REJECTED" and harness.shown() == []
    [event] = harness.rows("events", log=denied.mission, kind="hook.denied")
    details = await harness.ctx.db.read(lambda tx: tx.load_json(event.blob))
    assert details["rules"] == {"hooks.rules.3": RULES[2]}


async def test_past_its_daily_limit_a_rule_asks_and_a_call_that_asks_uses_none(harness, ask):
    assert (await ask("ls && make")).verdict == "pending"
    assert [(await ask("ls; ls -l")).verdict for _ in range(3)] == ["allow", "allow", "pending"]
    assert "has reached its limit for today" in card(harness).text
    await ask("git status; ls")
    assert [row.count for row in harness.rows("daily_uses")] == [2]

    await harness.wait("1d")

    assert (await ask("ls; ls -l")).verdict == "allow"


async def test_allowed_calls_do_not_use_up_their_persons_requests(harness, ask):
    harness.setup.config["limits"] = {"requests_per_minute": 1}
    await harness.start()

    verdicts = [(await ask(one)).verdict for one in ("git status", "git status", "make")]

    assert verdicts == ["allow", "allow", "pending"]
    with pytest.raises(Refusal, match="requests in a minute"):
        await ask("make all")


async def test_an_approval_allows_that_call_once_in_that_session(harness, ask):
    first = await ask({"command": "make", "description": "Build it", "timeout": 5})
    retry = {"command": "make", "description": "Try again", "timeout": 5}
    assert (
        "Claude Code says: “Build it”" in card(harness).text
        and '{"timeout": 5}' in card(harness).text
    )
    assert (await ask(retry)).approval == first.approval
    await harness.tap("cho", card(harness), "Approve")

    assert (await ask(retry, session="s2")).verdict == "pending"
    assert (await ask(retry | {"timeout": 6})).verdict == "pending"
    assert (await ask(retry)).verdict == "allow"
    assert (await ask(retry, waiting_for=first.approval)).verdict == "pending"


async def test_an_approval_that_nobody_collects_lapses(harness, ask):
    await ask("make")
    await harness.tap("cho", card(harness), "Approve")
    await harness.wait("20m")

    assert (await ask("make")).verdict == "pending"


async def test_the_agent_hears_an_approvers_note_and_so_does_its_twin(harness, ask):
    first = await ask("make")
    await harness.tap("cho", card(harness), "Request changes", {"note": "Only the docs."})

    for _ in range(2):
        decision = await ask("make", waiting_for=first.approval)
        assert decision.verdict == "deny" and "Only the docs." in decision.reason


async def test_a_card_expires_with_the_agents_patience_and_cannot_be_reopened(harness, ask):
    first, shown = await ask("make"), card(harness)
    await harness.wait("10m")

    assert "no longer waits" in str(await harness.tap("ana", harness.again(shown), "Reopen"))
    again = await ask("make")
    assert again.verdict == "pending" and again.approval != first.approval


async def test_an_edit_that_a_rule_forbids_is_denied_though_it_was_approved(harness, ask):
    await ask("make")
    await edit(harness, "cho", card(harness), body="make; rm x")
    await harness.tap("cho", card(harness), "Approve")

    assert (await ask("make")).reason == "Denied by hooks.rules.3."
    assert harness.last("not run after all, because hooks.rules.3 forbids it")


async def test_an_edit_into_a_stricter_policy_needs_that_policy(harness, ask):
    await ask("make")
    await edit(harness, "cho", card(harness), body="git push")
    await harness.tap("cho", card(harness), "Approve")

    assert (await ask("make")).verdict == "pending"
    assert "needs 2 approvers" in card(harness).text and "hooks.rules.4" in card(harness).text
    for name in ("ana", "cho"):
        await harness.tap(name, newest(harness, card(harness)), "Approve")
    decision = await ask("make")
    assert (decision.verdict, decision.input) == ("allow", {"command": "git push"})


async def test_the_policy_for_tool_calls_holds_too(harness, ask):
    harness.setup.config["approvals"] = {"TOOL_CALL": {"quorum": 2}}
    await harness.start()
    await ask("make")

    assert "needs 2 approvers" in card(harness).text


async def test_another_tools_input_is_shown_and_edited_field_by_field(harness, ask):
    given = {"file_path": "/shop/a.py", "content": "one\ntwo"}
    await ask(given, tool="Write")
    assert "Let Claude Code use Write?" in card(harness).text and "one\ntwo" in card(harness).text
    await edit(harness, "cho", card(harness), **{"field.file_path": "/shop/b.py"})
    await harness.tap("cho", card(harness), "Approve")

    assert (await ask(given, tool="Write")).input == given | {"file_path": "/shop/b.py"}


async def test_no_secret_in_a_command_is_shown_or_stored(harness, ask):
    for command in [
        "curl -H 'Authorization: Bearer hunter2hunter2' x",
        "curl -s -u ana:hunter2 x",
        "psql postgres://ana:hunter2@db/shop",
        "PGPASSWORD=hunter2 psql",
        "export STRIPE_KEY='hunter2'",
        "deploy --password hunter2",
        'deploy --auth-token="hunter2 too"',
        "mysql -u root -phunter2",
        "docker login -u ana -p hunter2",
        "git status --token hunter2",
    ]:
        await ask(command)

    assert "looks like a password" in card(harness).text
    assert [blob.data for blob in harness.rows("blobs") if b"hunter2" in blob.data] == []


async def test_a_command_cannot_hide_from_its_card_behind_a_secret(harness, ask):
    for command in ['echo password="$(reboot)"', "echo token=abcdefgh1;reboot"]:
        with pytest.raises(BadRequest, match="may also be shell code"):
            await ask(command)

    assert statuses(harness) == []


async def test_an_edit_that_kept_the_mark_of_a_secret_is_not_run(harness, ask):
    await ask("deploy all --password hunter2")
    await edit(harness, "cho", card(harness), body="deploy eu --password [secret removed]")
    await harness.tap("cho", card(harness), "Approve")

    decision = await ask("deploy all --password hunter2")
    assert decision.verdict == "deny" and "Put the secret back" in decision.reason


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ("ls " * 40_000, "over 100,000 characters"),
        ("make " * 15_000, "a card holds 60,000"),
        (";".join(f"a{n}" for n in range(6000)), "too many parts"),
        ({"content": "x" * (2 << 20)}, "over 1 MB"),
    ],
    ids=range(4),
)
async def test_a_call_past_a_limit_is_refused(ask, given, why):
    with pytest.raises(BadRequest, match=why):
        await ask(given)


async def test_a_token_that_may_only_read_gets_no_decision(ask):
    with pytest.raises(Refusal, match="may not ask"):
        await ask("git status", scopes=frozenset({Scope.READ}))


async def test_erasure_leaves_nothing_of_a_call_and_takes_its_approval_along(harness, ask):
    await ask("git status zanzibar")
    await ask("make zanzibar")
    await harness.tap("cho", card(harness), "Approve")
    admin = Actor(person=await harness.ctx.read(person_by_handle, "ana"), door="terminal")

    for mission in harness.rows("missions"):
        await erase(harness.ctx, admin, await harness.ctx.read(select, mission=mission.id))

    assert [blob.data for blob in harness.rows("blobs") if b"zanzibar" in blob.data] == []
    assert (await ask("make zanzibar")).verdict == "pending"
