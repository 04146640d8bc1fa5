from dataclasses import replace

import pytest

from core.base.errors import Refusal
from core.base.signing import Signer
from core.receipts.chain_audit import audit_receipts
from core.receipts.keys import register_key
from storage.queries.erasure import delete_rows_of
from storage.tables.record import RemovedReceipt
from tests.fakes.history import actor, approved, drafted


class Undo(Exception):
    pass


def audit_after(harness, tamper, **options):
    """The problems that an audit finds once `tamper` has been at the database."""
    ana = actor(harness)
    with pytest.raises(Undo) as undone, harness.ctx.db.transaction() as tx:
        tamper(tx)
        raise Undo(audit_receipts(harness.ctx, tx, ana, **options).problems)
    return "\n".join(undone.value.args[0])


async def test_whatever_is_removed_or_altered_is_noticed(harness):
    await harness.start()
    first, second, last = [await approved(harness) for _ in range(3)]
    await drafted(harness)
    waited, ended = harness.rows("receipts", mission_id=second)
    event = harness.rows("events", log=second, kind="vote.cast")[0]
    vote = harness.rows("votes")[0]

    def passed_off_as_demo(tx):
        tx.removed_receipts.add(RemovedReceipt(envelope=waited.envelope))
        tx.receipts.remove(id=waited.id)

    def moved(tx):
        tx.receipts.change({"id": 1000}, id=waited.id)

    assert audit_after(harness, lambda tx: None) == ""
    forged = ended.envelope.replace(b'"payload":"ewog', b'"payload":"ewoJ')
    for tamper, said in [
        (lambda tx: tx.receipts.remove(id=waited.id), f"follows receipt {waited.hash[:12]}"),
        (lambda tx: delete_rows_of(tx, [first]), "which was removed"),
        (moved, "removed, moved or altered"),
        (passed_off_as_demo, "is no demo"),
        (lambda tx: tx.receipts.remove(mission_id=last), f"Mission {last} has ended, but"),
        (lambda tx: tx.receipts.update(ended.id, envelope=forged), "was altered"),
        (lambda tx: tx.receipts.update(ended.id, envelope=b"{}"), "not a DSSE envelope"),
        (lambda tx: tx.receipts.update(ended.id, status="FAILED"), "row does not say"),
        (lambda tx: tx.events.remove(id=event.id), "not the one that was signed"),
        (lambda tx: tx.events.update(event.id, line="{}\n"), "not the one that was signed"),
        (lambda tx: tx.events.update(event.id, kind="other"), f"row of event {event.seq}"),
        (lambda tx: tx.blobs.update(event.blob, data=b"x"), f"of mission {second} was altered"),
        (lambda tx: tx.blobs.remove(id=event.blob), "1 blob that nobody erased"),
        (lambda tx: tx.votes.update(vote.id, person="other"), "stored votes"),
        (lambda tx: tx.revisions.change({"digest": event.blob}, number=1), "stored approvals"),
        (lambda tx: tx.deliverables.change({"content": "0"}, mission_id=first), "stored result"),
        (lambda tx: tx.missions.update(first, status="FAILED"), "mission's row"),
    ]:
        assert said in audit_after(harness, tamper)


async def test_the_newest_missions_being_cut_off_shows_only_against_a_kept_hash(harness):
    await harness.start()
    await approved(harness)
    newest = await approved(harness)
    kept = harness.rows("receipts")[-1].hash[:12].upper()

    def cut(tx):
        delete_rows_of(tx, [newest])

    assert audit_after(harness, cut) == ""
    assert audit_after(harness, lambda tx: None, expected=[kept]) == ""
    assert "No receipt has the expected hash" in audit_after(harness, cut, expected=[kept])
    with pytest.raises(Refusal, match="12 to 64"):
        await harness.ctx.read(audit_receipts, actor(harness), ["abc"])
    with pytest.raises(Refusal, match="Only an admin"):
        await harness.ctx.read(audit_receipts, actor(harness, "cho"))


async def test_receipts_of_an_earlier_key_need_that_key(harness, tmp_path):
    await harness.start()
    await approved(harness)
    old = harness.ctx.services.signer.public_key
    harness.ctx.services = replace(harness.ctx.services, signer=Signer(tmp_path / "new.key"))
    with pytest.raises(Refusal, match="give the public key with --key"):
        await harness.ctx.read(audit_receipts, actor(harness))
    await harness.ctx.write(register_key)
    await approved(harness)

    assert "signed with another key" in audit_after(harness, lambda tx: None)
    assert audit_after(harness, lambda tx: None, older_keys=[old]) == ""
