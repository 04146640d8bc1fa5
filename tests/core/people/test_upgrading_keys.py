"""A home of release 0.1.0, in which a person was their key, and keys had changed.

Each person asked for one draft before the change and one after. The key alice became alicia, and
her first draft still waits. DEV was listed, after making a memory and a schedule. The key eve got
another account. The account DESK went from gus to hal.
"""

import lzma
import shutil
from contextlib import closing
from pathlib import Path

import pytest
import yaml
from alembic import command

from core.records.content import brief_of
from gateway.databases import open_unmigrated
from storage.copying import _copy, _tables_in
from storage.migrations import alembic_config, stored_version
from tests.fakes.command import printed, run
from tests.fakes.history import actor
from tests.fakes.team import statuses

HOME = Path(__file__).parents[2] / "fixtures" / "people_by_key"


@pytest.fixture
async def upgraded(request, harness, database_kind):
    setup = harness.setup
    setup.config = yaml.safe_load((HOME / "config.yaml").read_text())
    shutil.copy(HOME / "signing.key", setup.home)
    stored = lzma.decompress((HOME / "countersign.db.xz").read_bytes())
    (setup.home / "countersign.db").write_bytes(stored)
    if database_kind == "postgresql":
        url = request.getfixturevalue("postgres").new_database(migrated=False)
        setup.env["COUNTERSIGN_DATABASE_URL"] = url
        with (
            closing(open_unmigrated(setup.home, {})) as file,
            closing(open_unmigrated(setup.home, setup.env)) as server,
            file.snapshot() as old,
            server.transaction() as new,
        ):
            command.upgrade(alembic_config(new.connection), stored_version(file))
            for table in _tables_in(old.connection):
                _copy(table, old.connection, new.connection)
    await harness.start()
    return harness


def requests_of(harness, handle):
    with harness.ctx.db.snapshot() as tx:
        own = tx.missions.all(requester=actor(harness, handle).person.id, crew="reply_desk")
        return {brief_of(tx, mission).request for mission in own}


@pytest.mark.both_databases
async def test_an_upgrade_gives_back_what_a_change_of_keys_had_taken(upgraded):
    assert {key: requests_of(upgraded, key) for key in ("alicia", "dev", "eve", "gus", "hal")} == {
        "alicia": {"alice before", "alice after"},
        "dev": {"dev before", "dev after"},
        "eve": set(),
        "gus": {"gus before", "gus after"},
        "hal": {"hal after"},
    }
    assert requests_of(upgraded, "slack:EVE") == {"eve before"}
    waiting = upgraded.last(button="Approve", address="slack:DALICE")
    assert "other than you" in (await upgraded.tap("alice", waiting, "Approve")).text
    root = await upgraded.say("dev", "memory", to="direct", id="new")
    assert "Quokka" in upgraded.last(root=root).text
    await upgraded.tap("dev", upgraded.last(button="Pause"), "Pause")
    assert statuses(upgraded, "schedules") == ["PAUSED"]
    assert (await printed(upgraded.setup, "receipts", "audit"))["problems"] == []

    assert (await run(upgraded.setup, "erase", "--person", "dev", "--yes")).status == 0
    assert not any("dev" in text for text in requests_of(upgraded, "dev"))
    assert (await printed(upgraded.setup, "receipts", "audit"))["problems"] == []
