"""Several processes share one PostgreSQL database, and nothing else."""

import io
import signal
from contextlib import closing

import pytest

from core.base.signing import Signer
from core.knowledge.search import wanted_terms
from core.people.permissions import Level
from core.receipts.bundle import bundle_of
from core.receipts.verifying import verify_bundle
from gateway.environment import GATEWAY_LOCK
from storage.files import holding
from storage.queries.search import matching
from storage.queries.visibility import Viewer, usable_by
from tests.fakes.gateway import METRICS_TOKEN
from tests.fakes.model import Held
from tests.fakes.postgres import open_postgres
from tests.fakes.server import until

pytestmark = pytest.mark.on_postgresql
on_slack = pytest.mark.parametrize("chat", ["slack"], indirect=True)


def draft(body):
    return {"subject": "Your return", "body": body}


def rows(url, table, **where):
    """Far quicker than starting a command that lists them."""
    with closing(open_postgres(url)) as db, db.snapshot() as tx:
        return getattr(tx, table).all(**where)


async def approve(chat, request):
    await chat.tap("ana", await chat.reply(request, button="Approve"), "Approve")
    await chat.reply(request, "Receipt")


@on_slack
async def test_a_frozen_worker_loses_its_mission_and_commits_nothing(
    chat, model, gateway, database_url
):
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
    approval = max(rows(database_url, "approvals"), key=lambda row: row.created_at)
    assert (await worker.cli("approvals", "approve", approval.id)).status == 0
    await until(lambda: f"[{approval.mission_id}] Finished." in worker.log, lambda: worker.log)
    gateway.process.send_signal(signal.SIGCONT)
    await chat.reply(request, "Receipt")
    assert "frozen" not in chat.transcript()
    calls = rows(database_url, "model_calls", log=approval.mission_id)
    assert [call.status for call in calls] == ["LOST", "FINISHED"]
    assert await worker.terminate() == 0


@on_slack
async def test_a_second_gateway_takes_over_and_both_outlast_the_database(chat, gateway, postgres):
    gateway.env["COUNTERSIGN_METRICS_TOKEN"] = METRICS_TOKEN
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

    async def names_the_outage():
        """The lost lock is noticed a moment before the lost database."""
        return "is not available" in await second.until_answers("/readyz", 503)

    await until(names_the_outage, lambda: second.log)
    assert "countersign_database_up 0" in await second.metrics()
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

    Signer(worker.home / "signing.key").public_pem()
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
    with holding(gateway.home / GATEWAY_LOCK):
        refused = await gateway.cli("db", "copy", "--to", url)
    assert refused.status == 1 and "Stop it first" in refused.err

    copied = await gateway.cli("db", "copy", "--to", url)

    assert "Copied 2 missions" in copied.out, copied.err
    again = await gateway.cli("db", "copy", "--to", url)
    assert again.status == 1 and "is not empty" in again.err
    gateway.env["COUNTERSIGN_DATABASE_URL"] = url
    (gateway.home / "countersign.db").unlink()
    [waiting] = rows(url, "approvals", status="PENDING")
    assert (await gateway.cli("approvals", "approve", waiting.id)).status == 0
    await gateway.start_worker()
    await until(lambda: f"[{waiting.mission_id}] Finished." in gateway.log, lambda: gateway.log)
    with closing(open_postgres(url)) as db, db.snapshot() as tx:
        key = Signer(gateway.home / "signing.key").public_key
        chain = [
            verify_bundle(
                io.BytesIO(bundle_of(tx, receipt, Level.RECORD).whole(tx)), key, complete=True
            )
            for receipt in tx.receipts.all()
        ]
        asker = tx.missions.first().requester
        nobody_else = Viewer(person=asker, roles=frozenset(), sees_all=False, sees_shared=False)
        found = matching(tx, wanted_terms("tandem"), usable_by(tx, nobody_else), 5)
    assert [one.predicate["previous"] for one in chain[1:]] == [one.hash for one in chain[:-1]]
    assert (len(chain), len(found)) == (4, 1)
