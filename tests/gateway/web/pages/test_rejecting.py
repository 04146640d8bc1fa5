"""A rejection's reason is on record, however and whenever it is given, and its deadline closes."""

import io
import zipfile

import pytest

from core.base.audit import LATE_REASON, record
from core.receipts.chain_audit import audit_receipts
from core.receipts.issuing import issue_receipt
from core.receipts.verifying import verify_bundle
from gateway.wiring import terminal_actor
from tests.fakes.model import Http

ASK = "run reply_desk Dana wants to return her bike"
REASON = "Far too curt"
CHASER = """
name: chaser
description: Asks for money by a day.
steps:
  - {name: due, tool: deadline_create, with: {title: Refund, due: "2027-03-09"}}
  - {name: letter, prompt: Write.}
deliverable: {kind: DRAFT, body: "{{ letter.text }}", approval: EMAIL_DRAFT}
"""


async def problems(harness):
    def audit(ctx, tx):
        return audit_receipts(ctx, tx, terminal_actor(ctx, tx)).problems

    return await harness.ctx.read(audit)


async def in_the_browser_chat(harness, ana):
    await ana.chat(ASK)
    await ana.submit("/chat/tap", button=await ana.button("Reject"))
    await ana.submit("/chat/tap", button=await ana.button("Add a reason"), **{"input-note": REASON})


async def on_the_approval_page(harness, ana):
    await harness.say("ben", ASK)
    (revision,) = harness.rows("revisions")
    path = f"/approvals/{revision.approval_id}"
    await ana.submit(path, revision=revision.id, choice="REJECT", note=REASON)


async def by_a_reply(harness, ana):
    root = await harness.say("ben", ASK)
    await harness.tap("ana", harness.last(button="Reject", room="slack:C1"), "Reject")
    await harness.say("ana", REASON, under=root)


async def on_a_copy_of_the_card(harness, ana):
    await harness.say("ben", ASK, to="direct")
    copy = next(p for p in harness.shown() if "Reject" in p.buttons and "ANA" in p.address)
    await harness.tap("ana", copy, "Reject")
    offer = harness.last(button="Add a reason", address=copy.address)
    await harness.tap("ana", offer, "Add a reason", {"note": REASON})


@pytest.mark.parametrize(
    "reject", [in_the_browser_chat, on_the_approval_page, by_a_reply, on_a_copy_of_the_card]
)
async def test_the_reason_is_in_the_receipt_and_on_the_missions_page(browse, harness, reject):
    ana, anyone = await browse("ana"), await browse()
    await reject(harness, ana)

    (mission,), newest = harness.rows("missions"), harness.rows("receipts")[-1]
    assert f"Ana rejected revision 1: “{REASON}”" in await ana.read(f"/missions/{mission.id}")
    page = await anyone.read(f"/r/{mission.receipt_token}")
    assert f"Ana rejected revision 1 “{REASON}”" in page and "Not valid" not in page
    bundle = io.BytesIO((await anyone.get(f"/r/{mission.receipt_token}/bundle.zip")).content)
    verify_bundle(bundle, *harness.ctx.services.signer.public_keys.values())
    with zipfile.ZipFile(bundle) as files:
        assert any(REASON.encode() in files.read(name) for name in files.namelist())
    assert REASON in harness.last(f"Receipt {newest.hash[:12]}").text
    assert not any("Add a reason" in post.buttons for post in harness.shown())
    assert await problems(harness) == []


@pytest.mark.parametrize(("kind", "signed"), [(LATE_REASON, False), ("vote.cast", True)])
async def test_only_a_signed_reason_may_follow_a_missions_end(browse, harness, kind, signed):
    await on_the_approval_page(harness, await browse("ana"))
    (mission,) = harness.rows("missions")

    def append(ctx, tx):
        record(tx, mission.id, kind, {})
        if signed:
            issue_receipt(ctx, tx, mission.id)

    await harness.ctx.write(append)
    assert "after the mission had ended" in (await problems(harness))[0]


@pytest.mark.parametrize("retried", [False, True])
async def test_a_rejected_letters_deadline_closes_and_a_new_draft_gets_its_own(
    harness, model, retried
):
    harness.setup.add_crew(CHASER)
    model.script("letter", *[Http(401)] * retried)
    model.always("letter", {"text": "Please pay."})
    await harness.start()
    root = await harness.say("ben", "run chaser Acme owes us")
    if retried:
        await harness.tap("ben", harness.last(button="Retry"), "Retry")
    await harness.tap("ana", harness.last(button="Reject", room="slack:C1"), "Reject")

    assert harness.last("Its deadline is closed.")
    assert [deadline.status for deadline in harness.rows("deadlines")] == ["done"]
    assert harness.rows("jobs", kind="WATCH_DEADLINE", status="QUEUED") == []

    model.script("triage", {"intent": "follow_up"})
    await harness.say("ben", "write it again, softer", under=root, addressed=True)
    assert sorted(deadline.status for deadline in harness.rows("deadlines")) == ["done", "open"]
