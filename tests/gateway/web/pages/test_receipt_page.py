"""What a receipt's link shows, and to whom."""

import io
import re
import shutil
import subprocess
import zipfile
from html import unescape

import pytest

from core.receipts.verifying import verify_bundle
from tests.fakes.browser import words

PROMPT = "Write a short, kind reply."


async def approved(harness):
    await harness.say("ben", "run reply_desk Dana wants to return her bike", to="direct")
    await harness.tap("cho", harness.last(button="Approve", room="slack:@CHO"), "Approve")
    return f"/r/{harness.rows('missions')[0].receipt_token}"


def packed(response):
    archive = zipfile.ZipFile(io.BytesIO(response.content))
    return b"".join(map(archive.read, archive.namelist())).decode()


async def test_prompts_are_shown_only_to_someone_signed_in_who_may_see_them(browse, harness):
    harness.setup.config["people"]["fay"] = {"roles": ["member"]}
    stranger, fay, ben = await browse(), await browse("fay"), await browse("ben")
    link = await approved(harness)

    for visitor, complete in ((stranger, False), (fay, False), (ben, True)):
        page, bundle = await visitor.read(f"{link}?all=1"), await visitor.get(f"{link}/bundle.zip")
        for fact in (
            "Cho approved revision 1",
            "Bring the bike",
            harness.rows("receipts")[-1].hash[12:],
        ):
            assert fact in page
        assert (PROMPT in page, PROMPT in packed(bundle)) == (complete, complete)
        verified = verify_bundle(io.BytesIO(bundle.content), harness.ctx.services.signer.public_key)
        assert bool(verified.withheld) != complete
    (call,) = harness.rows("model_calls")
    assert f"Tokens {call.input_tokens + call.output_tokens:,}" in page


async def test_a_revoked_link_opens_nothing_and_the_receipt_gets_a_new_one(browse, harness):
    stranger, ben = await browse(), await browse("ben")
    old = await approved(harness)
    page = await ben.submit(f"/missions/{harness.rows('missions')[0].id}", action="revoke")

    assert [(await stranger.get(old + end)).status_code for end in ("", "/bundle.zip")] == [404] * 2
    assert "Valid" in await stranger.read(re.search(r'href="(/r/[^"]+)"', page.text)[1])
    assert harness.rows("events", kind="receipt.link_revoked")


async def test_an_altered_log_is_called_out(browse, harness):
    stranger = await browse()
    link = await approved(harness)
    await harness.ctx.db.write(lambda tx: tx.events.change({"line": "{}\n"}, kind="vote.cast"))
    assert "not the one that was signed" in await stranger.read(link)


async def test_every_page_stands_when_content_is_erased(browse, harness):
    ana = await browse("ana")
    await ana.chat("run reply_desk Dana wants to return her bike")
    await ana.submit("/chat/tap", button=await ana.button("Approve"))
    await harness.ctx.db.write(lambda tx: tx.blobs.remove())
    (mission,), (approval,) = harness.rows("missions"), harness.rows("approvals")

    receipt = await ana.read(f"/r/{mission.receipt_token}")
    assert "content was erased" in receipt
    assert f"Person {mission.requester} approved revision 1" in receipt
    lists = ["/", "/chat", "/inbox", "/approvals", "/missions", "/receipts", "/missions.csv"]
    for path in (*lists, f"/missions/{mission.id}", f"/approvals/{approval.id}"):
        assert "erased" in await ana.read(path), path
    assert (await ana.get(f"/missions/{mission.id}/events/1")).status_code == 410


@pytest.mark.skipif(not shutil.which("jq"), reason="Needs jq: apt install jq openssl unzip")
async def test_the_commands_on_the_page_verify_its_bundle(browse, harness, tmp_path):
    stranger = await browse()
    link = await approved(harness)
    script = unescape(re.search(r"<pre>(unzip.*?)</pre>", (await stranger.get(link)).text, re.S)[1])
    (tmp_path / script.split()[1]).write_bytes((await stranger.get(f"{link}/bundle.zip")).content)
    (tmp_path / "signing-key.pem").write_bytes((await stranger.get("/signing-key.pem")).content)

    said = subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, text=True)
    assert "Signature Verified Successfully" in said
    assert said.count(harness.rows("receipts")[-1].hash) == 2


async def test_a_bundle_and_the_chain_are_checked_from_the_list(browse, harness):
    ana = await browse("ana")
    bundle = (await ana.get(f"{await approved(harness)}/bundle.zip")).content

    valid = await ana.submit("/receipts", files={"bundle": ("r.zip", bundle)})
    assert "Valid: receipt" in words(valid)
    broken = await ana.submit("/receipts", files={"bundle": ("r.zip", bundle[:-30])})
    assert "r.zip is not valid" in words(broken)
    assert "The chain is whole: 2 receipts" in words(await ana.submit("/receipts/audit"))
    await harness.ctx.db.write(lambda tx: tx.receipts.remove(status="WAITING_APPROVAL"))
    assert "was removed" in words(await ana.submit("/receipts/audit"))
