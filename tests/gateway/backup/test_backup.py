"""What a backup holds, and that taking one disturbs nobody."""

import asyncio
import os
import sqlite3
import stat
import tarfile
from contextlib import closing

import aiohttp
import pytest

from storage.schema import metadata
from tests.fakes.command import printed, run
from tests.fakes.postgres import name_in

FILES = {
    ".env": b"TIINGO_API_KEY=a-secret\n",
    "knowledge/Rückgabe 退货.md": b"Thirty days.",
    "knowledge/" + os.fsdecode(b"caf\xe9.txt"): b"A name from another encoding.",
    "skills/tone/SKILL.md": b"---\nname: tone\ndescription: Be kind.\n---\nBe kind.\n",
    "plugins/notes.txt": b"",
    "prices/ACME.csv": b"date,close\n2027-01-04,10\n",
}


async def finished(setup, text="Dana returns her tandem"):
    ran = await run(setup, "ask", "--crew", "reply_desk", "--approve", text)
    assert ran.status == 0, ran.err


def names_in(backup):
    with tarfile.open(backup) as archive:
        return set(archive.getnames())


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.on_sqlite
async def test_a_new_machine_gets_every_file_the_key_and_the_receipts(offline_gateway, elsewhere):
    old, backup = offline_gateway, offline_gateway.home.with_name("b.tar.gz")
    for name, content in FILES.items():
        (old.home / name).parent.mkdir(parents=True, exist_ok=True)
        (old.home / name).write_bytes(content)
    (old.home / "plugins/notes.txt").chmod(0o755)
    await finished(old)

    made = await run(old, "backup", backup)
    restored = await run(elsewhere, "restore", backup)

    assert (made.status, restored.status) == (0, 0), made.err + restored.err
    assert "holds secrets" in made.out and "a-secret" not in made.out + restored.out
    for name in (*FILES, "config.yaml", "signing.key", "crews/reply_desk.yaml"):
        assert (elsewhere.home / name).read_bytes() == (old.home / name).read_bytes()
    private = (backup, *(elsewhere.home / n for n in (".env", "signing.key", "countersign.db")))
    assert {mode(path) for path in private} == {0o600}
    assert mode(elsewhere.home / "plugins/notes.txt") == 0o700
    assert await printed(elsewhere, "missions", "list") == await printed(old, "missions", "list")
    assert "whole: 2 receipts" in (await run(elsewhere, "receipts", "audit")).out


@pytest.mark.on_sqlite
async def test_links_are_followed_and_earlier_backups_are_left_out(offline_gateway, tmp_path):
    home, shared = offline_gateway.home, tmp_path / "shared"
    shared.mkdir()
    (shared / "policy.md").write_text("Thirty days.")
    (home / "knowledge").symlink_to(shared)
    (shared / "up").symlink_to(tmp_path)
    (shared / "gone").symlink_to(tmp_path / "nothing")
    os.mkfifo(home / "pipe")

    await run(offline_gateway, "backup", home / "monday")
    ran = await run(offline_gateway, "backup", home / "tuesday")

    assert names_in(home / "tuesday") == {
        "countersign-backup.json",
        "countersign.db",
        "config.yaml",
        "crews/reply_desk.yaml",
        "knowledge/policy.md",
    }
    assert all(
        f"Left out {name}:" in ran.err for name in ("pipe", "knowledge/up", "knowledge/gone")
    )


@pytest.mark.on_sqlite
async def test_a_backup_writes_over_nothing_but_a_backup_and_only_when_asked(offline_gateway):
    setup, backup = offline_gateway, offline_gateway.home.with_name("b.tar.gz")
    setup.config["a mistake"] = "does not stand in the way of a backup"
    assert (await run(setup, "backup", backup)).status == 0

    for arguments, reason in (
        ([backup], "add --replace"),
        ([setup.home / "config.yaml", "--replace"], "is not a backup"),
        ([setup.home / "nowhere" / "b"], "cannot be written"),
    ):
        ran = await run(setup, "backup", *arguments)
        assert ran.status == 1 and reason in ran.err
    assert (await run(setup, "backup", backup, "--replace")).status == 0


@pytest.mark.on_sqlite
async def test_no_backup_is_made_of_a_missing_or_damaged_database(offline_gateway, elsewhere):
    backup = elsewhere.home.with_name("b.tar.gz")
    with (offline_gateway.home / "countersign.db").open("r+b") as file:
        file.seek(5 * 4096)
        file.write(b"\xff" * 4096)

    for setup, reason in ((elsewhere, "has no countersign.db"), (offline_gateway, "is damaged")):
        ran = await run(setup, "backup", backup)
        assert ran.status == 1 and reason in ran.err
    assert not backup.exists() and not list(backup.parent.glob(".countersign-*"))


@pytest.mark.on_sqlite
async def test_reads_backups_and_a_look_at_permissions_lose_none_of_the_gateways_writes(
    offline_gateway, elsewhere
):
    gateway, accepted, enough = offline_gateway, [], asyncio.Event()
    token = (await run(gateway, "tokens", "create", "load")).out.strip()
    await gateway.start()

    async def ask(session):
        request = {"crew": "reply_desk", "text": f"Request {len(accepted)}"}
        async with session.post(f"{gateway.url}/api/v1/missions", json=request) as response:
            assert response.ok, await response.text()
            accepted.append((await response.json())["id"])

    async def keep_asking(session):
        while not enough.is_set() and len(accepted) < 15:
            await ask(session)

    async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {token}"}) as session:
        await ask(session)
        asking = asyncio.create_task(keep_asking(session))
        for number in range(2):
            before = set(accepted)
            backup = gateway.home.with_name(f"{number}.tar.gz")
            assert (await run(gateway, "backup", backup)).status == 0
            assert before <= {row["id"] for row in await printed(gateway, "missions", "list")}
            assert {mode(path) for path in gateway.home.glob("countersign.db*")} == {0o600}
        enough.set()
        await asking
        await ask(session)
    refused = await run(gateway, "restore", backup, "--replace")
    await gateway.kill_and_restart()

    assert refused.status == 1 and "A gateway is running" in refused.err
    assert {row["id"] for row in await printed(gateway, "missions", "list")} == set(accepted)
    assert (await run(elsewhere, "restore", backup)).status == 0
    assert before <= {row["id"] for row in await printed(elsewhere, "missions", "list")}
    for setup in (gateway, elsewhere):
        assert (await printed(setup, "receipts", "audit"))["problems"] == []


@pytest.mark.on_postgresql
async def test_a_backup_of_postgresql_has_every_row_and_goes_back_into_a_new_database(
    harness, postgres, elsewhere
):
    setup, backup = harness.setup, harness.setup.home.with_name("b.tar.gz")
    await harness.start()
    await harness.say("ben", "run reply_desk Dana returns her tandem")
    await harness.tap("ana", harness.last(button="Approve"), "Approve")
    assert (await run(setup, "backup", backup)).status == 0
    async with harness.ctx.db.holding("gateway.lock"):
        assert "A gateway is running" in (await run(setup, "restore", backup, "--replace")).err

    elsewhere.env["COUNTERSIGN_DATABASE_URL"] = url = postgres.new_database()
    restored = await run(elsewhere, "restore", backup)

    assert "PostgreSQL was not changed" in restored.out and "db copy" in restored.out
    with closing(sqlite3.connect(elsewhere.home / "countersign.db")) as file:
        assert file.execute("SELECT count(*) FROM search_index('tandem')").fetchone() == (1,)
    assert (await run(elsewhere, "db", "copy", "--to", url)).status == 0
    assert "whole: 2 receipts" in (await run(elsewhere, "receipts", "audit")).out
    for table in metadata.sorted_tables:
        rows = f"SELECT to_jsonb(t) - 'search_index' FROM {table.name} t ORDER BY id"
        old, new = (
            postgres.execute(rows, name_in(one.env["COUNTERSIGN_DATABASE_URL"]))
            for one in (setup, elsewhere)
        )
        assert [row for row in new if row[0]["id"] != "restored"] == old, table.name
    try:
        await elsewhere.start()
    finally:
        await elsewhere.kill()
    assert "I was restored from a backup" in elsewhere.log
