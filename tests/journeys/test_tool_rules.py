"""A team stops being asked about small refunds, and still decides the large ones."""

import pytest

from tests.fakes.model import Calls
from tests.fakes.till import DONE, HUGE, SMALL, install, refund


@pytest.mark.both_databases
async def test_small_refunds_run_and_a_standing_approval_outlives_a_crash(chat, model, gateway):
    till = install(gateway, SMALL, HUGE)
    await gateway.start()

    async def ask(amount):
        model.script("assistant", Calls(refund(amount)), DONE)
        return await chat.say("ben", f"run assistant Refund {amount} on order 7")

    for amount in (20, 9000):
        await chat.reply(await ask(amount), "Receipt")
    assert till() == [20]

    request = await ask(200)
    await chat.tap("ana", await chat.reply(request, button="Approve"), "Allow for a while")
    offer = await chat.reply(request, "(over 0, up to 200)", button="Approve")
    await chat.tap("ana", offer, "Approve")
    await chat.reply(request, "now run without asking")
    await chat.reply(request, "Done.")

    await gateway.kill_and_restart()
    await chat.reply(await ask(150), "Receipt")
    assert till() == [20, 200, 150]

    [standing] = await gateway.listing("standing")
    assert standing["used_today"] == 1
    await chat.reply(await chat.say("ben", f"standing revoke {standing['id']}"), "revoked")
    await chat.reply(await ask(100), button="Approve")
    assert till() == [20, 200, 150]
