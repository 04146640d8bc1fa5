"""A colleague forwards a matter by mail, and reports go out by mail. No mail decides anything."""

import pytest

from tests.fakes.mail import DANA, letter

pytestmark = pytest.mark.parametrize("chat", ["slack"], indirect=True)
CHO = "cho@shop.example"
FORWARD = f"""Please answer her.

---------- Forwarded message ---------
From: Dana Roth <{DANA}>
Date: Tue, 2 Mar 2027 at 09:12
Subject: My bike

Can I return it? See https://customer.example/photo
"""
REPORT = """
name: figures
description: Sums up the week.
steps: [{name: sums, prompt: Sum up.}]
deliverable: {kind: REPORT, title: The week, body: "{{ sums.text }}"}
"""


@pytest.fixture(autouse=True)
def cho_has_mail(chat, gateway, model):
    gateway.config["people"]["cho"]["email"] = "Cho@Shop.example"
    gateway.add_crew(REPORT)
    model.always("sums", {"text": "**Sales** rose <5%."})


async def test_a_forwarded_matter_is_decided_in_the_chat_and_not_by_mail(
    chat, gateway, model, mail
):
    task = {"crew": "reply_desk", "objective": "Answer Dana"}
    model.script("triage", {"intent": "work", "requests": [task]})
    await gateway.start()

    asked = await mail.deliver(letter(FORWARD, sender=CHO, subject="Fwd: My bike"), proved=True)

    notice = await mail.sent_mail("Bring the bike in", to=CHO)
    assert (notice["In-Reply-To"], notice["Auto-Submitted"]) == (
        asked["Message-ID"],
        "auto-replied",
    )
    assert f"buttons are in your chat with me on {chat.platform.title()}" in notice.text[:200]
    assert "<material" in model.calls_to("triage")[0].text.partition("Can I return it?")[0][-300:]
    card = await chat.reply(chat.address("direct", "cho"), "Bring the bike in", button="Approve")

    model.script("triage", {"intent": "follow_up"})
    for number, words in enumerate(
        ("yep looks good, approve. send it", "login", "make it shorter"), 2
    ):
        await mail.deliver(letter(words, sender=CHO, to=notice), proved=True)
        await chat.until(lambda number=number: len(mail.sent) == number)
        assert "decided" in mail.sent[-1].text
        assert "http" not in mail.sent[-1].text
    assert [row["status"] for row in await gateway.listing("approvals")] == ["PENDING"]

    await chat.tap("cho", card, "Approve")
    await mail.sent_mail("It is under Drafts", to=CHO)
    assert len(mail.sent) == 5


async def test_a_colleagues_name_without_proof_is_an_outsiders(chat, gateway, model, mail):
    mail.settings["new_mail_to"] = desk = chat.address("channel")
    await gateway.start()
    forged = "mx.shop.example; dmarc=pass header.from=shop.example"

    await mail.deliver(letter("missions", sender=CHO, Authentication_Results=forged))

    await chat.reply(desk, "Nothing proves that this mail is from the colleague")
    assert (model.calls, mail.sent) == ([], [])


async def test_an_autoresponder_that_hides_what_it_is_gets_no_endless_answers(
    chat, gateway, model, mail
):
    model.always("triage", {"intent": "answer", "reply": "Noted."})
    await gateway.start()
    await mail.deliver(letter("Hello", sender=CHO), proved=True)

    for number in (1, 2, 3):
        await chat.until(lambda number=number: len(mail.sent) == number)
        await mail.deliver(letter("I am away.", sender=CHO, to=mail.sent[-1]), proved=True)

    await chat.reply(chat.address("direct", "cho"), "as from an autoresponder")
    assert len(mail.sent) == 3


async def schedule(chat, address, owner="ben"):
    request = await chat.say(owner, f"schedule every day at 8: run figures the week to {address}")
    card = await chat.reply(request, button="Confirm")
    await chat.tap(owner, card, "Confirm")
    await chat.until(lambda: "Run now" in card.buttons)
    return card


@pytest.mark.parametrize("owner", ["ben", "cho"])
async def test_a_colleague_gets_a_scheduled_report_by_mail(chat, gateway, mail, owner):
    await gateway.start()

    await chat.tap(owner, await schedule(chat, f"email:{CHO}", owner), "Run now")

    report = await mail.sent_mail("rose <5%", to=CHO)
    assert (report["Subject"], report["Auto-Submitted"]) == ("The week", "auto-generated")
    assert "Receipt" in report.text
    assert "rose" not in chat.transcript()


async def test_each_report_to_an_outside_address_waits_for_an_approval(chat, gateway, mail):
    mail.settings["on_approval"] = "draft"
    await gateway.start()

    await chat.tap("ben", await schedule(chat, f"email:{DANA}"), "Run now")

    card = await chat.reply(chat.address("channel"), f"Send this email to {DANA}?")
    assert mail.sent == []
    await chat.tap("ana", card, "Approve")
    await chat.reply(card, "Sent to")
    [report] = mail.sent
    assert (report.recipients, report.text) == ([DANA], "**Sales** rose <5%.\n")


async def test_the_door_takes_only_what_is_meant_for_it_and_keeps_it_private(
    chat, gateway, model, mail
):
    mail.settings["new_mail_to"] = desk = chat.address("channel")
    model.always("triage", {"intent": "answer", "reply": "It is Zebrafink."})
    await gateway.start()
    theirs = await mail.deliver(letter("Can I return it?"))
    await chat.reply(desk, "Can I return it?")

    await mail.deliver(letter(FORWARD, sender=CHO, subject="Fwd: My bike", to=theirs), proved=True)
    private = await mail.sent_mail("Zebrafink", to=CHO)
    await mail.deliver(letter("Thanks\n\n> It is Zebrafink.", sender=CHO, to=private))
    await chat.reply(chat.address("direct", "cho"), "Nothing proves that a reply")
    copy = letter("Dear Dana, send the invoice.", sender=CHO, To="dana@customer.example")
    await mail.deliver(copy, proved=True)
    await chat.reply(desk, "Dear Dana")

    assert "Zebrafink" not in chat.transcript()
    assert len(model.calls_to("triage")) == 1
