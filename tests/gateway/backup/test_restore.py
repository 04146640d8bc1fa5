"""A restore changes nothing until it is sure, and deletes nothing."""

import gzip
import io
import json
import random
import sqlite3
import tarfile
import zlib
from contextlib import closing

import pytest

from core.base.signing import Signer
from gateway.backup.archive import MANIFEST
from tests.fakes.bundles import flipped
from tests.fakes.command import printed, run

pytestmark = pytest.mark.on_sqlite


@pytest.fixture
async def backup(offline_gateway, tmp_path):
    Signer(offline_gateway.home / "signing.key").public_pem()
    assert (await run(offline_gateway, "backup", tmp_path / "b.tar.gz")).status == 0
    return tmp_path / "b.tar.gz"


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != "gateway.lock")
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def repacked(backup, changes, **kind):
    """None takes an entry out. `kind` applies to the changed entries."""
    with tarfile.open(backup) as archive:
        files = {entry.name: archive.extractfile(entry).read() for entry in archive}
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:gz", compresslevel=1) as archive:
        for name, content in (files | changes).items():
            if content is not None:
                entry = tarfile.TarInfo(name)
                entry.size = len(content)
                for field, value in kind.items() if name in changes else ():
                    setattr(entry, field, value)
                archive.addfile(entry, io.BytesIO(content))
    return out.getvalue()


def says_the_same(one, other):
    """Within a run of equal bytes, a changed distance leads to the same content."""
    try:
        return gzip.decompress(one) == gzip.decompress(other)
    except (OSError, EOFError, zlib.error):
        return False


async def refusal(setup, data):
    file = setup.home.with_name("given")
    file.write_bytes(data)
    before = files_in(setup.home)
    ran = await run(setup, "restore", file, "--replace")
    assert ran.status == 1 and "Nothing was changed" in ran.err, ran.out + ran.err
    assert files_in(setup.home) == before
    return ran.err


async def test_nothing_is_replaced_unasked_and_what_is_replaced_is_kept(offline_gateway, backup):
    setup = offline_gateway
    await run(setup, "tokens", "create", "later")
    (setup.home / "crews" / "draft.txt").write_text("written since")
    (setup.home / "notes.txt").write_text("in nobody's way")
    before = files_in(setup.home)

    refused = await run(setup, "restore", backup)
    assert refused.status == 1 and "--replace" in refused.err and files_in(setup.home) == before

    ran = await run(setup, "restore", backup, "--replace")
    [aside] = (setup.home / "backups").iterdir()
    assert ran.status == 0 and str(aside) in ran.out
    assert before.items() <= (files_in(setup.home) | files_in(aside)).items()
    assert (setup.home / "notes.txt").exists() and not (setup.home / "crews/draft.txt").exists()
    assert await printed(setup, "tokens", "list") == []


async def test_a_damaged_database_can_be_replaced(offline_gateway, backup):
    for name in ("countersign.db", "countersign.db-wal", "signing.key"):
        (offline_gateway.home / name).write_bytes(b"\x80 not what it was" * 500)

    assert (await run(offline_gateway, "restore", backup, "--replace")).status == 0
    assert await printed(offline_gateway, "missions", "list") == []
    assert "PUBLIC KEY" in (await run(offline_gateway, "receipts", "key")).out


async def test_a_key_that_was_retired_since_does_not_come_back(offline_gateway, backup):
    await run(offline_gateway, "keys", "rotate")
    rotated = (offline_gateway.home / "signing.key").read_bytes()

    ran = await run(offline_gateway, "restore", backup, "--replace")

    assert "the newer key stays" in ran.out
    assert (offline_gateway.home / "signing.key").read_bytes() == rotated


async def test_the_backups_key_wins_over_an_unrelated_one(offline_gateway, backup, elsewhere):
    unrelated = Signer(elsewhere.home / "signing.key").key_id

    assert "already has signing.key" in (await run(elsewhere, "restore", backup)).err
    await run(elsewhere, "restore", backup, "--replace")

    [aside] = elsewhere.home.glob("backups/*/signing.key")
    assert Signer(aside).key_id == unrelated
    assert files_in(elsewhere.home)["signing.key"] == files_in(offline_gateway.home)["signing.key"]


async def test_a_database_that_a_program_has_open_is_not_replaced(offline_gateway, backup):
    with closing(sqlite3.connect(offline_gateway.home / "countersign.db")) as idle:
        idle.execute("SELECT count(*) FROM missions").fetchall()
        ran = await run(offline_gateway, "restore", backup, "--replace")

    assert ran.status == 1 and "Another program has" in ran.err


async def test_a_cut_altered_or_foreign_file_changes_nothing(offline_gateway, backup):
    data, dice = backup.read_bytes(), random.Random(4)
    cut = [data[:end] for end in (0, 5, 200, len(data) // 2, len(data) - 9, len(data) - 1)]
    altered = [flipped(data, at) for at in (len(data) - 6, *dice.sample(range(40, len(data)), 15))]
    altered = [given for given in altered if not says_the_same(given, data)]
    assert len(altered) > 8
    foreign = [b"PK\3\4", gzip.compress(b"text"), repacked(backup, {MANIFEST: None})]
    database = (offline_gateway.home / "countersign.db").read_bytes()
    hollow = [
        repacked(backup, change)
        for change in (
            {MANIFEST: b"[]"},
            {"countersign.db": None},
            {"countersign.db": b""},
            {"countersign.db": database.replace(b"missions_by", b"m\xe7ssions_by", 1)},
            {"countersign.db": b"words" * 900},
        )
    ]

    for given in (*cut, *altered, *foreign, *hollow):
        await refusal(offline_gateway, given)


async def test_only_plain_files_inside_the_home_folder_are_restored(elsewhere, backup, tmp_path):
    outside = tmp_path / "outside"
    for name in ("../../outside", "crews/../../../outside", str(outside), "."):
        assert "not a path inside" in await refusal(elsewhere, repacked(backup, {name: b"x"}))
    for kind in (tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE):
        link = repacked(backup, {"knowledge": b""}, type=kind, linkname=str(outside))
        assert "not a plain file" in await refusal(elsewhere, link)
    for name in ("gateway.lock", "countersign.db-wal", "backups/x"):
        assert "no backup does" in await refusal(elsewhere, repacked(backup, {name: b"x"}))
    assert "twice" in await refusal(elsewhere, repacked(backup, {"./config.yaml": b"x"}))
    assert not outside.exists()


async def test_a_newer_releases_backup_is_refused(offline_gateway, elsewhere, backup):
    manifest = json.dumps({"format": 2, "release": "9.1", "made_at": "later"}).encode()
    assert "newer release, 9.1" in await refusal(elsewhere, repacked(backup, {MANIFEST: manifest}))

    with closing(sqlite3.connect(offline_gateway.home / "countersign.db")) as db, db:
        db.execute("UPDATE alembic_version SET version_num = '9999'")
    await run(offline_gateway, "backup", backup, "--replace")
    assert "newer release" in await refusal(elsewhere, backup.read_bytes())
