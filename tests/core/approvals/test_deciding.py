"""Who may decide, who hears of it, and what a tap that may not count does."""

import asyncio
from dataclasses import replace

import pytest

from core.chat.cards import Mention
from gateway.banner import settings_warnings
from tests.conftest import REPLY_DESK
from tests.fakes.team import draft, edit, newest, predicate, statuses


def policy(office, **settings):
    office.setup.config["approvals"] = {"default": settings}


def people(office):
    return office.setup.config["people"]


def pinged(post):
    lines = [*post.card.footer, *(getattr(block, "spans", ()) for block in post.card.blocks)]
    return {span.user for line in lines for span in line if isinstance(span, Mention)}


async def test_a_quorum_shows_who_has_signed_and_counts_nobody_twice(office):
    policy(office, quorum=2)
    people(office)["ana"]["slack"] = ["ANA", "ANA2"]
    await office.start()
    card = await draft(office)
    assert "needs 2 approvers" in card.text

    await office.tap("ana", card, "Approve")
    assert "1 of 2, signed by Ana" in office.again(card).text
    for account in ("ana", "ana2"):
        assert "You have approved this already" in (await office.tap(account, card, "Approve")).text
    assert statuses(office) == ["WAITING_APPROVAL"]

    await office.tap("cho", card, "Approve")
    assert "Approved by Ana and Cho" in office.again(card).text
    assert pinged(office.last("Receipt")) == {"BEN"}
    [signed] = predicate(office)["approvals"]
    assert (signed["status"], signed["quorum"], len(signed["signers"])) == ("APPROVED", 2, 2)


async def test_votes_at_the_same_moment_release_once(office):
    policy(office, quorum=2)
    await office.start()
    card = await draft(office)
    await asyncio.gather(*(office.tap(user, card, "Approve") for user in ("ana", "cho") * 3))
    assert (len(office.rows("votes")), len(office.rows("deliverables"))) == (2, 1)


async def test_two_accounts_count_once_as_soon_as_they_are_listed_as_one_person(office):
    policy(office, quorum=3)
    office.setup.env["SLACK_ALLOWED_USERS"] = "DEV,DEV2"
    await office.start()
    card = await draft(office)
    await office.tap("dev", card, "Approve")
    await office.tap("dev2", card, "Approve")

    people(office)["dev"] = {"slack": ["DEV", "DEV2"], "roles": ["approver"]}
    await office.start()
    await office.tap("ana", card, "Approve")
    assert "2 of 3, signed by Dev and Ana" in office.again(card).text


async def test_a_vote_lapses_with_the_role_and_is_not_named_as_a_signature(office):
    policy(office, quorum=2)
    people(office)["dev"] = {"slack": "DEV", "roles": ["approver"]}
    await office.start()
    card = await draft(office)
    await office.tap("cho", card, "Approve")

    people(office)["cho"]["roles"] = ["member"]
    await office.start()
    await office.tap("ana", card, "Approve")
    assert "1 of 2, signed by Ana" in office.again(card).text
    assert "approver role" in (await office.tap("cho", card, "Reject")).text

    await office.tap("dev", card, "Approve")
    assert "Approved by Ana and Dev" in office.again(card).text
    assert "Ana and Dev approved revision 1" in office.last("Receipt").text


async def test_a_role_that_is_given_back_does_not_leave_the_card_stuck(office):
    policy(office, quorum=2)
    await office.start()
    card = await draft(office)
    for roles, voter in ((["member"], "cho"), (["approver"], "ana")):
        await office.tap(voter, card, "Approve")
        people(office)["cho"]["roles"] = roles
        await office.start()
    await office.tap("ana", card, "Approve")
    assert "Approved by Cho and Ana" in office.again(card).text


async def test_one_rejection_settles_and_the_requester_is_told(office):
    policy(office, quorum=2)
    await office.start()
    card = await draft(office)
    await office.tap("ana", card, "Approve")
    await office.tap("cho", card, "Reject")

    assert "Rejected by Cho" in office.again(card).text
    assert pinged(office.last("Nothing was released")) == {"BEN"}
    assert (statuses(office), office.rows("deliverables")) == (["REJECTED"], [])
    await office.say("cho", "Too generous", under=card.root)
    assert "Too generous" in office.again(card).text


async def test_without_self_approval_the_requester_and_the_editor_need_someone_else(office):
    policy(office, self_approval=False)
    people(office)["dev"] = {"slack": "DEV", "roles": ["approver"]}
    await office.start()
    card = await draft(office, "ana")
    assert pinged(card) == {"CHO", "DEV"}
    assert "other than you" in (await office.tap("ana", card, "Approve")).text

    await edit(office, "cho", card, body="Keep the bike.")
    card = newest(office, card)
    assert "other than you" in (await office.tap("cho", card, "Approve")).text
    await edit(office, "dev", card, body="Keep the bike, with our thanks.")
    card = newest(office, card)
    assert "other than you" in (await office.tap("dev", card, "Approve")).text
    await office.tap("cho", card, "Approve")
    assert statuses(office) == ["COMPLETED"]


async def test_a_crew_and_a_channel_tighten_a_policy_and_cannot_loosen_it(office):
    office.setup.config["approvals"] = {"EMAIL_DRAFT": {"quorum": 2, "self_approval": False}}
    looser = {"quorum": 1, "self_approval": True, "expires": "30d", "role": "finance"}
    office.setup.config["channels"] = {"slack:C1": {"approvals": {"default": looser}}}
    office.setup.add_crew(REPLY_DESK + "approvals: {EMAIL_DRAFT: {expires: 2h}}")
    people(office)["ben"]["roles"].append("finance")
    await office.start()
    card = await draft(office, "ana")

    [approval] = office.rows("approvals")
    rules = [approval.policy[name] for name in ("quorum", "self_approval", "expires")]
    assert rules == [2, False, 7200]
    assert "too few people may approve it" in card.text
    for user in ("ben", "cho"):
        refusal = await office.tap(user, card, "Approve")
        assert refusal.text == "Only someone with the approver and finance roles can approve this."


async def test_a_forged_stale_or_replayed_tap_changes_nothing_and_is_explained(office):
    await office.start()
    card = await draft(office)
    posts = len(office.shown())
    for user, post, button, why in [
        ("ana", card, "approve:0000000000000000", "no record of that button"),
        ("ana", card, "nonsense", "no record of that button"),
        ("ana", replace(card, address="slack:C2"), "Approve", "no record of that button"),
        ("ben", card, "Approve", "Only someone with the approver role"),
        ("eve", card, "Reject", "Only someone with the approver role"),
        ("eve", card, "Request changes", "Only someone with the approver role"),
        ("ben", card, "Edit", "Only someone with the approver role"),
    ]:
        assert why in (await office.tap(user, post, button)).text
    assert "approver role" in (await office.tap("ben", card, "Edit", {"body": "Mine."})).text
    assert (office.rows("votes"), len(office.shown())) == ([], posts)

    await office.tap("ana", card, "Approve")
    for label in card.buttons:
        assert "settled already: Approved by Ana" in (await office.tap("cho", card, label)).text
    assert (len(office.rows("votes")), len(office.rows("deliverables"))) == (1, 1)


async def test_every_copy_of_a_card_stays_in_step(office):
    policy(office, quorum=2, notify="dm")
    office.setup.config["channels"] = {"slack:C1": {"approvals_to": "slack:C9"}}
    await office.start()
    await draft(office)
    copies = {post.address: post for post in office.shown("Approve this")}
    assert [*copies] == ["slack:C1", "slack:C9", "slack:@ANA", "slack:@CHO"]
    assert not any(map(pinged, copies.values()))

    await office.tap("ana", copies["slack:@ANA"], "Approve")
    assert len(office.shown("1 of 2, signed by Ana")) == 4
    await edit(office, "cho", copies["slack:C9"], body="Keep the bike.")
    assert [post.buttons for post in office.shown("Replaced")] == [{}] * 4
    await office.tap("ana", newest(office, copies["slack:C1"]), "Approve")
    await office.tap("cho", newest(office, copies["slack:@CHO"]), "Approve")
    assert [post.buttons for post in office.shown("Approved by Ana and Cho")] == [{}] * 4
    assert [post.address for post in office.shown("Receipt")] == ["slack:C1"]


async def test_approvers_who_cannot_see_the_thread_get_the_card_directly(office):
    office.setup.env["TELEGRAM_BOT_TOKEN"] = "1:never-used"
    people(office)["ben"]["telegram"] = "BEN"
    policy(office, notify="none")
    await office.start()

    for to in ("telegram:-5", "direct"):
        card = await draft(office, to=to)
        mission = office.rows("outbox", id=card.id)[0].mission_id
        copies = office.shown("Approve this", mission_id=mission)
        assert [post.address for post in copies] == [card.address, "slack:@ANA", "slack:@CHO"]
    card = await draft(office)
    assert (office.last(button="Approve").id, pinged(card)) == (card.id, set())


async def test_every_approver_of_a_large_team_is_mentioned(office):
    people(office).update({f"p{n}": {"slack": f"P{n}", "roles": "approver"} for n in range(9)})
    await office.start()
    await draft(office)
    assert len(set().union(*map(pinged, office.shown()))) == 11


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"quorum": 3}, "it needs 3 × someone with the approver role, and there are 2"),
        ({"role": "finance", "escalate_to": "admin", "escalate_after": "9d"}, "there are 0"),
        ({"expires": "0s"}, "expire at once"),
    ],
)
async def test_a_policy_that_can_never_be_met_is_reported(office, settings, words):
    office.setup.config["approvals"] = {"TOOL_CALL": settings, "default": {"quorum": 2}}
    await office.start()
    [warning] = await office.desk.read(settings_warnings)
    assert warning.startswith("approvals.TOOL_CALL can never be met") and words in warning
