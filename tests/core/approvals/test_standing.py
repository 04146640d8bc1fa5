"""A standing approval covers what its card said, and no more, for as long as its signers may."""

import json
import re
from datetime import UTC, datetime

import pytest

from core.approvals.arguments import flattened
from core.approvals.cover import Cover, for_any_case, term_for
from core.base.errors import Refusal
from core.missions.retry import reopen_mission
from core.receipts.issuing import predicate_of, receipt_url
from gateway.web.app import build_app
from tests.core.runtime.test_restored import back_up, restore
from tests.core.services.retention.test_erasing import WORD, erased, problems, traces
from tests.fakes.browser import Visitor, words
from tests.fakes.command import run
from tests.fakes.team import at_terminal, edit, newest, predicate
from tests.fakes.till import HUGE, LARGE, add_finance, ask, install, refund

ALLOW = "Allow for a while"


@pytest.fixture
def till(harness):
    add_finance(harness)
    return install(harness.setup, LARGE, HUGE)


async def propose(harness, card, by="cho"):
    await harness.tap(by, card, ALLOW)
    return harness.last("without asking?", button="Approve", address=card.address)


async def grant(harness, model, call=None, by=("cho",), **where):
    """Returns its id."""
    offer = await propose(harness, await ask(harness, model, call or refund(200), **where), by[0])
    for person in by:
        await harness.tap(person, offer, "Approve")
    return re.search(r"standing revoke (\w+)", harness.last("now run without").text)[1]


async def test_it_says_what_it_covers_before_anyone_agrees_and_each_use_is_on_a_receipt(
    harness, model, till
):
    await harness.start()
    card = await ask(harness, model, refund(200, reason="Cracked"))
    assert [*card.buttons] == ["Approve", "Reject", "Request changes", "Edit", ALLOW]
    assert "Only someone with the approver role" in (await harness.tap("ben", card, ALLOW)).text
    offer = await propose(harness, card)
    assert (await propose(harness, card, "ana")).id == offer.id
    assert (till(), harness.rows("votes"), [*offer.buttons]) == (
        [],
        [],
        ["Approve", "Reject", "Any Order"],
    )
    for said in (
        "Only for Ben's requests in slack:C1, handled by Assistant.",
        "At most 20 calls a day, until Tue 9 Mar, ",
        "Order: 7\nAmount: (over 0, up to 200)\nReason: (any text)",
    ):
        assert said in offer.text

    await harness.tap("cho", offer, "Approve")
    assert till() == [200] and "Approved by Cho" in harness.again(card).text
    [standing] = harness.rows("standing_approvals")
    signed = harness.rows("receipts", mission_id=standing.id)[-1]
    assert predicate_of(signed)["approvals"][0]["status"] == "APPROVED"

    assert await ask(harness, model, refund(150.5, reason="Late")) is None
    assert till() == [200, 150.5]
    ruling = {"outcome": "standing", "standing": standing.id, "receipt": signed.hash}
    assert predicate(harness)["tools"][0]["ruling"] == ruling
    [used] = harness.rows("missions", id=predicate(harness)["mission"])
    visitor = Visitor(harness, build_app(harness.gateway))
    assert f"standing approval {standing.id}" in await visitor.read(receipt_url(harness.ctx, used))
    [own] = harness.rows("missions", id=standing.id)
    assert "(over 0, up to 200)" in await visitor.read(receipt_url(harness.ctx, own))


async def test_it_is_no_wider_than_it_says(harness, model, till):
    harness.setup.add_crew(
        "name: other\ndescription: Other.\ndeliverable: {kind: REPORT, body: Done.}\n"
        "steps: [{name: assistant, prompt: Go., tools: [issue_refund]}]"
    )
    await harness.start()
    await grant(harness, model)
    calls = [refund(201), refund(-5), refund(0), refund("20"), refund(20, 6), refund(20, reason="")]
    cases = [(call, {}) for call in calls]
    cases += [(refund(20), o) for o in ({"user": "ana"}, {"to": "slack:C2"}, {"crew": "other"})]
    for call, where in cases:
        card = await ask(harness, model, call, **where)
        assert card, (call, where)
        await harness.tap("ana", card, "Reject")
    assert till() == [200]


async def test_it_has_a_daily_limit_and_an_end(harness, model, till):
    harness.setup.config["tools"]["standing"] = {"per_day": 1, "lasts": "2d"}
    await harness.start()
    await grant(harness, model)
    card = await ask(harness, model, refund(10), refund(10.0))
    assert till() == [200, 10] and "limit of 1 a day is reached" in card.text
    await harness.tap("ana", card, "Reject")
    await harness.wait("1d")
    assert await ask(harness, model, refund(30)) is None
    await harness.wait("1d")
    assert await ask(harness, model, refund(40))


async def test_it_needs_the_people_whom_the_call_needs(harness, model, till):
    strict = LARGE | {"then": {"role": "finance", "quorum": 2, "self_approval": False}}
    harness.setup.config["tools"]["rules"] = [strict]
    harness.setup.config["people"] |= {
        name: {"slack": name.upper(), "roles": ["member", "approver", "finance"]}
        for name in ("ben", "hal")
    }
    await harness.start()
    card = await ask(harness, model, refund(900))
    await edit(harness, "hal", card, **{"field.amount": "2000"})
    offer = await propose(harness, newest(harness, card), "fay")
    for barred in ("cho", "ben", "hal"):
        assert await harness.tap(barred, offer, "Approve")
    await harness.tap("fay", offer, "Approve")
    assert harness.rows("standing_approvals") == []
    await harness.tap("gus", offer, "Approve")
    assert await ask(harness, model, refund(1500)) is None
    assert till() == [2000, 1500]


@pytest.mark.parametrize("change", ["deny", "policy", "channel", "switched off"])
async def test_it_gives_way_to_anything_stricter(harness, model, till, change):
    await harness.start()
    await grant(harness, model, by=["fay"])
    config = harness.setup.config
    if change == "channel":
        config["channels"] = {"slack:C1": {"approvals": {"default": {"role": "finance"}}}}
    elif change == "switched off":
        config["tools"]["standing"] = {"per_day": 0}
    else:
        then = "deny" if change == "deny" else {"self_approval": False}
        config["tools"]["rules"].append({"tool": "issue_refund", "then": then})
    await harness.start()
    card = await ask(harness, model, refund(20))
    assert till() == [200] and (card is None) == (change == "deny")
    assert not card or (ALLOW in card.buttons) == (change != "switched off")


async def test_it_lapses_for_good_when_its_signer_loses_the_role(harness, model, till):
    await harness.start()
    await grant(harness, model)
    for roles in (["member"], ["member", "approver"]):
        harness.setup.config["people"]["cho"]["roles"] = roles
        await harness.start()
        await harness.tap("ana", await ask(harness, model, refund(20)), "Reject")
    assert till() == [200] and len(harness.shown("Cho could no longer give it")) == 1


async def test_an_offer_that_was_rejected_or_has_expired_allows_nothing(harness, model, till):
    harness.setup.config["tools"]["standing"] = {"lasts": "1h"}
    await harness.start()
    card = await ask(harness, model, refund(200))
    await harness.tap("cho", await propose(harness, card), "Reject")
    offer = await propose(harness, card)
    await harness.wait("1h")
    assert harness.again(offer).buttons == {} and "Approve" in harness.again(card).buttons
    [expired] = harness.rows("approvals", status="EXPIRED")
    with pytest.raises(Refusal, match="This offer is over"):
        await at_terminal(harness, "ana", reopen_mission, expired.mission_id)
    assert (till(), harness.rows("standing_approvals")) == ([], [])


async def test_it_approves_no_edit_that_came_after_the_offer(harness, model, till):
    await harness.start()
    card = await ask(harness, model, refund(200))
    offer = await propose(harness, card)
    await edit(harness, "ana", card, **{"field.amount": "400"})
    await harness.tap("cho", offer, "Approve")
    assert till() == [] and len(harness.rows("standing_approvals")) == 1


async def test_a_chat_lists_and_revokes_its_own(harness, model, till):
    harness.setup.config["people"]["dan"] = {"slack": "DAN"}
    await harness.start()
    id = await grant(harness, model)

    async def answer(user, text, **where):
        return harness.last(root=await harness.say(user, text, **where)).text

    assert f"issue_refund  {id}\nOrder: 7" in await answer("dan", "standing")
    assert "No standing approval" in await answer("ben", "standing list", to="slack:C2")
    assert "I know of no" in await answer("ben", f"standing revoke {id}", to="slack:C2")
    assert "or an approver" in await answer("dan", f"standing revoke {id}")
    model.script("triage", {"intent": "answer", "reply": "Noted."})
    assert "Noted." in await answer("ben", "standing order for inner tubes, please")

    await harness.say("ben", f"standing revoke {id}", to="direct")
    assert harness.last("Ben revoked", address="slack:C1")
    assert "ended already" in await answer("ana", f"standing revoke {id}")
    assert await ask(harness, model, refund(20))


async def test_the_pages_propose_list_and_revoke(harness, model, till):
    harness.setup.config["people"]["dan"] = {"slack": "DAN"}
    await harness.start()
    await ask(harness, model, refund(200, reason="<b>"))
    app, [revision] = build_app(harness.gateway), harness.rows("revisions")
    cho, dan = [await Visitor(harness, app).sign_in(name) for name in ("cho", "dan")]
    path = f"/approvals/{revision.approval_id}"
    assert ALLOW in await cho.read(path)
    offer = await cho.submit(path, revision=revision.id, choice="STANDING")
    assert "(over 0, up to 200)" in words(offer)
    [asked] = harness.rows("revisions", approval_id=offer.url.path.rpartition("/")[2])
    await cho.submit(offer.url.path, revision=asked.id, choice="APPROVE")

    [row] = harness.rows("standing_approvals")
    assert row.id in await cho.read("/standing") and row.id not in await dan.read("/standing")
    assert "I know of no" in words(await dan.submit("/standing", standing=row.id))
    assert row.id not in words(await cho.submit("/standing", standing=row.id))
    assert "Revoked" in await cho.read("/standing?all=1")


async def test_the_command_line_lists_and_revokes(harness, model, till):
    harness.now = datetime.now(UTC)
    await harness.start()
    id = await grant(harness, model)
    assert "Amount: (over 0, up to 200)" in (await run(harness.setup, "standing", "list")).out
    [row] = json.loads((await run(harness.setup, "standing", "list", "--json")).out)
    assert (row["id"], row["status"], row["approved_by"]) == (id, "ACTIVE", ["Cho"])
    revoked = await run(harness.setup, "standing", "revoke", id, "--json")
    assert json.loads(revoked.out)["status"] == "REVOKED"
    assert json.loads((await run(harness.setup, "standing", "list", "--json")).out) == []
    unknown = await run(harness.setup, "standing", "revoke", "nope")
    assert unknown.status == 1 and "standing list" in unknown.err


@pytest.mark.parametrize("what", ["the call", "itself", "the person"])
async def test_erasure_reaches_its_arguments_and_ends_it(harness, model, till, what):
    await harness.start()
    id = await grant(harness, model, refund(200, reason=WORD))
    await harness.say("ana", "standing")
    [row] = harness.rows("standing_approvals")
    chosen = {"the call": {"mission": row.mission_id}, "itself": {"mission": id}}
    await erased(harness, **chosen.get(what, {"person": "ben"}))

    assert not harness.shown("up to 200") and await problems(harness) == []
    assert what == "itself" or traces(harness) == []
    ana = await Visitor(harness, build_app(harness.gateway)).sign_in("ana")
    assert "What it covered was erased" in await ana.read("/standing?all=1")
    assert await ask(harness, model, refund(20, reason="Late"))


@pytest.mark.on_sqlite
async def test_a_restore_brings_none_back(harness, model, till):
    harness.now = datetime.now(UTC)
    await harness.start()
    id = await grant(harness, model)
    await back_up(harness)
    await harness.say("ben", f"standing revoke {id}")
    await harness.stop()
    assert (await run(harness.setup, "restore", "b.tar.gz", "--replace")).status == 0
    assert json.loads((await run(harness.setup, "standing", "list", "--json")).out) == []

    await restore(harness)
    assert harness.last(f"I ended the standing approval {id}")
    assert await ask(harness, model, refund(20))


async def test_it_covers_other_orders_only_once_that_is_signed(harness, model, till):
    await harness.start()
    narrow = await propose(harness, await ask(harness, model, refund(200)))
    assert "approver role" in (await harness.tap("ben", narrow, "Any Order")).text

    await harness.tap("cho", narrow, "Any Order")
    wide = harness.last("Order: (any)", button="Approve")
    await harness.tap("cho", narrow, "Approve")
    assert harness.rows("standing_approvals") == []
    await harness.tap("cho", wide, "Approve")

    assert await ask(harness, model, refund(150, order=8)) is None
    assert await harness.tap("ben", harness.last("now run without"), "Revoke") is None
    assert await ask(harness, model, refund(150, order=9))
    assert till() == [200, 150]


def test_a_payee_is_never_opened_up():
    arguments = {"order_id": "A7", "account_number": 12, "to": "x", "command": "ls", "days": 3}
    terms = tuple(map(term_for, flattened(arguments, None)))
    names = dict.fromkeys(("tool", "until", "zone", "person", "crew", "chat", "revision"), "")
    cover = for_any_case(Cover(arguments=arguments, schema={}, terms=terms, per_day=1, **names))

    assert cover.terms == ("any", "same", "same", "same", "same")
    assert cover.takes_in(arguments | {"order_id": "B9"})
    assert not cover.takes_in(arguments | {"order_id": None})


async def test_declining_it_does_not_read_as_rejecting_the_call(harness, model, till):
    await harness.start()
    card = await ask(harness, model, refund(200))

    await harness.tap("cho", await propose(harness, card), "Reject")

    assert harness.last("Cho declined the standing approval")
    assert "Approve" in harness.again(card).buttons


async def test_a_command_needs_no_mention_under_another_commands_reply(harness, till):
    await harness.start()
    root = await harness.say("ben", "help")

    await harness.say("ben", "standing", under=root)

    assert harness.last("No standing approval applies here.", root=root)
