"""New mail becomes a thread with a draft, and an answer comes back under its letter."""

import pytest

from tests.fakes.mail import DANA, SUPPORT, letter
from tests.fakes.server import until

one_platform = pytest.mark.parametrize("chat", ["slack"], indirect=True)


@pytest.fixture
def desk(chat, mail):
    mail.settings |= {"new_mail_to": chat.address("channel"), "new_mail_crew": "reply_desk"}
    return chat.address("channel")


def shown(chat):
    return [post.text for post in chat.posts if post.text.startswith("Mail from")]


async def test_from_a_customers_mail_to_their_second_answer(chat, gateway, model, mail, desk):
    await gateway.start()
    first = await mail.deliver(letter("Can I return my bike?", files={"bill.txt": b"Paid 640"}))

    opening = await chat.reply(desk, "Can I return my bike?")
    assert opening.root == opening.id
    await chat.reply(opening, file="bill.txt")
    card = await chat.reply(opening, "Re: My bike", button="Approve")
    await chat.tap("ana", card, "Approve")
    ours = await mail.sent_mail("Bring the bike in")
    assert (ours.recipients, ours["In-Reply-To"]) == ([DANA], first["Message-ID"])
    await chat.reply(opening, "Sent to")

    model.script("writer", {"subject": "Saturday", "body": "Saturday suits us too."})
    text = "Is Saturday fine?\n\nOn Tue, 2 Mar 2027, Support wrote:\n> Bring the bike in any day."
    second = await mail.deliver(letter(text, to=ours, files={"photo.txt": b"A dent"}))

    answer = await chat.reply(opening, "Is Saturday fine?")
    assert "Bring the bike" not in answer.text
    await chat.reply(opening, file="photo.txt")
    await chat.tap("ana", await chat.reply(opening, "suits us", button="Approve"), "Approve")
    again = await mail.sent_mail("Saturday suits us")
    ids = [first["Message-ID"], ours["Message-ID"], second["Message-ID"]]
    assert (again["References"].split(), again["Subject"]) == (ids, "Re: My bike")
    prompt = model.calls_to("writer")[-1].text
    for known in ("Can I return my bike?", "Bring the bike in any weekday", "Is Saturday fine?"):
        assert prompt.count(known) == 1
    assert [flags for _, flags in await mail.folder("INBOX")] == [set(), set()]


@one_platform
async def test_each_mail_is_handled_once_and_old_mail_never(chat, gateway, mail, desk):
    await mail.deliver(letter("From before the first start"))
    await gateway.start()
    twice = await mail.deliver(letter("First"))
    await chat.reply(desk, "First")

    await gateway.kill()
    await mail.deliver(twice)
    await mail.deliver(letter("While it was down", Message_ID=twice["Message-ID"]))
    await gateway.start()
    await chat.reply(desk, "While it was down")

    await mail.imap.stop()
    mail.imap.renumber(SUPPORT)
    await mail.imap.start()
    await mail.deliver(letter("After the move", Message_ID=None))
    await chat.reply(desk, "After the move")

    assert "numbered its mails anew" in gateway.log
    assert len(shown(chat)) == 3


@one_platform
@pytest.mark.on_postgresql
async def test_a_second_gateway_goes_on_where_the_first_stopped(chat, gateway, mail, desk):
    await gateway.start()
    second = gateway.beside("second")
    await second.start(ready=False)
    await mail.deliver(letter("For the first"))
    await chat.reply(await chat.reply(desk, "For the first"), button="Approve")

    await gateway.kill()
    await mail.deliver(letter("For the second"))

    await chat.reply(await chat.reply(desk, "For the second"), button="Approve")
    assert len(shown(chat)) == 2
    await second.kill()


@one_platform
async def test_a_server_without_idle_is_polled(chat, gateway, mail, desk):
    await mail.imap.stop()
    await mail.imap.start(idle=False)
    mail.settings["poll"] = "1s"
    await gateway.start()

    await mail.deliver(letter("Anyone there?"))

    await chat.reply(desk, "Anyone there?")


@one_platform
async def test_a_mail_past_the_limit_is_named_and_left_where_it_is(chat, gateway, mail, desk):
    gateway.config["limits"] = {"mail_megabytes": 1}
    await gateway.start()

    await mail.deliver(letter("See the scan", subject="Scans", files={"scan.bin": bytes(1 << 20)}))
    nested = "".join(
        f'Content-Type: multipart/mixed; boundary="{n}"\r\n\r\n--{n}\r\n' for n in range(3000)
    )
    await mail.deliver(f"From: {DANA}\r\nSubject: Tangled\r\n{nested}".encode())
    await mail.deliver(letter("A small one"))

    assert "over 1 MB, so I have left it" in (await chat.reply(desk, f"{DANA}: Scans")).text
    assert "It cannot be read" in (await chat.reply(desk, f"{DANA}: Tangled")).text
    await chat.reply(await chat.reply(desk, "A small one"), button="Approve")
    assert len(await gateway.listing("missions")) == 1
    assert [flags for _, flags in await mail.folder("INBOX")] == [set()] * 3


@one_platform
async def test_mails_that_piled_up_keep_to_their_thread(chat, gateway, mail, desk):
    await gateway.start()
    await gateway.kill()
    first = await mail.deliver(letter("word " * 400 + "the very end"))
    await mail.deliver(letter("I forgot the order number: 4471", to=first))

    await gateway.start()

    opening = await chat.reply(desk, "Mail from")
    await chat.reply(opening, "the very end")
    await chat.reply(opening, "order number: 4471")
    await chat.reply(opening, button="Approve")
    assert (len(shown(chat)), len(await gateway.listing("missions"))) == (1, 1)


@one_platform
async def test_a_refused_password_is_told_to_the_admin_and_leaks_nowhere(chat, gateway, mail):
    gateway.env["SUPPORT_MAIL_PASSWORD"] = "not-the-password-0123"

    await gateway.start(ready=False)

    told = await chat.reply(chat.address("direct", "ana"), f"cannot read the mailbox {SUPPORT}")
    assert "Check SUPPORT_MAIL_PASSWORD" in told.text
    await until(lambda: "is not being watched" in gateway.log)
    assert "not-the-password" not in gateway.log + told.text
