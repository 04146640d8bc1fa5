"""What a receipt says, and how receipts relate to each other."""

import hashlib
import json

import pytest

from core.receipts.verifying import BadBundle
from tests.fakes.bundles import unpacked, verified
from tests.fakes.model import Http

REQUEST = "run reply_desk Dana wants to return her bike"


async def test_two_exports_agree_across_a_restart_and_with_the_thread(approved, export):
    first = export()
    await approved.wait("3d")
    await approved.start()

    assert export() == first
    digest = hashlib.sha256(unpacked(first)["events.jsonl"]).hexdigest()
    assert verified(approved, first, complete=True).hash == digest
    assert approved.last(f"Receipt {digest[:12]}")


async def test_the_later_log_extends_the_earlier(approved, export):
    receipts = approved.rows("receipts")
    earlier, later = (unpacked(export(receipt))["events.jsonl"] for receipt in receipts)

    statuses = [verified(approved, export(receipt)).predicate["status"] for receipt in receipts]
    assert statuses == ["WAITING_APPROVAL", "COMPLETED"]
    assert later.startswith(earlier)
    assert b"vote.cast" in later.removeprefix(earlier)


async def test_previous_chains_the_receipts_of_all_missions(harness, export):
    await harness.start()
    for _ in range(3):
        await harness.say("ben", REQUEST, settle=False)
    await harness.settle()
    for card in harness.shown("Approve this"):
        await harness.tap("ana", card, "Approve", settle=False)
    await harness.settle()

    chain = [verified(harness, export(receipt)) for receipt in harness.rows("receipts")]

    assert len(chain) == 6
    assert [one.predicate["previous"] for one in chain] == ["0" * 64, *(c.hash for c in chain[:-1])]


async def test_a_decision_names_the_exact_content_and_no_name(approved, export):
    files, predicate = unpacked(export()), verified(approved, export()).predicate

    [decision] = predicate["decisions"]
    content = json.loads(files[f"blobs/{decision['digest']}"].partition(b"\n")[2])
    assert content["body"] == "Bring the bike in any weekday."
    assert (decision["choice"], decision["door"]) == ("APPROVE", "slack")
    unerasable = files["events.jsonl"].decode() + json.dumps(predicate)
    assert [word for word in ("Ana", "ANA", "Ben", "Dana", "bike") if word in unerasable] == []


async def test_the_threads_bundle_withholds_what_the_thread_did_not_see(approved, export):
    shared = export(complete=False)
    in_thread, in_all = (b"".join(unpacked(data).values()) for data in (shared, export()))

    assert b"Write a short, kind reply." in in_all
    assert b"Write a short, kind reply." not in in_thread
    assert b"Bring the bike in any weekday." in in_thread
    found = verified(approved, shared)
    assert found.hash == verified(approved, export()).hash
    missing = unpacked(export()).keys() - unpacked(shared).keys()
    assert {f"blobs/{blob}" for blob in found.withheld} == missing
    with pytest.raises(BadBundle, match="withheld"):
        verified(approved, shared, complete=True)


async def test_erasing_a_blob_leaves_the_proof_whole(approved, export):
    before, [request] = verified(approved, export()), approved.rows("inbox")

    await approved.ctx.db.write(lambda tx: tx.blobs.remove(id=request.content))

    after = verified(approved, export())
    assert (after.hash, after.withheld) == (before.hash, (request.content,))


@pytest.mark.parametrize("status", ["FAILED", "REJECTED", "CANCELLED"])
async def test_a_mission_that_ends_badly_has_a_receipt_too(harness, model, export, status):
    if status == "FAILED":
        model.script("writer", Http(401, {"error": {"message": "Bad key."}}))
    await harness.start()
    request = await harness.say("ben", REQUEST)
    if status == "REJECTED":
        await harness.tap("ana", harness.last(button="Reject"), "Reject")
    if status == "CANCELLED":
        await harness.say("ben", "stop", under=request)

    found = verified(harness, export(), complete=True)

    assert found.predicate["status"] == status
    assert harness.last(f"Receipt {found.hash[:12]}", root=request)
    assert model.key.encode() not in b"".join(unpacked(export()).values())
