"""A webhook from outside becomes a card in the team's channel."""

import json
from datetime import UTC, datetime

import aiohttp
import pytest

from tests.fakes.model import Held
from tests.fakes.webhooks import SECRET, signed, trigger

pytestmark = pytest.mark.parametrize("chat", ["slack"], indirect=True)


async def deliver(gateway, scheme, payload):
    body = json.dumps(payload).encode()
    headers, url = signed(scheme, body, datetime.now(UTC)), f"{gateway.url}/hooks/desk"
    async with aiohttp.request("POST", url, data=body, headers=headers) as response:
        return response.status


def with_trigger(gateway, chat, scheme):
    gateway.env["HOOK_SECRET"] = SECRET
    desk = trigger(scheme, crew="reply_desk", task="Answer this.", to=chat.address("channel"))
    gateway.config["triggers"] = {"desk": desk}


@pytest.mark.both_databases
async def test_an_acknowledged_event_outlives_a_crash_and_its_retry_adds_nothing(
    chat, gateway, model
):
    with_trigger(gateway, chat, "stripe")
    model.script("writer", Held({"subject": "Lost", "body": "In the crash."}))
    dispute = {"id": "evt_1", "type": "charge.dispute.created"}
    await gateway.start()

    assert await deliver(gateway, "stripe", dispute) == 200
    await chat.until(lambda: model.calls_to("writer"))
    await gateway.kill_and_restart()
    assert await deliver(gateway, "stripe", dispute) == 200

    card = await chat.until(lambda: next((post for post in chat.posts if post.buttons), None))
    assert "Came in by desk (webhook)" in card.text
    await chat.tap("ana", card, "Approve")
    await chat.reply(card, "Receipt")
    assert len(await gateway.listing("missions")) == 1


async def test_our_own_upload_or_reaction_starts_no_loop(chat, gateway):
    with_trigger(gateway, chat, "slack")
    await gateway.start()

    for event in (
        {"type": "file_shared", "user_id": "U0BOT"},
        {"type": "reaction_added", "user": "U0BOT"},
        {"type": "reaction_added", "user": chat.users["ben"]},
    ):
        assert await deliver(gateway, "slack", {"type": "event_callback", "event": event}) == 200

    assert len(await gateway.listing("missions")) == 1
