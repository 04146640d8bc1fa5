"""A key that someone pastes goes no further than the chat that it was pasted into."""

import logging

import pytest

from tests.fakes.live_harness import live, only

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
    await chat.edit_message(request, f"answer using {KEY}")
    await chat.fill_in("ana", card, "Request changes", f"Mention {KEY}")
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
