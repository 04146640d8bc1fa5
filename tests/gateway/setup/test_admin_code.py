"""Becoming the first admin by sending the bot a code."""

import asyncio
import os
import re
import sys
from datetime import timedelta
from unittest.mock import patch

import pytest

from core.commands.pairing import offer_code, sender_of
from gateway.config import read_config
from gateway.setup.admin import wait_for_admin
from gateway.wiring import assemble, closing
from tests.conftest import fake_chat
from tests.fakes.command import run
from tests.fakes.server import until

LIFE = timedelta(minutes=15)


async def begin(home):
    """The waiting command, and the code that it shows."""
    outside = sys.stdout
    command = asyncio.create_task(run(home, "setup", "--admin-code"))

    def code():
        assert not command.done(), command.result()
        shown = "" if sys.stdout is outside else sys.stdout.buffer.getvalue().decode()
        return re.search(r"admin-\S+", shown)

    return command, (await until(code))[0]


@pytest.mark.parametrize("platform", ["slack", "telegram", "discord"])
async def test_with_no_gateway_setup_listens_and_keeps_other_peoples_requests(
    home, fakes, platform
):
    chat = fakes[platform]
    home.env |= chat.env
    home.config["people"] = {"ben": {platform: chat.users["ben"]}}
    command, code = await begin(home)

    request = await chat.say("ben", "run reply_desk Dana wants to return her bike")
    await chat.until(lambda: request.reactions)
    sent = await chat.say("ana", code, where="direct")
    ran = await command

    assert ran.status == 0, ran.err
    await chat.reply(sent.address, "You are an admin now")
    admin = read_config(home.home).people["operator"]
    assert (admin.accounts, admin.local) == ([f"{platform}:{chat.users['ana']}"], True)
    assert "another terminal" not in " ".join(ran.out.split())
    assert "TRIAGE_INBOX" in (await run(home, "jobs", "list", "--json")).out
    assert chat.refused == []


@pytest.mark.parametrize("platform", ["whatsapp", "line"])
async def test_a_platform_that_calls_the_gateway_needs_it_started_for_the_code(home, platform):
    async with fake_chat(platform) as chat:
        home.connect(chat)
        command, code = await begin(home)

        await home.start()
        await chat.say("eve", code, where="direct")
        ran = await command

    assert ran.status == 0, ran.err
    assert "start `countersign run` in another terminal" in " ".join(ran.out.split())
    assert read_config(home.home).people["operator"].accounts == [f"{platform}:{chat.users['eve']}"]


async def test_a_running_gateway_hears_the_code_and_does_what_waited_for_it(home, fakes):
    slack, telegram, discord = fakes.values()
    home.config["people"] = {"ben": {"telegram": telegram.users["ben"]}}
    home.env |= telegram.env
    waiting = await telegram.say("ben", "run reply_desk Dana wants to return her bike")
    assert (await run(home, "setup", "--admin-code", "--wait", "0s")).status == 1
    command, code = await begin(home)
    await telegram.say("eve", code, where="direct")
    await command
    home.env |= slack.env | discord.env
    await home.start()
    await telegram.reply(waiting, button="Approve")
    sockets = list(slack.socket.sockets)

    for chat in fakes.values():
        command, code = await begin(home)
        sent = await chat.say("ana", code, where="direct")
        assert (await command).status == 0
        await chat.say("ana", "whoami", where="direct")
        await chat.reply(sent.address, "approver")

    assert list(slack.socket.sockets) == sockets
    assert discord.gateway.identified == 1
    assert "is down" not in home.log


async def test_setup_holds_a_platform_only_while_no_gateway_does(home, fakes):
    slack, telegram = fakes["slack"], fakes["telegram"]
    home.env |= telegram.env
    await home.start()
    home.env |= slack.env
    with patch.dict(os.environ, home.env, clear=True):
        ours = assemble()
    codes = []

    async with closing(ours):
        waiting = asyncio.create_task(
            wait_for_admin(ours, ["slack"], LIFE, lambda code, _: codes.append(code))
        )
        await until(lambda: codes and slack.socket.sockets)
        [own_socket] = slack.socket.sockets
        await home.kill_and_restart()
        await until(lambda: own_socket not in slack.socket.sockets)
        await slack.say("ana", codes[0], where="direct")

        assert await waiting == f"slack:{slack.users['ana']}"


async def test_a_code_works_once_for_a_person_and_not_after_its_time(harness):
    await harness.start()
    ctx = harness.ctx
    code, late = [await ctx.write(offer_code, LIFE) for _ in range(2)]

    await harness.say("eve", "admin-0000-0000-0000")
    await harness.say("ben", f"Here: {code.upper()}")
    await harness.say("ben", code)
    await harness.say("eve", code)
    harness.now += LIFE + timedelta(seconds=1)
    await harness.say("eve", late)

    assert await ctx.read(sender_of, code) == "slack:BEN"
    assert {grant.account for grant in harness.rows("grants")} == {"slack:BEN"}
    assert harness.rows("inbox") == []
    assert code not in str(harness.rows("facts"))
