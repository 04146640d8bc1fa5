"""After a restore, nothing that was done since the backup is done again unasked."""

import pytest

pytestmark = pytest.mark.on_sqlite


async def test_requests_answered_since_the_backup_are_not_run_again(chat, model, gateway):
    await gateway.start()
    await chat.reply(await chat.say("ben", "whoami"))
    assert (await gateway.cli("backup", "b.tar.gz")).status == 0
    answered = await chat.say("ben", "run reply_desk Dana wants to return her bike")
    await chat.tap("ana", await chat.reply(answered, button="Approve"), "Approve")
    await chat.reply(answered, "Receipt")
    await gateway.terminate()
    unanswered = await chat.say("ben", "run reply_desk Eli wants a refund", where="direct")
    assert (await gateway.cli("restore", "b.tar.gz", "--replace")).status == 0
    before = len(chat.thread(answered))

    await gateway.start()

    await chat.until(lambda: any("please send it again" in post.text for post in chat.posts))
    await chat.reply(await chat.say("ben", "run reply_desk Flo has a question"), button="Approve")
    assert len(await gateway.listing("missions")) == 1 and len(model.calls) == 2
    assert len(chat.thread(answered)) == before and not unanswered.reactions
