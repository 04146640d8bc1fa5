"""A bundle cannot be changed unnoticed."""

import io
import json
import random
import re
import shutil
import subprocess
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest

from core.base.signing import Signer
from core.receipts.verifying import BadBundle, verify_bundle
from tests.fakes.bundles import flipped, packed, unpacked, verified
from tests.fakes.command import run

GUIDE = Path(__file__).parents[3] / "docs" / "receipts.md"


async def test_changing_any_one_byte_of_any_file_fails_and_names_the_file(approved, export):
    files, bits = unpacked(export()), random.Random(1)
    proof = {name: files[name] for name in ("receipt.json", "events.jsonl")}
    assert len(files) > 10
    for name, data in files.items():
        for at in range(len(data)):
            changed = packed(proof | {name: flipped(data, at, bits.randrange(8))})
            with pytest.raises(BadBundle) as refused:
                verified(approved, changed)
            assert str(refused.value).startswith(f"{name} ")


async def test_a_damaged_zip_is_refused_or_holds_nothing_but_what_was_signed(approved, export):
    data, chance = export(complete=False), random.Random(2)
    genuine = verified(approved, data)
    directory = data.index(b"PK\x01\x02")
    for at in [*chance.sample(range(directory), 200), *range(directory, len(data), 2)]:
        with suppress(BadBundle):
            found = verified(approved, flipped(data, at, chance.randrange(8)))
            assert (found.hash, found.predicate) == (genuine.hash, genuine.predicate)
    for length in (0, 100, len(data) - 30):
        with pytest.raises(BadBundle, match="not a zip"):
            verified(approved, data[:length])


@pytest.mark.parametrize("name", ["note.txt", f"blobs/{'0' * 64}", "other/"])
async def test_a_further_file_is_refused(approved, export, name):
    with pytest.raises(BadBundle, match=f"{name} does not belong"):
        verified(approved, packed(unpacked(export()) | {name: b"Approved by the board."}))


@pytest.mark.filterwarnings("ignore:Duplicate name")
async def test_a_second_file_of_one_name_is_refused(approved, export):
    buffer = io.BytesIO(packed({"events.jsonl": b"What unzip shows."}))
    with zipfile.ZipFile(buffer, "a") as archive:
        for name, data in unpacked(export()).items():
            archive.writestr(name, data)

    with pytest.raises(BadBundle, match=r"events\.jsonl is in the bundle twice"):
        verified(approved, buffer.getvalue())


async def test_the_log_of_another_receipt_or_another_key_is_refused(approved, export, tmp_path):
    earlier = unpacked(export(approved.rows("receipts")[0]))
    mixed = earlier | {"receipt.json": unpacked(export())["receipt.json"]}

    with pytest.raises(BadBundle, match=r"^events\.jsonl"):
        verified(approved, packed(mixed))
    with pytest.raises(BadBundle, match="another key"):
        verify_bundle(io.BytesIO(export()), Signer(tmp_path / "other.key").public_key)


async def test_the_commands_verify_an_export_with_nothing_but_the_key(approved, tmp_path):
    setup, (first, last) = approved.setup, approved.rows("receipts")
    await run(setup, "receipts", "export", last.mission_id, "--out", "r.zip")
    await run(setup, "receipts", "export", last.mission_id, "--out", "first.zip", "--id", first.id)
    unwritable = await run(setup, "receipts", "export", last.mission_id, "--out", "gone/r.zip")
    (tmp_path / "key.pem").write_text((await run(setup, "receipts", "key")).out)
    files = unpacked((tmp_path / "r.zip").read_bytes())
    name, blob = files.popitem()
    (tmp_path / "less.zip").write_bytes(packed(files))
    (tmp_path / "bad.zip").write_bytes(packed(files | {name: flipped(blob, 40)}))
    assert first.hash in (await run(setup, "receipts", "verify", "first.zip")).out
    setup.env["COUNTERSIGN_HOME"] = str(tmp_path / "none")

    good, less, incomplete, bad = [
        await run(setup, "receipts", "verify", *line.split(), "--key", "key.pem")
        for line in ("r.zip --complete", "less.zip", "less.zip --complete", "bad.zip")
    ]

    assert [ran.status for ran in (good, less, incomplete, bad, unwritable)] == [0, 0, 1, 1, 1]
    assert last.hash in good.out
    assert "1 blob withheld" in less.out
    assert name in incomplete.err
    assert name in bad.err
    assert "gone/r.zip cannot be written" in unwritable.err
    assert not (tmp_path / "none").exists()


@pytest.mark.skipif(
    not all(map(shutil.which, ("jq", "openssl", "unzip"))),
    reason="Needs these: apt install jq openssl unzip",
)
async def test_the_guides_own_check_passes_a_bundle_and_fails_a_changed_one(
    approved, export, tmp_path
):
    [script] = re.findall(r"```sh\n(set -eu\n.*?)```", GUIDE.read_text(), re.DOTALL)
    (tmp_path / "check.sh").write_text(script)
    (tmp_path / "key.pem").write_text(approved.ctx.services.signer.public_pem())

    def check(files):
        (tmp_path / "r.zip").write_bytes(packed(files))
        command = ["sh", "check.sh", "r.zip", "key.pem"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    files = unpacked(export())
    assert json.loads(check(files).stdout) == verified(approved, export()).predicate
    assert check(unpacked(export(complete=False))).returncode == 0
    # The payload begins with the base64 of an opening brace, so "ew" is within the signed part.
    places = {"receipt.json": files["receipt.json"].index(b'"ew') + 2, "events.jsonl": 20}
    for name, at in (places | {min(files): 40}).items():
        ran = check(files | {name: flipped(files[name], at)})
        assert (ran.returncode, ran.stdout) == (1, "")
        assert f"{name} does not verify" in ran.stderr


async def test_the_guide_names_every_field_of_the_predicate(approved, export):
    fields = verified(approved, export()).predicate

    assert [name for name in fields if f"`{name}`" not in GUIDE.read_text()] == []
