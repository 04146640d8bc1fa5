"""One tap sends the approved letter from the team's mailbox, and never twice."""

import pytest

from tests.fakes.mail import DANA, SUPPORT, bounce
from tests.fakes.mail.smtp import parsed
from tests.fakes.server import until

pytestmark = pytest.mark.parametrize("chat", ["slack"], indirect=True)
LETTER = {"subject": "Rückgabe: order 4471", "body": "Dear Dana,\n.\nBring it in. Grüße"}


async def ask_for_letter(chat, model, words=f"write to {DANA}", cc="", **more):
    facts = {"recipient": "Dana", "address": DANA, "wanted": "Return", "known": [], "missing": []}
    model.always("facts", facts | {"deadline": ""})
    model.always("letter", LETTER | {"cc": cc})
    model.always("review", LETTER | {"enclosures": list(more.get("files", ()))})
    await chat.until(lambda: chat.listening)
    request = await chat.say("ben", f"run life_admin {words}, order 4471", **more)
    return request, await chat.reply(request, button="Approve")


@pytest.mark.both_databases
async def test_exactly_what_the_card_shows_is_sent_and_filed_once(chat, gateway, model, mail):
    gateway.config["team"] = {"name": 'Spoke & "Chain", Köln'}
    await gateway.start()
    words, files = f"write to {DANA}, cc kim@shop.example", {"bill.txt": b"Paid 640"}
    request, card = await ask_for_letter(chat, model, words, "kim@shop.example", files=files)
    for shown in ("Send this email to", SUPPORT, DANA, "Cc: kim@", LETTER["subject"], "bill.txt"):
        assert shown in card.text
    assert mail.sent == []

    await chat.tap("ana", card, "Approve")

    result = await chat.reply(request, f"Sent to {DANA} and kim@shop.example")
    assert "Receipt" in result.text
    assert not result.files
    [sent] = mail.sent
    assert (sent.sender, sent.recipients) == (SUPPORT, [DANA, "kim@shop.example"])
    assert sent["From"].addresses[0].display_name == 'Spoke & "Chain", Köln'
    assert (sent["Subject"], sent.text) == (LETTER["subject"], LETTER["body"] + "\n")
    assert sent.files == files
    [(copy, flags)] = await until(lambda: mail.folder("Versandt"))
    assert (copy, flags) == (sent.source, {rb"\Seen"})
    _, page = await gateway.get(result.links[0])
    assert sent["Message-ID"].strip("<>") in page.decode()
    assert "250 2.0.0 queued as Q1 for &lt;[address]&gt;" in page.decode()


async def test_by_default_the_letter_is_filed_under_drafts(chat, gateway, model, mail):
    del mail.settings["on_approval"]
    await gateway.start()
    request, card = await ask_for_letter(chat, model)
    assert f"filed under Drafts in {SUPPORT}, and not sent" in card.text

    await chat.tap("ana", card, "Approve")

    await chat.reply(request, "Nothing has been sent. It is under Drafts")
    [(draft, flags)] = await mail.folder("Entwürfe")
    assert (parsed(draft)["To"], rb"\Draft" in flags, mail.sent) == (DANA, True, [])


async def test_a_card_that_said_drafts_sends_nothing_under_later_settings(
    chat, gateway, model, mail
):
    mail.settings["on_approval"] = "draft"
    await gateway.start()
    request, card = await ask_for_letter(chat, model)
    mail.settings["on_approval"] = "send"
    await gateway.kill_and_restart()

    await chat.tap("ana", card, "Approve")

    await chat.reply(request, "The settings no longer name it")
    await chat.reply(request, file=".eml")
    assert mail.sent == []


async def test_a_letter_with_no_address_is_sent_once_an_edit_gives_it_one(chat, gateway, mail):
    await gateway.start()
    request = await chat.say("ben", "run reply_desk Dana wants to return her bike")
    card = await chat.reply(request, "filed under Drafts", button="Approve")

    typed = '"Roth, Dana" <dana@customer.example>\r\nBcc: eve@elsewhere.example'
    refused = await chat.fill_in("ana", card, "Edit", typed, "to")
    await chat.until(lambda: "is not a mail address" in (refused.toast or ""))
    await chat.fill_in("ana", card, "Edit", typed.partition("\r")[0], "to")
    await chat.tap("ana", await chat.reply(request, "Send this email", button="Approve"), "Approve")

    sent = await mail.sent_mail()
    assert (sent.recipients, sent["To"].addresses[0].display_name) == ([DANA], "Roth, Dana")


@pytest.mark.parametrize("fault", ["cut", "hold"])
async def test_a_letter_that_may_have_left_waits_for_a_person(chat, gateway, model, mail, fault):
    await gateway.start()
    request, card = await ask_for_letter(chat, model)
    mail.smtp.faults.append(fault)

    await chat.tap("ana", card, "Approve")
    await mail.sent_mail()
    if fault == "hold":
        await gateway.kill_and_restart()

    question = await chat.reply(request, "It may have been sent", button="Send again")
    await gateway.kill_and_restart()
    assert len(mail.sent) == 1
    await chat.tap("ana", question, "Send again")
    await chat.reply(request, f"Sent to {DANA}")
    first, second = mail.sent
    assert first.source == second.source


async def test_refusals_and_bounces_are_told_in_the_thread(chat, gateway, model, mail):
    await gateway.start()
    words = f"write to {DANA}, cc kim@shop.example"
    request, card = await ask_for_letter(chat, model, words, "kim@shop.example")
    mail.smtp.unknown.add("kim@shop.example")
    mail.smtp.faults.append("451 4.3.0 Try later")

    await chat.tap("ana", card, "Approve")
    question = await chat.reply(request, "451 4.3.0 Try later", button="Send again")
    assert "It was not sent" in question.text
    await chat.tap("ana", question, "Send again")

    result = await chat.reply(request, f"Sent to {DANA} on")
    assert "refused kim@shop.example (550 5.1.1" in result.text
    await mail.deliver(bounce(mail.sent[0], DANA, "delayed"))
    await chat.reply(request, "still trying")
    await mail.deliver(bounce(mail.sent[0], DANA))
    await chat.reply(request, f"A letter did not reach {DANA}. 552 5.2.2 Mailbox full")


async def test_a_server_whose_certificate_is_not_trusted_gets_nothing(chat, gateway, model, mail):
    del mail.settings["ca_file"]
    await gateway.start(ready=False)
    request, card = await ask_for_letter(chat, model)

    await chat.tap("ana", card, "Approve")

    question = await chat.reply(request, "is not trusted", button="Leave it")
    await chat.tap("ana", question, "Leave it")
    await chat.reply(request, file=".eml")
    assert mail.sent == []
    assert "is not being watched. The certificate of localhost" in gateway.log
    assert (await gateway.get("/readyz"))[0] == 503
