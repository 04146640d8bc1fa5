"""A key that someone pastes goes no further than the chat that it was pasted into."""

import logging

import pytest

from tests.fakes.live_harness import live, only
from tests.fakes.model import Calls

__all__ = ["live"]

KEY = "sk-proj-" + "Ab3dE6gH9jK2mN5pQ8sT1vW4yZ7" * 2


@only("telegram")
@pytest.mark.on_sqlite
async def test_a_pasted_key_reaches_no_model_log_receipt_or_row(chat, model, live, caplog):
    caplog.set_level(logging.INFO)
    task = {"crew": "reply_desk", "objective": "Answer Dana.", "priority": "normal"}
    model.always("triage", {"intent": "work", "requests": [task], "reply": ""})
    await live.start()

    request = await chat.say("ben", f"answer with {KEY}", forward=("Dana", f"My key is {KEY}."))
    card = await chat.reply(request, button="Approve")
    await chat.reply(request, "Your message held what looks like a password or a key")
    await chat.edit_message(request, f"answer using {KEY}")
    await chat.fill_in("ana", card, "Request changes", f"Mention {KEY}")
    await chat.reply(request, "so nothing has changed")
    await chat.fill_in("ana", card, "Request changes", "Mention the key")
    revised = await chat.reply(request, "revision 2", button="Approve")
    await chat.tap("ana", revised, "Approve")
    await chat.reply(request, "Receipt")
    await chat.reply(await chat.say("ben", f"schedule every day at 9: check {KEY}"))
    await chat.reply(await chat.say("ben", f"run reply_desk use {KEY}"), button="Approve")
    await live.all_sent()
    await live.stop()

    stored = b"".join(file.read_bytes() for file in live.setup.home.glob("countersign.db*"))
    assert b"Answer Dana." in stored
    assert KEY.encode() not in stored
    assert not any(KEY in said.text for said in [caplog, *model.calls, *chat.posts])


async def test_settings_and_booking_tokens_are_no_secrets(harness, model):
    (harness.setup.home / ".env").write_text("COMPANY_NAME=Northwind\nTZ=Europe/Berlin\n")
    await harness.start()
    words = "Northwind, Europe/Berlin, booking token: AB123456"
    await harness.say("ben", f"run reply_desk {words}")
    assert words in model.calls[0].text
    await harness.say("ben", "schedule every day at 9 Europe/Berlin: run briefing the news")
    assert "Europe/Berlin" in harness.last(button="Confirm").text
    assert not harness.shown("a password or a key")


async def test_a_secret_that_a_tool_reads_is_masked_and_the_result_says_so(harness, model):
    model.script("assistant", Calls(("python_rpc", {"code": "'sk-' + 'a1' * 20"})), {"text": "Ok."})
    await harness.start()
    await harness.say("ben", "run assistant work it out")
    assert "Text read by python_rpc held what looks like a password" in harness.last("Ok.").text
