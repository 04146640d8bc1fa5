"""Erasing reaches a file that somebody else pointed the bot at, on each platform."""

import pytest

WORDS = (b"okapi", b"zebu")
FILE = {"okapi.txt": b"The zebu is ill"}


async def finished(chat, request):
    card = await chat.reply(request, button="Approve", after=request)
    await chat.tap("ana", card, "Approve")
    await chat.reply(request, "Receipt", after=card)


async def assert_erased(gateway, *what):
    assert b"zebu" in b"".join(path.read_bytes() for path in gateway.home.glob("*.db*"))
    assert (await gateway.cli("erase", *what, "--yes")).status == 0
    stored = b"".join(path.read_bytes() for path in gateway.home.glob("*.db*"))
    assert [word for word in WORDS if word in stored] == []
    assert (await gateway.cli("receipts", "audit")).status == 0


@pytest.mark.on_sqlite
@pytest.mark.parametrize("chat", ["telegram"], indirect=True)
async def test_a_missions_file_goes_from_the_reply_that_fetched_it_again(chat, gateway):
    await gateway.start()
    request = await chat.say("ben", "run reply_desk Dana wants a refund", files=FILE)
    await finished(chat, request)
    [mission] = await gateway.listing("missions")
    await finished(chat, await chat.say("cho", "run reply_desk Again", under=request, mention=True))

    await assert_erased(gateway, mission["id"])


@pytest.mark.on_sqlite
async def test_a_persons_file_goes_from_the_request_of_whoever_handed_it_on(chat, gateway, model):
    task = {"crew": "reply_desk", "objective": "Reply", "priority": "normal"}
    model.always("triage", {"intent": "work", "requests": [task], "reply": ""})
    await gateway.start()
    await chat.reply(await chat.say("ben", "whoami", where="other"))
    remark = await chat.say("ben", "Look at this", files=FILE, mention=False)
    if chat.platform == "telegram":
        await chat.say("cho", "Handle this", under=remark, mention=True)
    else:
        await chat.send_to_bot("cho", remark)
    await finished(chat, remark)

    await assert_erased(gateway, "--person", "ben")
