"""Who may decide, who hears of it, and what a tap that may not count does."""

import asyncio
from dataclasses import replace

import pytest

from core.contracts.cards import Mention
from gateway.banner import settings_warnings
from tests.conftest import REPLY_DESK
from tests.fakes.team import draft, edit, newest, predicate, statuses


def policy(harness, **settings):
    harness.setup.config["approvals"] = {"default": settings}


def people(harness):
    return harness.setup.config["people"]


def pinged(post):
    lines = [*post.card.footer, *(getattr(block, "spans", ()) for block in post.card.blocks)]
    return {span.user for line in lines for span in line if isinstance(span, Mention)}


async def test_a_quorum_shows_who_has_signed_and_counts_nobody_twice(harness):
    policy(harness, quorum=2)
    people(harness)["ana"]["slack"] = ["ANA", "ANA2"]
    await harness.start()
    card = await draft(harness)
    assert "needs 2 approvers" in card.text

    await harness.tap("ana", card, "Approve")
    assert "1 of 2, signed by Ana" in harness.again(card).text
    for account in ("ana", "ana2"):
        assert (
            "You have approved this already" in (await harness.tap(account, card, "Approve")).text
        )
    assert statuses(harness) == ["WAITING_APPROVAL"]

    await harness.tap("cho", card, "Approve")
    assert "Approved by Ana and Cho" in harness.again(card).text
    assert pinged(harness.last("Receipt")) == {"BEN"}
    [signed] = predicate(harness)["approvals"]
    assert (signed["status"], signed["quorum"], len(signed["signers"])) == ("APPROVED", 2, 2)


async def test_votes_at_the_same_moment_release_once(harness):
    policy(harness, quorum=2)
    await harness.start()
    card = await draft(harness)
    await asyncio.gather(*(harness.tap(user, card, "Approve") for user in ("ana", "cho") * 3))
    assert (len(harness.rows("votes")), len(harness.rows("deliverables"))) == (2, 1)


async def test_two_accounts_count_once_as_soon_as_they_are_listed_as_one_person(harness):
    policy(harness, quorum=3)
    harness.setup.env["SLACK_ALLOWED_USERS"] = "DEV,DEV2"
    await harness.start()
    card = await draft(harness)
    await harness.tap("dev", card, "Approve")
    await harness.tap("dev2", card, "Approve")

    people(harness)["dev"] = {"slack": ["DEV", "DEV2"], "roles": ["approver"]}
    await harness.start()
    await harness.tap("ana", card, "Approve")
    assert "2 of 3, signed by Dev and Ana" in harness.again(card).text


async def test_a_vote_lapses_with_the_role_and_is_not_named_as_a_signature(harness):
    policy(harness, quorum=2)
    people(harness)["dev"] = {"slack": "DEV", "roles": ["approver"]}
    await harness.start()
    card = await draft(harness)
    await harness.tap("cho", card, "Approve")

    people(harness)["cho"]["roles"] = ["member"]
    await harness.start()
    await harness.tap("ana", card, "Approve")
    assert "1 of 2, signed by Ana" in harness.again(card).text
    assert "approver role" in (await harness.tap("cho", card, "Reject")).text

    await harness.tap("dev", card, "Approve")
    assert "Approved by Ana and Dev" in harness.again(card).text
    assert "Ana and Dev approved revision 1" in harness.last("Receipt").text


async def test_a_role_that_is_given_back_does_not_leave_the_card_stuck(harness):
    policy(harness, quorum=2)
    await harness.start()
    card = await draft(harness)
    for roles, voter in ((["member"], "cho"), (["approver"], "ana")):
        await harness.tap(voter, card, "Approve")
        people(harness)["cho"]["roles"] = roles
        await harness.start()
    await harness.tap("ana", card, "Approve")
    assert "Approved by Cho and Ana" in harness.again(card).text


async def test_one_rejection_settles_and_the_requester_is_told(harness):
    policy(harness, quorum=2)
    await harness.start()
    card = await draft(harness)
    await harness.tap("ana", card, "Approve")
    await harness.tap("cho", card, "Reject")

    assert "Rejected by Cho" in harness.again(card).text
    assert pinged(harness.last("Nothing was released")) == {"BEN"}
    assert (statuses(harness), harness.rows("deliverables")) == (["REJECTED"], [])
    await harness.say("cho", "Too generous", under=card.root)
    assert "Too generous" in harness.again(card).text


async def test_without_self_approval_the_requester_and_the_editor_need_someone_else(harness):
    policy(harness, self_approval=False)
    people(harness)["dev"] = {"slack": "DEV", "roles": ["approver"]}
    await harness.start()
    card = await draft(harness, "ana")
    assert pinged(card) == {"CHO", "DEV"}
    assert "other than you" in (await harness.tap("ana", card, "Approve")).text

    await edit(harness, "cho", card, body="Keep the bike.")
    card = newest(harness, card)
    assert "other than you" in (await harness.tap("cho", card, "Approve")).text
    await edit(harness, "dev", card, body="Keep the bike, with our thanks.")
    card = newest(harness, card)
    for editor in ("cho", "dev"):
        assert "other than you" in (await harness.tap(editor, card, "Approve")).text
    assert "too few people may approve it" in card.text
    people(harness)["eve"] = {"slack": "EVE", "roles": ["approver"]}
    await harness.start()
    await harness.tap("eve", card, "Approve")
    assert statuses(harness) == ["COMPLETED"]


async def test_a_crew_and_a_channel_tighten_a_policy_and_cannot_loosen_it(harness):
    harness.setup.config["approvals"] = {"EMAIL_DRAFT": {"quorum": 2, "self_approval": False}}
    looser = {"quorum": 1, "self_approval": True, "expires": "30d", "role": "finance"}
    harness.setup.config["channels"] = {"slack:C1": {"approvals": {"default": looser}}}
    harness.setup.add_crew(REPLY_DESK + "approvals: {EMAIL_DRAFT: {expires: 2h}}")
    people(harness)["ben"]["roles"].append("finance")
    await harness.start()
    card = await draft(harness, "ana")

    [approval] = harness.rows("approvals")
    rules = [approval.policy[name] for name in ("quorum", "self_approval", "expires")]
    assert rules == [2, False, 7200]
    assert "too few people may approve it" in card.text
    for user in ("ben", "cho"):
        refusal = await harness.tap(user, card, "Approve")
        assert refusal.text == "Only someone with the approver and finance roles can approve this."


async def test_a_forged_stale_or_replayed_tap_changes_nothing_and_is_explained(harness):
    await harness.start()
    card = await draft(harness)
    posts = len(harness.shown())
    for user, post, button, why in [
        ("ana", card, "approve:0000000000000000", "no record of that button"),
        ("ana", card, "nonsense", "no record of that button"),
        ("ana", replace(card, address="slack:C2"), "Approve", "no record of that button"),
        ("ben", card, "Approve", "Only someone with the approver role"),
        ("eve", card, "Reject", "Only someone with the approver role"),
        ("eve", card, "Request changes", "Only someone with the approver role"),
        ("ben", card, "Edit", "Only someone with the approver role"),
    ]:
        assert why in (await harness.tap(user, post, button)).text
    assert "approver role" in (await harness.tap("ben", card, "Edit", {"body": "Mine."})).text
    assert (harness.rows("votes"), len(harness.shown())) == ([], posts)

    await harness.tap("ana", card, "Approve")
    for label in card.buttons:
        assert "settled already: Approved by Ana" in (await harness.tap("cho", card, label)).text
    assert (len(harness.rows("votes")), len(harness.rows("deliverables"))) == (1, 1)


async def test_every_copy_of_a_card_stays_in_step(harness):
    policy(harness, quorum=2, notify="dm")
    harness.setup.config["channels"] = {"slack:C1": {"approvals_to": "slack:C9"}}
    await harness.start()
    await draft(harness)
    copies = {post.address: post for post in harness.shown("Approve this")}
    assert [*copies] == ["slack:C1", "slack:C9", "slack:@ANA", "slack:@CHO"]
    assert not any(map(pinged, copies.values()))

    await harness.tap("ana", copies["slack:@ANA"], "Approve")
    assert len(harness.shown("1 of 2, signed by Ana")) == 4
    await edit(harness, "cho", copies["slack:C9"], body="Keep the bike.")
    assert [post.buttons for post in harness.shown("Replaced")] == [{}] * 4
    await harness.tap("ana", newest(harness, copies["slack:C1"]), "Approve")
    await harness.tap("cho", newest(harness, copies["slack:@CHO"]), "Approve")
    assert [post.buttons for post in harness.shown("Approved by Ana and Cho")] == [{}] * 4
    assert [post.address for post in harness.shown("Receipt")] == ["slack:C1"]


async def test_approvers_who_cannot_see_the_thread_get_the_card_directly(harness):
    harness.setup.env["TELEGRAM_BOT_TOKEN"] = "1:never-used"
    people(harness)["ben"]["telegram"] = "BEN"
    policy(harness, notify="none")
    await harness.start()

    for to in ("telegram:-5", "direct"):
        card = await draft(harness, to=to)
        mission = harness.rows("outbox", id=card.id)[0].mission_id
        copies = harness.shown("Approve this", mission_id=mission)
        assert [post.address for post in copies] == [card.address, "slack:@ANA", "slack:@CHO"]
    card = await draft(harness)
    assert (harness.last(button="Approve").id, pinged(card)) == (card.id, set())


async def test_every_approver_of_a_large_team_is_mentioned(harness):
    people(harness).update({f"p{n}": {"slack": f"P{n}", "roles": "approver"} for n in range(9)})
    await harness.start()
    await draft(harness)
    assert len(set().union(*map(pinged, harness.shown()))) == 11


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"quorum": 3}, "it needs 3 × someone with the approver role, and there are 2"),
        ({"role": "finance", "escalate_to": "admin", "escalate_after": "9d"}, "there are 0"),
        ({"expires": "0s"}, "expire at once"),
    ],
)
async def test_a_policy_that_can_never_be_met_is_reported(harness, settings, words):
    harness.setup.config["approvals"] = {"TOOL_CALL": settings, "default": {"quorum": 2}}
    await harness.start()
    [warning] = await harness.ctx.read(settings_warnings)
    assert warning.startswith("approvals.TOOL_CALL can never be met") and words in warning
