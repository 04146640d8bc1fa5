"""Several processes share one PostgreSQL database, and nothing else."""

import io
import signal

import pytest

from core.receipts.bundle import bundle
from core.receipts.signing import Signer
from core.receipts.verifying import verify_bundle
from core.search.finding import wanted_terms
from storage.queries.search import asked_by, matching
from tests.fakes.model import Held
from tests.fakes.postgres import open_postgres
from tests.fakes.server import until

pytestmark = pytest.mark.on_postgresql
on_slack = pytest.mark.parametrize("chat", ["slack"], indirect=True)


def draft(body):
    return {"subject": "Your return", "body": body}


async def approve(chat, request):
    await chat.tap("ana", await chat.reply(request, button="Approve"), "Approve")
    await chat.reply(request, "Receipt")


@on_slack
async def test_a_frozen_worker_loses_its_mission_and_commits_nothing(chat, model, gateway):
    busy, stale = Held(draft("First.")), Held(draft("From the frozen worker."))
    model.script("writer", busy, stale, draft("From the gateway."))
    gateway.config["limits"] = {"concurrency": 1}
    gateway.env["COUNTERSIGN_TAKEOVER_AFTER"] = "4s"
    await gateway.start()
    await chat.say("ben", "run reply_desk Keep the gateway busy")
    await until(lambda: len(model.calls) == 1)
    worker = gateway.beside("worker")
    await worker.start_worker()
    request = await chat.say("ben", "run reply_desk Dana wants to return her bike")
    await until(lambda: len(model.calls) == 2)

    worker.process.send_signal(signal.SIGSTOP)
    busy.release()
    card = await chat.reply(request, button="Approve")
    stale.release()
    worker.process.send_signal(signal.SIGCONT)

    assert "From the gateway." in card.text
    assert "Going on after an interruption" in gateway.log

    # With the gateway frozen in turn, only the worker is left to finish the mission.
    gateway.process.send_signal(signal.SIGSTOP)
    [mission, _] = await worker.listing("missions")
    [approval] = [a for a in await worker.listing("approvals") if a["mission"] == mission["id"]]
    assert (await worker.cli("approvals", "approve", approval["id"])).status == 0
    await until(lambda: f"[{mission['id']}] Finished." in worker.log, lambda: worker.log)
    gateway.process.send_signal(signal.SIGCONT)
    await chat.reply(request, "Receipt")
    assert "frozen" not in chat.transcript()
    assert approval["revision"] == 1
    assert await worker.terminate() == 0


@on_slack
async def test_a_second_gateway_takes_over_and_both_outlast_the_database(chat, gateway, postgres):
    await gateway.start()
    second = gateway.beside("second")
    await second.start(ready=False)
    await until(lambda: "Another gateway has the chats" in second.log)
    assert "Standing by" in await second.until_answers("/readyz", 503)
    first = await chat.say("ben", "run reply_desk Dana wants to return her bike")
    await chat.reply(first, button="Approve")
    assert "is connected" not in second.log

    await gateway.kill()
    await second.until_answers("/readyz", 200)
    await approve(chat, first)

    postgres.kill()
    await chat.until(lambda: not chat.listening)
    assert "is not available" in await second.until_answers("/readyz", 503)
    assert b"countersign_database_up 0" in (await second.get("/metrics"))[1]
    during = await chat.say("ben", "run reply_desk Eli wants a refund")
    postgres.start()
    await approve(chat, during)
    assert "word-of-the" not in second.log
    assert await second.terminate() == 0


async def test_a_worker_makes_no_key_and_refuses_one_that_is_not_listed(offline_gateway):
    gateway, worker = offline_gateway, offline_gateway.beside("worker")
    asked = await gateway.cli("ask", "--crew", "reply_desk", "--approve", "Dana wants a refund")
    assert asked.status == 0 and "Receipt" in asked.out, asked.err

    without = await worker.cli("worker")
    assert without.status == 2 and "signing.key is missing" in without.err
    assert not (worker.home / "signing.key").exists()

    await worker.cli("receipts", "key")
    other = await worker.cli("worker")
    assert other.status == 2 and "but the database lists" in other.err

    assert "may sign now" in (await worker.cli("db", "admit-key")).out
    await worker.start_worker()


@pytest.mark.on_sqlite
async def test_a_home_moves_to_postgresql_with_its_receipts_and_open_work(
    offline_gateway, postgres
):
    gateway, url = offline_gateway, postgres.new_database(migrated=False)
    await gateway.cli("ask", "--crew", "reply_desk", "--approve", "Dana returns her tandem")
    await gateway.cli("ask", "--crew", "reply_desk", "Eli wants a refund")
    await gateway.start()
    refused = await gateway.cli("db", "copy", "--to", url)
    assert refused.status == 1 and "Stop it first" in refused.err
    await gateway.terminate()
    before = await gateway.listing("receipts")

    copied = await gateway.cli("db", "copy", "--to", url)

    assert "Copied 2 missions" in copied.out, copied.err
    again = await gateway.cli("db", "copy", "--to", url)
    assert again.status == 1 and "is not empty" in again.err
    gateway.env["COUNTERSIGN_DATABASE_URL"] = url
    (gateway.home / "countersign.db").unlink()
    assert await gateway.listing("receipts") == before
    [waiting] = [a for a in await gateway.listing("approvals") if a["status"] == "PENDING"]
    assert (await gateway.cli("approvals", "approve", waiting["id"])).status == 0
    await gateway.start_worker()
    await until(lambda: f"[{waiting['mission']}] Finished." in gateway.log, lambda: gateway.log)
    db = open_postgres(url)
    with db.snapshot() as tx:
        key = Signer(gateway.home / "signing.key").public_key
        chain = [
            verify_bundle(io.BytesIO(bundle(tx, receipt, complete=True)), key, complete=True)
            for receipt in tx.receipts.all()
        ]
        asker = tx.missions.first().requester
        found = matching(tx, wanted_terms("tandem"), asked_by(asker, or_in_a_shared_chat=False), 5)
    db.close()
    assert [one.predicate["previous"] for one in chain[1:]] == [one.hash for one in chain[:-1]]
    assert (len(chain), len(found)) == (4, 1)
