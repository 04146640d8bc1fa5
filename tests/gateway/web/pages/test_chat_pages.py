"""The browser chat and the editing page, as they work without any script."""

import re

import pytest

from gateway.web.rendering import prose
from tests.fakes.browser import words

ASK = "run reply_desk Dana wants to return her bike"


async def test_a_draft_is_changed_and_approved_with_plain_forms(browse, harness, model):
    ana = await browse("ana")
    assert "acme charged us twice" in await ana.read("/chat")
    assert "Bring the bike in any weekday." in await ana.chat(ASK)

    changes = await ana.button("Request changes")
    assert "What should change" in words(await ana.submit("/chat/tap", button=changes))
    too_long = await ana.submit("/chat/tap", button=changes, **{"input-note": "x" * 4001})
    assert (too_long.status_code, "x" * 4001 in too_long.text) == (422, True)
    model.script("writer", {"subject": "Your return", "body": "Come on Monday."})
    await ana.submit("/chat/tap", button=changes, **{"input-note": "Name a day"})
    assert "settled already" in words(await ana.submit("/chat/tap", button=changes))

    await ana.submit("/chat/tap", button=await ana.button("Approve"))
    page = await ana.get("/chat")
    assert "Approved by Ana" in words(page)
    assert page.text.count('<article class="thread"') == 1
    assert [vote.door for vote in harness.rows("votes")] == ["browser", "browser"]
    mail = await ana.get(re.search(r'href="(/chat/files/[^"]+)"', page.text)[1])
    assert b"Come on Monday." in mail.content


async def test_nobody_reads_or_taps_in_another_persons_chat(browse, harness):
    cho, ana = await browse("cho"), await browse("ana")
    await cho.submit("/chat", files={"files": ("n.html", b"<script>", "text/html")}, text=ASK)
    approve = await cho.button("Approve")
    assert "no record of that button" in words(await ana.submit("/chat/tap", button=approve))
    await cho.submit("/chat/tap", button=approve)

    assert "Dana" not in await ana.read("/chat")
    attachment, posted = re.findall(r'href="(/chat/\w+/[^"]+)"', (await cho.get("/chat")).text)
    assert [(await ana.get(path)).status_code for path in (attachment, posted)] == [404, 404]
    own = await cho.get(attachment)
    assert (own.content, own.headers["content-type"]) == (b"<script>", "application/octet-stream")
    assert own.headers["content-disposition"].startswith("attachment")


async def test_a_form_sent_twice_is_one_message(browse, harness):
    ana = await browse("ana")
    for text in ("help", "help", "whoami"):
        await ana.chat(text, nonce="same")
    assert len(harness.rows("inbox")) == 2


async def test_a_reply_stays_in_its_thread(browse, harness):
    ana = await browse("ana")
    await ana.chat(ASK)
    (mission,), (first,) = harness.rows("missions"), harness.rows("inbox")
    await ana.chat("run reply_desk Eli wants a new saddle")
    await ana.chat("stop", root=first.root)
    assert [stopped.id for stopped in harness.rows("missions", status="CANCELLED")] == [mission.id]


async def test_a_refused_message_keeps_its_text(browse, harness):
    harness.setup.config["limits"] = {"file_megabytes": 1}
    ana = await browse("ana")
    large = {"files": ("scan.pdf", b"0" * (2 << 20))}
    refused = await ana.submit("/chat", files=large, text="Pay this invoice")
    assert refused.status_code == 422
    assert "scan.pdf is over 1 MB" in refused.text
    assert "Pay this invoice</textarea>" in refused.text
    assert (await ana.submit("/chat", text="x" * (15 << 20))).status_code == 413
    assert harness.rows("inbox") == []


async def test_a_long_text_is_edited_in_the_browser_and_never_lost(browse, harness):
    ana, ben = await browse("ana"), await browse("ben")
    await harness.say("ben", ASK)
    path = f"/edit/{harness.rows('revisions')[0].id}"
    assert "Bring the bike" not in (await ben.get(path)).text
    assert "Bring the bike in any weekday." in await ana.read(path)

    long = "Größe " * 20_000
    saved = await ana.submit(path, **{"input-body": long})
    assert "What changed since revision 1" in words(saved)
    assert long in harness.last(button="Approve").text
    late = await ana.submit(path, **{"input-body": "My second thoughts"})
    assert "Revision 2 replaced this one" in late.text
    assert "My second thoughts</textarea>" in late.text


@pytest.mark.parametrize(
    ("markdown", "html"),
    [
        ("<img src=x onerror=y>", "&lt;img src=x"),
        ("[a](javascript:alert(1))", "[a](javascript:alert(1))"),
        ("[a](/logout)", "[a](/logout)"),
        ("![a](https://evil.example/x.png)", '!<a href="https://evil.example/x.png">a</a>'),
        ("# Title", '<p class="heading h1">Title</p>'),
        ("|a|\n|-:|\n|1|", '<td class="right">1</td>'),
        ("> " * 40 + "deep", "deep"),
    ],
)
def test_a_models_markdown_loads_nothing_and_loses_nothing(markdown, html):
    assert html in prose(markdown)
