"""Databases of other releases."""

import hashlib
import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta
from importlib.metadata import version
from pathlib import Path

import pytest

from core.base.errors import Refusal
from core.people.identity import Scope
from core.people.tokens import token_holder
from core.records.policy import policy_of
from core.services.approval_requests import ApprovalRequest, request_approval
from core.services.idempotency import KeyedRequest, once
from gateway.databases import open_unmigrated
from storage.migrations import known_versions, stored_version
from tests.fakes.command import printed, run
from tests.fakes.model import Calls
from tests.fakes.till import ask, refund

RELEASES = Path(__file__).parents[2] / "fixtures" / "releases"
VERSIONS = sorted(path.name for path in RELEASES.iterdir())
FIRST, *_, LATEST = known_versions()


def opened(setup):
    return closing(open_unmigrated(setup.home, setup.env))


def version_of(setup):
    with opened(setup) as db:
        return stored_version(db)


@pytest.mark.both_databases
async def test_an_upgrade_backs_up_the_database_as_it_was(outdated):
    assert await printed(outdated, "missions", "list") == []
    assert await printed(outdated, "missions", "list") == []

    [backup] = outdated.home.glob("backups/*")
    assert version_of(outdated) == LATEST
    outdated.env.pop("COUNTERSIGN_DATABASE_URL", None)
    assert (await run(outdated, "restore", backup, "--replace")).status == 0
    assert version_of(outdated) == FIRST
    with closing(sqlite3.connect(outdated.home / "countersign.db")) as db:
        facts = db.execute("SELECT * FROM facts WHERE id != 'restored'")
        assert facts.fetchall() == [("motto", "lose nothing")]


@pytest.mark.on_sqlite
async def test_nothing_is_migrated_under_a_running_gateway_or_without_a_backup(outdated):
    with opened(outdated) as db:
        async with db.holding("gateway.lock"):
            assert "Stop that gateway" in (await run(outdated, "missions", "list")).err
    (outdated.home / "backups").write_text("in the way")

    ran = await run(outdated, "missions", "list")

    assert ran.status == 1 and "needs an upgrade" in ran.err and version_of(outdated) == FIRST


@pytest.mark.both_databases
async def test_a_newer_database_is_refused_and_left_alone(offline_gateway):
    with opened(offline_gateway) as db, db.transaction() as tx:
        tx.connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")

    ran = await run(offline_gateway, "run")

    assert ran.status == 2 and "Install the newer release" in ran.err
    assert version_of(offline_gateway) == "9999"


def test_this_release_has_left_a_database():
    assert (RELEASES / version("countersign-gateway")).is_dir(), "Run: make release-fixture"


async def start_on_home_of(harness, release):
    """Returns the release's facts."""
    facts = json.loads((RELEASES / release / "facts.json").read_text())
    shutil.copytree(RELEASES / release / "home", harness.setup.home, dirs_exist_ok=True)
    harness.setup.config, harness.now = None, datetime.fromisoformat(facts["made_at"])
    await harness.start()
    return facts


@pytest.mark.on_sqlite
@pytest.mark.parametrize("release", VERSIONS)
async def test_every_releases_home_opens_verifies_and_goes_on(harness, release):
    setup, facts = harness.setup, await start_on_home_of(harness, release)

    assert {row.id: row.status for row in harness.rows("missions")} == facts["missions"]
    assert [row.hash for row in harness.rows("receipts")] == facts["receipts"]
    for mission in facts["missions"]:
        await run(setup, "receipts", "export", mission, "--out", f"{mission}.zip")
        assert (await run(setup, "receipts", "verify", f"{mission}.zip", "--complete")).status == 0
    for approval in harness.rows("approvals"):
        assert approval.deciders == policy_of(approval).deciders(approval.escalated)
    assert "Refunds go back" in (await run(setup, "memory", "list", "--all")).out
    assert await harness.ctx.read(token_holder, facts["token"])

    await harness.tap("cho", harness.last("Bring it in"), facts["approve_button"])
    assert harness.rows("missions", id=facts["waiting"])[0].status == "COMPLETED"

    schedules = await printed(setup, "schedules", "list")
    assert sum("Sum up the week" in json.dumps(one) for one in schedules) == 1
    audit = await printed(setup, "receipts", "audit", "--expect", facts["receipts"][-1])
    assert (audit["problems"], audit["receipts"]) == ([], len(facts["receipts"]) + 1)


@pytest.mark.on_sqlite
@pytest.mark.parametrize("release", [one for one in VERSIONS if not one.startswith("0.1.")])
async def test_the_matters_that_a_release_left_open_go_on(harness, model, release):
    await start_on_home_of(harness, release)

    model.script(
        "assistant", Calls(("document_extract", {"path": "order.txt"})), {"text": "Ordered."}
    )
    await harness.tap("ben", harness.last(button="Blue"), "Blue")
    assert harness.last("Ordered.")
    assert all(word in model.calls[-1].text for word in ("Blue", "frame size 56"))

    # The harness numbers its messages from the start again.
    assert await ask(harness, model, refund(150), id="later") is None
    assert (harness.setup.home / "plugins" / "till.txt").read_text() == "150.0\n"

    model.script("goal", {"next": "ask", "message": "Has the money arrived?"})
    await harness.wait("2d")
    assert harness.last("Reminder: ring the printer") and harness.last("Has the money arrived?")


@pytest.mark.on_sqlite
async def test_idempotency_keys_from_two_tables_still_hold(harness):
    def sha256(*parts):
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    setup, facts = harness.setup, json.loads((RELEASES / "0.1.0" / "facts.json").read_text())
    shutil.copytree(RELEASES / "0.1.0" / "home", setup.home, dirs_exist_ok=True)
    made, wanted = datetime.fromisoformat(facts["made_at"]), ("slack:C1", "Deploy", "All", None)
    with closing(sqlite3.connect(setup.home / "countersign.db")) as db, db:
        [(token,)] = db.execute("SELECT name FROM api_tokens")
        asked = (facts["waiting"], f"token:{token}", "r1", sha256(*wanted))
        db.execute("INSERT INTO external_requests VALUES (?, ?, ?, ?, NULL, NULL, 0, NULL)", asked)
        keyed = (sha256("me", "r2"), sha256("r2", "work"), f"{made:%Y-%m-%d %H:%M:%S.%f}")
        db.execute("INSERT INTO idempotency_keys VALUES (?, ?, 'first', ?)", keyed)
    setup.config, harness.now = None, made + timedelta(days=6)
    await harness.start()
    actor = replace(await harness.ctx.read(token_holder, facts["token"]), scopes={Scope.ASK})
    request = ApprovalRequest(to="slack:C1", title="Deploy", body="All")
    work = KeyedRequest(caller=("me",), key="r2", request=b"work")
    [approval] = harness.rows("approvals", mission_id=facts["waiting"])

    assert await harness.ctx.db.write(lambda tx: once(tx, work, lambda: "new")) == ("first", True)
    harness.now += timedelta(days=2)
    assert await harness.ctx.db.write(lambda tx: once(tx, work, lambda: "new")) == ("new", False)
    assert await request_approval(harness.ctx, actor, request, "r1") == (approval.id, True)
    with pytest.raises(Refusal, match="different request"):
        await request_approval(harness.ctx, actor, replace(request, body="Some"), "r1")
