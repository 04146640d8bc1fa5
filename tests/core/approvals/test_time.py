"""Reminders, escalation, expiry and Reopen."""

from dataclasses import replace
from datetime import timedelta

import pytest

from core.approvals.asking import ask_without_steps
from core.approvals.content import Content
from core.approvals.policy import policy_for
from core.chat.addresses import Address, Thread
from core.people.identity import person_by_handle
from storage.statuses import ApprovalKind
from tests.fakes.model import Http
from tests.fakes.team import draft, edit, newest, statuses


async def test_reminders_go_to_those_who_have_not_signed_and_survive_a_restart(office):
    office.setup.config["approvals"] = {"default": {"quorum": 2}}
    await office.start()
    card = await draft(office)
    await office.tap("ana", card, "Approve")
    await office.wait("23h")
    assert office.shown("still waits") == []

    await office.start()
    await office.wait("1h")
    [reminder] = office.shown("still waits")
    assert "For Cho\n" in reminder.text and reminder.root == card.root
    await office.wait("4d")
    assert len(office.shown("still waits")) == 2

    await office.tap("cho", card, "Approve")
    await office.wait("9d")
    assert (len(office.shown("still waits")), office.rows("jobs", status="QUEUED")) == (2, [])


async def test_a_direct_reminder_skips_whoever_signed_and_a_new_approver_gets_the_card(office):
    office.setup.config["approvals"] = {"default": {"quorum": 2, "notify": "dm"}}
    await office.start()
    await office.tap("ana", await draft(office), "Approve")
    office.setup.config["people"]["dev"] = {"slack": "DEV", "roles": ["approver"]}
    await office.start()
    await office.wait("1d")
    assert [post.address for post in office.shown("still waits")] == ["slack:C1", "slack:@CHO"]
    assert "1 of 2" in office.last(button="Approve", address="slack:@DEV").text


async def test_escalation_lets_a_second_role_decide_and_reaches_it_wherever_it_is(office):
    rules = {"escalate_to": "owner", "escalate_after": "4h", "remind": "0s"}
    office.setup.config["approvals"] = {"default": rules}
    office.setup.env["TELEGRAM_BOT_TOKEN"] = "1:never-used"
    office.setup.config["people"]["dev"] = {"slack": "DEV", "roles": ["owner"]}
    office.setup.config["people"]["eve"] = {"telegram": "EVE", "roles": ["owner"]}
    await office.start()
    card = await draft(office)
    assert "approver role can" in (await office.tap("dev", card, "Approve")).text

    await office.start()
    await office.wait("4h")
    await office.wait("3d")
    [notice] = office.shown("or the owner role may decide")
    assert "Dev" in notice.text
    await office.tap("eve", office.last(button="Approve", address="telegram:@EVE"), "Approve")
    assert "Approved by Eve" in office.again(card).text


async def test_a_tap_after_the_deadline_decides_nothing_even_before_the_clock_has_noticed(office):
    await office.start()
    card = await draft(office)
    office.now += timedelta(days=7)
    assert "has expired" in (await office.tap("ana", card, "Approve", settle=False)).text
    await office.wait("0s")
    assert (statuses(office), statuses(office, "approvals")) == (["CANCELLED"], ["EXPIRED"])


async def test_reopening_keeps_the_edited_text_its_editors_bar_and_the_link(office, model):
    office.setup.config["approvals"] = {"default": {"self_approval": False, "remind": "0s"}}
    await office.start()
    card = await draft(office, link="https://chat.example/t/1")
    await edit(office, "cho", card, body="Keep the bike.")

    for _ in range(2):
        await office.wait("7d")
        expired = office.last("Expired", button="Reopen")
        assert "requester or an approver" in (await office.tap("eve", expired, "Reopen")).text
        await office.tap("ben", expired, "Reopen")
        assert "already" in (await office.tap("ben", expired, "Reopen")).text
        assert not any("Reopen" in post.buttons for post in office.shown())

    card = newest(office, card)
    assert "Keep the bike." in card.text and len(model.calls) == 1
    assert "other than you" in (await office.tap("cho", card, "Approve")).text
    await office.say("ana", "pending")
    assert "https://chat.example/t/1" in office.last("Waiting for your decision").text
    await office.tap("ana", card, "Approve")
    assert statuses(office) == ["CANCELLED", "CANCELLED", "COMPLETED"]


async def test_a_retry_after_changes_to_a_reopened_card_writes_a_new_draft(office, model):
    await office.start()
    card = await draft(office)
    await office.wait("7d")
    await office.tap("ben", office.again(card), "Reopen")
    model.script("writer", Http(401), {"subject": "Return", "body": "Shorter now."})
    await office.tap("ana", newest(office, card), "Request changes", {"note": "Shorter."})
    await office.tap("ana", office.last(button="Retry"), "Retry")
    assert "Shorter now." in newest(office, card).text


async def test_a_requester_who_lost_access_cannot_reopen(office):
    await office.start()
    card = await draft(office)
    await office.wait("7d")
    office.setup.config["people"]["ben"]["roles"] = []
    await office.start()
    assert "member role" in (await office.tap("ben", office.again(card), "Reopen")).text


async def test_what_one_person_decides_alone_stays_theirs_when_reopened(office):
    def ask(desk, tx):
        ben, kind = person_by_handle(desk, tx, "ben"), ApprovalKind.FOLLOW_UP
        alone = replace(policy_for(desk, kind), only=ben.id)
        threads = [Thread(Address("slack", "C1"), "m0")]
        content = Content(body="Call Dana.")
        ask_without_steps(desk, tx, kind, content, ben, threads, private=False, policy=alone)

    await office.start()
    await office.desk.write(ask)
    await office.wait("7d")
    await office.tap("ben", office.last(button="Reopen"), "Reopen")
    card = office.last(button="Approve")
    assert "person whom it concerns" in (await office.tap("ana", card, "Approve")).text
    await office.tap("ben", card, "Approve")
    assert statuses(office) == ["CANCELLED", "COMPLETED"]


async def test_pending_lists_only_what_still_waits_for_you(office):
    office.setup.config["approvals"] = {"default": {"quorum": 2}}
    await office.start()
    await office.tap("ana", await draft(office), "Approve")
    for user, expected in [("ana", "Nothing"), ("ben", "Nothing"), ("cho", "Your return")]:
        assert expected in office.last(root=await office.say(user, "pending")).text


@pytest.mark.both_databases
async def test_pending_finds_an_old_approval_behind_any_number_of_newer_ones(office):
    await office.start()
    await draft(office)
    await office.wait("1m")
    await draft(office, to="slack:C2")

    def crowd(tx):
        newer = tx.approvals.first("-created_at")
        revision = tx.revisions.first(approval_id=newer.id)
        for copy in (f"copy{number}" for number in range(250)):
            tx.approvals.add(replace(newer, id=copy, key=copy))
            tx.revisions.add(replace(revision, id=copy, approval_id=copy))

    await office.desk.db.write(crowd)
    here = office.last(root=await office.say("ana", "pending")).text
    await office.say("ana", "pending", to="direct")

    assert here.count("Your return") == 1 and "251 more not shown" in here
    assert office.last("242 more not shown").text.count("Your return") == 10


async def test_the_role_that_was_called_in_finds_the_card_under_pending(office):
    office.setup.config["approvals"] = {"default": {"escalate_to": "owner", "escalate_after": "4h"}}
    office.setup.config["people"]["dev"] = {"slack": "DEV", "roles": ["member", "owner"]}
    await office.start()
    await draft(office)
    await office.say("dev", "pending")
    assert "Nothing here waits" in office.last().text

    await office.wait("4h")
    await office.say("dev", "pending")

    assert "Waiting for your decision" in office.last().text


async def test_status_and_stop_find_a_mission_behind_a_hundred_newer_ones(office):
    await office.start()
    await draft(office)
    [old], [where] = office.rows("missions"), office.rows("destinations")

    def bury(tx):
        for id in map(str, range(120)):
            tx.missions.add(replace(old, id=id, receipt_token=id, status="COMPLETED"))
            tx.destinations.add(replace(where, id=0, mission_id=id, root=id))

    await office.desk.db.write(bury)
    await office.say("ben", "status")
    assert old.id in office.last().text

    await office.say("ben", "stop")
    assert office.rows("missions", id=old.id)[0].status == "CANCELLED"
