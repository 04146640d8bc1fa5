"""Progress leaves no trace, files travel together, and an admin hears of each cause once."""

from dataclasses import replace

import pytest

from core.approvals.deciding import cast_vote
from core.contracts.cards import say
from core.contracts.section import parse_duration
from core.outbox.queue import post
from core.outbox.standing import show_standing
from core.records.threads import threads_of
from storage.statuses import Choice
from tests.core.outbox.test_sending import at, stored, texts, thread_in
from tests.fakes.live_harness import only
from tests.fakes.model import Calls, Held, Http
from tests.fakes.team import at_terminal, draft

DIARY = """
name: diary
description: Notes a deadline, then writes.
steps:
  - {name: note, tool: deadline_create, with: {title: Refund, due: "2037-03-09"}}
  - name: writer
    prompt: Write.
    output: {type: object, properties: {subject: {type: string}, body: {type: string}}}
deliverable: {kind: REPORT, body: "{{ writer.body }}"}
"""


@pytest.mark.parametrize("waited", ["0s", "5m"])
async def test_a_standing_message_becomes_a_quick_result_and_makes_way_for_a_slow_one(
    chat, live, model, waited
):
    model.script("assistant", held := Held({"text": "Sales are up."}))
    await live.start()
    request = await chat.say("ben", "run assistant how are sales?")
    await chat.until(lambda: model.calls)
    [mission] = live.rows("missions")

    def show(ctx, tx, text):
        show_standing(ctx, tx, mission.id, threads_of(tx, mission.id)[0], say(text))

    await live.ctx.write(show, "Sal")
    standing = await chat.reply(request, "Sal")
    await live.ctx.write(show, "Sales are")
    await chat.until(lambda: standing.text == "Sales are")
    chat.fail("edit", "lost_answer")
    live.now += parse_duration(waited)
    held.release()
    await live.all_sent()

    [result] = chat.thread(request)
    assert "Sales are up." in result.text and "Receipt" in result.text
    assert (result is standing, result.pinged) == (
        (True, set()) if waited == "0s" else (False, {"ben"})
    )


@only("slack")
async def test_slow_work_gets_a_post_where_there_is_no_typing_sign(chat, live, model):
    facts = {"recipient": "", "address": "", "wanted": "", "deadline": ""}
    model.script("facts", first := Held(facts | {"known": [], "missing": []}))
    model.script("letter", second := Held({"subject": "Refund", "body": "Please pay."}))
    model.script("review", {"subject": "Refund", "body": "Please pay."})
    await live.start()
    request = await chat.say("ben", "run life_admin get a refund")
    await chat.until(lambda: model.calls)
    assert chat.posts == []

    live.now += parse_duration("1m")
    first.release()
    await chat.reply(request, "Writing the letter")
    second.release()
    card = await chat.reply(request, button="Approve")
    await live.all_sent()
    assert chat.posts == [card]


async def test_files_whose_answer_was_lost_are_found_and_a_reply_finds_any_of_them(chat, live):
    await live.start()
    root, thread = await thread_in(chat)
    files = (await stored(live, "a.txt"), await stored(live, "b.txt"))
    chat.fail("post", "lost_answer")

    await live.ctx.write(post, thread, replace(say("Both"), files=files))
    await live.all_sent()

    assert chat.standing(root.address) == (2 if chat.platform == "telegram" else 1)
    last = [one for one in chat.posts if one.album == chat.posts[-1].album]
    assert {row.message for row in live.rows("posts")} == {one.id for one in last}


@only("slack")
async def test_a_report_with_a_file_is_known_by_its_message_and_previews_no_link(chat, live):
    chat.api.tells_shares = False
    await live.start()
    files, channel = (await stored(live, "a.txt"),), at(chat.address("channel"))

    await live.ctx.write(post, channel, replace(say("The report"), files=files))
    await live.all_sent()
    assert [row.message for row in live.rows("posts")] == [chat.posts[0].id]

    await live.ctx.write(post, channel, replace(say("See https://a.example/x"), files=files))
    await live.all_sent()
    assert texts(chat.posts) == ["The report", "a.txt", "See https://a.example/x"]


@pytest.mark.parametrize("answer", [{"body": "Done."}, Http(401)], ids=["ends", "fails"])
async def test_a_file_that_a_tool_made_comes_with_the_last_message(harness, model, answer):
    harness.setup.add_crew(DIARY)
    model.always("writer", answer)
    await harness.start()

    root = await harness.say("ben", "run diary by Monday")

    [last] = harness.shown(root=root)
    assert [file.name[-4:] for file in last.card.files] == [".ics"]
    assert "to add this to your calendar" in last.text


async def test_the_remedy_goes_to_the_admin_once_and_not_to_the_channel(harness, model):
    model.always("writer", lambda _: Http(401, {"error": f"Bad key, call {len(model.calls)}"}))
    await harness.start()

    for _ in range(2):
        root = await harness.say("ben", "run reply_desk Dana wants to return her bike")
        failure = harness.last(root=root, button="Retry")
        assert "refused the key" in failure.text and "An admin has been told" in failure.text
        assert "doctor" not in failure.text and "Bad key" not in failure.text

    [report] = harness.shown("countersign doctor")
    assert "ANA" in report.address and "Bad key" in report.text


async def test_a_requester_hears_why_a_step_was_rejected(harness, model):
    harness.setup.config["tools"] = {"gated": ["python_rpc"]}
    model.script("assistant", Calls(("python_rpc", {"code": "1 + 1"})), {"text": "I cannot say."})
    await harness.start()
    card = await draft(harness, crew="assistant")
    revision = card.buttons["Reject"].partition(":")[2]

    await at_terminal(harness, "ana", cast_vote, revision, Choice.REJECT, "Not before the audit")

    assert "Not before the audit" in harness.last("I cannot say.").text
