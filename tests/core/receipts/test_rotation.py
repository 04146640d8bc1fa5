"""A new key signs, and the receipts of the earlier ones still verify at every door."""

import re
import stat

import pytest

from core.base.signing import Signer, key_id, read_public_key, signed_by
from gateway.web.app import build_app
from tests.fakes.browser import Visitor, words
from tests.fakes.command import printed, run


async def approved(harness):
    await harness.say("ben", "run reply_desk Dana wants to return her bike")
    await harness.tap("ana", harness.last(button="Approve"), "Approve")
    return harness.rows("receipts")[-1]


async def rotate(setup):
    ran = await run(setup, "keys", "rotate")
    assert ran.status == 0, ran.err
    return ran.out


@pytest.mark.both_databases
async def test_a_running_gateway_takes_up_each_new_key_and_every_receipt_verifies(
    harness, tmp_path
):
    await harness.start()
    setup, receipts = harness.setup, [await approved(harness)]
    for _ in range(2):
        assert receipts[-1].hash in await rotate(setup)
        receipts.append(await approved(harness))

    keys = [signed_by(receipt.envelope) for receipt in receipts]
    listed = [(row["id"], row["status"]) for row in await printed(setup, "keys", "list")]
    assert listed == [(keys[2], "CURRENT"), (keys[1], "RETIRED"), (keys[0], "RETIRED")]
    assert (await printed(setup, "receipts", "audit"))["problems"] == []
    assert len(harness.rows("events", kind="key.rotated")) == 2
    key_file = setup.home / "signing.key"
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
    assert key_file.read_text().count("BEGIN PRIVATE KEY") == 1

    await run(setup, "receipts", "export", receipts[0].mission_id, "--out", "old.zip")
    assert keys[0] in (await run(setup, "receipts", "verify", "old.zip")).out
    for asked, status in (([keys[0]], 0), (["--all"], 0), ([keys[1]], 1), ([], 1)):
        (tmp_path / "key.pem").write_text((await run(setup, "receipts", "key", *asked)).out)
        ran = await run(setup, "receipts", "verify", "old.zip", "--key", "key.pem")
        assert ran.status == status, ran.err


async def test_the_control_room_verifies_an_old_receipt_and_offers_its_key(harness):
    await harness.start()
    receipt = await approved(harness)
    ana = await Visitor(harness, build_app(harness.gateway)).sign_in("ana")
    link = f"/r/{harness.rows('missions')[0].receipt_token}"
    before = await ana.read(link)

    await rotate(harness.setup)

    page = await ana.get(link)
    assert words(page) == before
    key = await ana.get(re.search(r'href="(/signing-key[^"]*)"', page.text)[1])
    assert key_id(read_public_key(key.content)) == signed_by(receipt.envelope)
    assert (await ana.get("/signing-key.pem?id=unknown")).status_code == 404
    bundle = (await ana.get(f"{link}/bundle.zip")).content
    checked = await ana.submit("/receipts", files={"bundle": ("old.zip", bundle)})
    assert f"Valid: receipt {receipt.hash[:12]}" in words(checked)


async def test_a_key_that_only_the_database_knows_is_trusted_once_it_is_in_the_key_file(harness):
    await harness.start()
    setup, lost = harness.setup, signed_by((await approved(harness)).envelope)
    (setup.home / "signing.key").unlink()
    Signer(setup.home / "signing.key").public_pem()

    assert (await printed(setup, "keys", "list"))[1]["status"] == "UNTRUSTED"
    assert (await run(setup, "receipts", "audit")).status == 1
    shown = await run(setup, "receipts", "key", lost)
    assert "Compare it" in shown.err
    with (setup.home / "signing.key").open("a") as file:
        file.write(shown.out)
    assert (await run(setup, "receipts", "audit")).status == 0


async def test_only_an_admin_rotates_and_only_a_key_that_exists(offline_gateway):
    setup = offline_gateway
    assert "There is no" in (await run(setup, "keys", "rotate")).err
    assert "There is no key abc" in (await run(setup, "receipts", "key", "abc")).err
    key = Signer(setup.home / "signing.key").key_id
    setup.config["people"] = {"ben": {"roles": ["member"], "local": True}}

    assert "Only an admin" in (await run(setup, "keys", "rotate")).err
    assert Signer(setup.home / "signing.key").key_id == key


def test_a_key_file_that_is_half_copied_does_not_stop_the_signing(tmp_path):
    signer = Signer(tmp_path / "signing.key")
    key = signer.key_id

    signer.path.write_text("-----BEGIN PRIV")

    assert signed_by(signer.seal(b"{}")) == key
