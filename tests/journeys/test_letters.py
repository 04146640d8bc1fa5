"""A letter goes to the address that was written, with the words that were typed."""

from email import message_from_bytes, policy

TO = "sean.o'brien@shop.example"
TEXT = "Password: see the letter\ntoken: B12"


async def test_a_letter_keeps_its_address_and_its_edit_but_takes_no_secret(chat, gateway):
    gateway.env = {k: v for k, v in gateway.env.items() if "_MODEL" not in k}
    await gateway.start()
    request = await chat.say("ben", f"run support_reply {TO} asks when we open")
    card = await chat.reply(request, TO, button="Approve")

    await chat.fill_in("ana", card, "Edit", "Password: hunter2")
    await chat.fill_in("ana", card, "Edit", TEXT)
    await chat.tap("ana", await chat.reply(request, "revision 2", button="Approve"), "Approve")

    [eml] = (await chat.reply(request, file=".eml")).files.values()
    mail = message_from_bytes(eml, policy=policy.default)
    assert (mail["To"], mail.get_content().splitlines()) == (TO, TEXT.splitlines())
    assert not any("hunter2" in post.text for post in chat.posts)
