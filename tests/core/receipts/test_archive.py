"""The export of a range of days has every mission once, and cannot be changed unnoticed."""

import csv
import io
import json
import random
import re
import shutil
import subprocess
import zipfile
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest

from core.base.csv_cells import as_text
from core.base.signing import Signer, payload_of
from core.receipts.archive_verifying import verify_archive
from core.receipts.verifying import BadBundle, open_zip
from tests.fakes.bundles import flipped, packed, unpacked, verified
from tests.fakes.command import run
from tests.fakes.model import Held
from tests.fakes.server import until

GUIDE = Path(__file__).parents[3] / "docs" / "receipts.md"


async def ask(harness, decision=None, user="ben", **where):
    known = {mission.id for mission in harness.rows("missions")}
    await harness.say(user, "run reply_desk Dana wants to return her bike", **where)
    if decision:
        await harness.tap("ana", harness.last(button="Approve"), decision)
    [new] = {mission.id for mission in harness.rows("missions")} - known
    return new


async def exported(harness, first="2027-03-02", last="2027-03-02"):
    days = ("--from", first, "--to", last)
    ran = await run(harness.setup, "receipts", "export", *days, "--out", "a.zip")
    assert ran.status == 0, ran.err
    return (harness.setup.home.parent / "a.zip").read_bytes()


def index_of(data):
    text = unpacked(data)["index.csv"].decode("utf-8-sig")
    return {row["mission"].removeprefix("'"): row for row in csv.DictReader(io.StringIO(text))}


def checked(harness, data, **options):
    keys = harness.ctx.services.signer.public_keys.values()
    return verify_archive(open_zip(io.BytesIO(data)), *keys, **options)


async def verify(harness, *options):
    return await run(harness.setup, "receipts", "verify", "a.zip", *options)


@pytest.fixture
async def two(approved):
    """The files of an archive with two missions, and the names of their bundles."""
    await ask(approved)
    files = unpacked(await exported(approved))
    return files, *(name for name in files if name.startswith("bundles/"))


def forgeries(files, first, second, other_key):
    """Each with the start of what `verify` says about it."""
    lines = files["index.csv"].splitlines(keepends=True)
    shorter = b"".join(line for line in lines if first.encode() not in line)
    without = {name: data for name, data in files.items() if name != first} | {"index.csv": shorter}
    changed = files["index.csv"].replace(b"Ana", b"Cho")
    resigned = Signer(other_key).seal(payload_of(files["manifest.json"]))
    receipt = unpacked(files[first])["receipt.json"]
    return [
        (without, f"{first} is on the signed list, but missing"),
        (files | {"bundles/receipt-1a2b3c.zip": files[first]}, "bundles/receipt-1a2b3c.zip is not"),
        (files | {"read-me.txt": b"All is well."}, "read-me.txt is not on the signed list"),
        (files | {first: files[second], second: files[first]}, f"{first} was altered"),
        (files | {second: flipped(files[second], 100)}, f"{second} was altered"),
        (files | {"index.csv": changed}, "index.csv was altered"),
        (files | {"index.csv": shorter}, "index.csv was altered"),
        ({n: d for n, d in files.items() if n != "index.csv"}, "index.csv is on the signed list"),
        ({n: d for n, d in files.items() if n != "manifest.json"}, "manifest.json is missing"),
        (files | {"manifest.json": resigned}, "manifest.json was altered, or was signed with"),
        (files | {"manifest.json": receipt}, "manifest.json is not the list"),
    ]


def with_two_indexes(files):
    buffer = io.BytesIO(packed({"index.csv": b"What unzip shows."}))
    with zipfile.ZipFile(buffer, "a") as archive, pytest.warns(UserWarning, match="Duplicate"):
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


@pytest.mark.both_databases
async def test_both_days_count_whole_in_the_teams_time_zone(harness):
    await harness.start()
    began = []
    # Berlin's clocks go forward on 28 March.
    for day, hour, minute in ((26, 22, 59), (26, 23, 0), (28, 21, 59), (28, 22, 0)):
        harness.now = datetime(2027, 3, day, hour, minute, tzinfo=UTC)
        began.append(await ask(harness))

    assert [*index_of(await exported(harness, "2027-03-27", "2027-03-28"))] == began[1:3]
    assert [*index_of(await exported(harness, "0001-01-01", "9999-12-31"))] == began


async def test_the_index_says_who_decided_and_what_is_open_or_erased(harness, model, tmp_path):
    await harness.start()
    done, rejected, erased = [await ask(harness, one) for one in ("Approve", "Reject", "Approve")]
    waiting = await ask(harness)
    assert (await run(harness.setup, "erase", erased, "--yes")).status == 0
    model.script("writer", Held({}))
    await harness.say("cho", "run reply_desk Eli wants a bell", settle=False)
    [running] = await until(lambda: harness.rows("missions", status="RUNNING"))

    data = await exported(harness)

    rows, columns = index_of(data), ("status", "requester", "approved_by", "rejected_by", "note")
    assert {id: [row[column] for column in columns] for id, row in rows.items()} == {
        done: ["COMPLETED", "Ben", "Ana", "", ""],
        rejected: ["REJECTED", "Ben", "", "Ana", ""],
        erased: ["COMPLETED", "Ben", "Ana", "", "content erased"],
        waiting: ["WAITING_APPROVAL", "Ben", "", "", "still open"],
        running.id: ["RUNNING", "Cho", "", "", "still open, no receipt yet"],
    }
    await run(harness.setup, "receipts", "export", done, "--out", "one.zip")
    bundle = unpacked(data)[rows[done]["bundle"]]
    assert bundle == (tmp_path / "one.zip").read_bytes()
    assert verified(harness, bundle).hash == rows[done]["hash"]
    assert (tmp_path / "a.zip").stat().st_mode & 0o777 == 0o600
    said = " ".join((await verify(harness)).out.split())
    assert "Missions 5 No receipt yet 1" in said
    assert "withheld in 1 bundle" in said
    assert f"In {rows[erased]['bundle']}, blobs/" in (await verify(harness, "--complete")).err


async def test_every_change_to_an_archive_is_named(approved, two, tmp_path):
    assert checked(approved, packed(two[0] | {"bundles/": b""})).bundles == 2
    cases = [(packed(files), words) for files, words in forgeries(*two, tmp_path / "other.key")]

    for data, words in (*cases, (with_two_indexes(two[0]), "index.csv is in the archive twice")):
        (tmp_path / "a.zip").write_bytes(data)
        ran = await verify(approved)
        assert (ran.status, ran.out) == (1, "")
        assert f"does not verify. {words}" in ran.err


async def test_a_damaged_archive_is_refused_or_is_what_was_signed(approved):
    data, chance = await exported(approved), random.Random(3)
    genuine, directory = checked(approved, data), data.rindex(b"PK\x03\x04")
    for at in [*chance.sample(range(directory), 100), *range(directory, len(data), 2)]:
        with suppress(BadBundle):
            assert checked(approved, flipped(data, at, chance.randrange(8))) == genuine


@pytest.mark.parametrize(
    ("name", "method", "size", "words"),
    [
        ("manifest.json", zipfile.ZIP_DEFLATED, 1 << 22, "larger than a list of these files"),
        ("index.csv", zipfile.ZIP_DEFLATED, 1 << 22, "was altered"),
        ("more.zip", zipfile.ZIP_DEFLATED, 1 << 22, "is not on the signed list"),
        ("manifest.json", zipfile.ZIP_BZIP2, 1000, "another method"),
    ],
)
async def test_a_file_of_an_unsigned_size_is_never_unpacked(
    approved, two, name, method, size, words
):
    buffer = io.BytesIO(packed({n: data for n, data in two[0].items() if n != name}))
    with zipfile.ZipFile(buffer, "a", method) as archive:
        archive.writestr(name, bytes(size))
        start = archive.getinfo(name).header_offset
    # Whoever opened it would call it damaged.
    data = flipped(buffer.getvalue(), start)

    with pytest.raises(BadBundle, match=f"^{name} .*{words}"):
        checked(approved, data)


async def test_a_list_is_no_receipt(approved, two):
    files = two[0]
    posing = {"receipt.json": files["manifest.json"], "events.jsonl": files["index.csv"]}

    with pytest.raises(BadBundle, match="is not a receipt"):
        verified(approved, packed(posing))
    with pytest.raises(BadBundle, match="holds a range of days"):
        verified(approved, packed(files))


async def test_a_receipt_that_was_swapped_in_the_database_fails(approved):
    [first], second = approved.rows("missions"), await ask(approved)
    [swapped] = approved.rows("receipts", mission_id=second)
    with approved.ctx.db.transaction() as tx:
        tx.receipts.update(swapped.id, hash=tx.receipts.first(mission_id=first.id).hash)

    with pytest.raises(BadBundle, match=f"{second}.zip holds another receipt"):
        checked(approved, await exported(approved))


async def test_an_auditor_needs_only_the_keys_also_across_a_rotation(approved, tmp_path):
    setup = approved.setup
    (tmp_path / "old.pem").write_text((await run(setup, "receipts", "key")).out)
    await run(setup, "keys", "rotate")
    await ask(approved, "Approve")
    await exported(approved)
    (tmp_path / "new.pem").write_text((await run(setup, "receipts", "key")).out)
    (tmp_path / "all.pem").write_text((await run(setup, "receipts", "key", "--all")).out)
    assert (await verify(approved)).status == 0
    setup.env["COUNTERSIGN_HOME"] = str(tmp_path / "none")

    old, new, both = [
        await verify(approved, "--complete", "--key", f"{name}.pem")
        for name in ("old", "new", "all")
    ]

    assert (old.status, new.status, both.status) == (1, 1, 0)
    assert "manifest.json was altered, or was signed with another key" in old.err
    assert "receipt.json was altered, or was signed with another key" in new.err
    assert "2027-03-02 to 2027-03-02 (Europe/Berlin)" in both.out
    assert not (tmp_path / "none").exists()


@pytest.mark.both_databases
async def test_no_new_key_is_made_to_sign_the_list(approved, tmp_path):
    (key := approved.setup.home / "signing.key").unlink()

    days = ("--from", "2027-03-02", "--to", "2027-03-02")
    ran = await run(approved.setup, "receipts", "export", *days)

    assert "signing.key" in ran.err
    assert (key.exists(), [*tmp_path.glob("*.zip")]) == (False, [])


@pytest.mark.both_databases
async def test_whoever_is_no_admin_gets_what_they_may_see_and_the_list_says_so(harness):
    await harness.start()
    bens, chos = await ask(harness), await ask(harness, user="cho")
    anas = await ask(harness, user="ana", to="direct")
    await harness.say("ben", "remember My quagga is called Rex", to="direct")
    everything, people = {*index_of(await exported(harness))}, harness.setup.config["people"]
    assert len(everything) == 4

    for name, visible in (("cho", {bens, chos, anas}), ("ben", everything - {chos, anas})):
        for key, person in people.items():
            person["local"] = key == name
        assert {*index_of(await exported(harness))} == visible
        assert "only the missions that person" in (await verify(harness)).out
        assert (await verify(harness, "--complete")).status == 1


async def test_an_empty_range_is_a_signed_statement_too(approved):
    data = await exported(approved, "2026-01-01", "2026-12-31")

    assert (index_of(data), checked(approved, data, complete=True).predicate["missions"]) == ({}, 0)
    assert re.search(r"Missions +0", (await verify(approved)).out)


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("--from 2027-03-03 --to 2027-03-02", 1, "Swap the days"),
        ("--from 2027-02-30 --to 2027-03-02", 2, "'2027-02-30' is not a day"),
        ("--from 2027-03-02", 2, "both --from and --to"),
        ("1a2b3c --from 2027-03-02 --to 2027-03-02", 2, "give a MISSION"),
        ("--id 1 --from 2027-03-02 --to 2027-03-02", 2, "give a MISSION"),
        ("", 2, "give a MISSION"),
    ],
)
async def test_a_bad_range_leaves_an_earlier_file_alone(gateway, tmp_path, line, status, words):
    (tmp_path / "a.zip").write_text("earlier")

    ran = await run(gateway, "receipts", "export", *line.split(), "--out", "a.zip")

    assert (ran.status, (tmp_path / "a.zip").read_text()) == (status, "earlier")
    assert words in ran.err


def test_a_spreadsheet_runs_and_changes_no_cell():
    risky = ["=1+1", " @SUM(A1)", "\t-2", "+49 221", "007", "12e345", "1" * 64, "3mar27", "1/2"]
    plain = ["", "Jörg", "7k3fq2", "9f" * 32, "2027-03-02T14:05:00+01:00", "Anne-Marie"]

    assert [*map(as_text, risky)] == [f"'{text}" for text in risky]
    assert [*map(as_text, plain)] == plain
    assert as_text("Ben;=1+1") == "Ben;'=1+1"


async def test_names_reach_the_index_as_text(harness):
    people = harness.setup.config["people"]
    people['=jörg,"x"'] = people.pop("ben")
    await harness.start()
    mission = await ask(harness)

    data = await exported(harness)

    assert unpacked(data)["index.csv"].startswith(b"\xef\xbb\xbf")
    assert index_of(data)[mission]["requester"].lower() == '\'=jörg,"x"'


@pytest.mark.skipif(
    not all(map(shutil.which, ("jq", "openssl", "unzip", "sha256sum"))),
    reason="Needs these: apt install jq openssl unzip coreutils",
)
async def test_the_guides_own_check_passes_an_archive_and_fails_each_change(
    approved, two, tmp_path
):
    [script] = re.findall(r"```sh\n(#!/bin/sh\n.*?)```", GUIDE.read_text(), re.DOTALL)
    (tmp_path / "check-list.sh").write_text(script)
    (tmp_path / "key.pem").write_text(approved.ctx.services.signer.public_pem())

    def check(data):
        (tmp_path / "q1.zip").write_bytes(data)
        command = ["sh", "check-list.sh", "q1.zip", "key.pem"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    genuine = (tmp_path / "a.zip").read_bytes()
    predicate = checked(approved, genuine).predicate
    assert json.loads(check(genuine).stdout) == predicate
    changed = (packed(files) for files, _ in forgeries(*two, tmp_path / "other.key"))
    for data in (*changed, with_two_indexes(two[0])):
        ran = check(data)
        assert (ran.returncode, ran.stdout) == (1, "")
        assert "does not verify" in ran.stderr
    named = [*predicate, *next(iter(index_of(genuine).values()))]
    assert [name for name in named if f"`{name}`" not in GUIDE.read_text()] == []
