"""Core on a platform with ids of its own, and no buttons, edits, reactions, threads or styles."""

import asyncio
import re
from dataclasses import replace

import pytest

from core.base.errors import BadSetting, Refusal
from core.commands.pairing import grant_access
from core.contracts.addresses import Address, Thread
from core.contracts.cards import Button, Card, say
from core.contracts.events import PostFailed
from core.outbox.file_links import linked_file
from core.outbox.fitting import reply_for
from core.outbox.outcomes import begin_part
from core.outbox.queue import post, redraw, settle_cards
from core.outbox.sender import Sender
from core.services.retention.content import blank_posts
from gateway.platforms import PLATFORMS
from gateway.wiring import terminal_actor
from tests.fakes.live_harness import live
from tests.fakes.pager import OTHER_ROOM, ROOM, Pager
from tests.fakes.server import until
from tests.storage.racing import Write

__all__ = ["live"]

HERE = Thread(Address("pager", ROOM))
REQUEST = "run reply_desk Dana wants to return her bike"


@pytest.fixture
def pager(gateway, monkeypatch):
    pager = Pager()
    monkeypatch.setitem(PLATFORMS, "pager", pager)
    gateway.connect(pager)
    return pager


@pytest.fixture
def write(pager, live):
    async def write(name, text, room=ROOM, *, mention=False):
        message = pager.message(name, text, room, mention=mention)
        await pager.intake.store(message)
        await live.all_sent()
        return message

    return write


def newest_code(pager, verb="approve"):
    return re.search(rf"reply {verb} (\w+)", pager.texts(f"reply {verb} ")[-1])[1]


async def test_the_main_job_runs_on_reply_codes(pager, live, write, model):
    await live.start()
    await write("ben", REQUEST, mention=True)
    first = newest_code(pager)
    [card] = pager.texts("Approve this email draft?")
    assert "\n> Bring the bike in any weekday.\n" in card
    assert f"Approve: reply approve {first}\nReject: reply reject {first}\n" in card

    await write("ben", f"approve {first}")
    assert pager.private_texts("ben") == ["Only someone with the approver role can approve this."]
    assert not pager.texts("approver role")

    model.always("writer", {"subject": "Your return", "body": "Come on Monday."})
    await write("ana", f"changes {first}")
    await write("ana", "Name a day")
    second = newest_code(pager)
    assert second != first
    assert pager.texts("Revised at Ana's request: “Name a day”")
    await write("cho", f"approve {first}")
    assert "Nothing has changed" in pager.private_texts("cho")[-1]

    await live.start()
    await write("cho", f"Approve {second.upper()}.")
    [result] = pager.texts("Cho approved revision 2")
    assert "Receipt" in result
    # Two cards, the question for the note, the result and its file.
    assert len(pager.texts()) == 5
    votes = [(vote.revision, vote.choice, vote.door) for vote in live.rows("votes")]
    assert votes == [(1, "REQUEST_CHANGES", "pager"), (2, "APPROVE", "pager")]
    assert [mission.status for mission in live.rows("missions")] == ["COMPLETED"]
    assert [row for row in live.rows("outbox") if row.react_to or row.error] == []


async def test_words_after_a_code_are_a_note_or_a_reason_and_never_a_condition(
    pager, live, write, model
):
    await live.start()
    await write("ben", REQUEST, mention=True)

    await write("ana", f"approve {newest_code(pager)} if the date is right")
    assert "Nothing is decided yet" in pager.private_texts("ana")[-1]
    await write("ben", f"changes {newest_code(pager)}x say more")
    for verb in ("reject", "changes"):
        await write("ana", f"{verb} {newest_code(pager)}?")
    assert live.rows("votes") == []

    model.always("writer", {"subject": "Your return", "body": "Come on Monday."})
    await write("ana", f"Changes {newest_code(pager)}: status is missing, name a day")
    assert "status is missing, name a day" in model.calls_to("writer")[-1].text
    await write("cho", f"reject {newest_code(pager)} - we are closed then")

    assert [vote.choice for vote in live.rows("votes")] == ["REQUEST_CHANGES", "REJECT"]
    assert "we are closed then" in pager.texts("Receipt")[0]
    assert len(pager.texts()) == 3


@pytest.mark.parametrize("words", [" .5% is our fee", "\n- one bike\n- two bells"])
async def test_the_text_after_an_edits_code_is_kept_as_typed(pager, live, write, words):
    await live.start()
    await write("ben", REQUEST, mention=True)

    await write("ana", f"edit {newest_code(pager)}{words}")

    assert "\n> " + words.strip().replace("\n", "\n> ") in pager.texts("revision 2")[-1]


async def test_codes_meet_the_quorum_and_a_repeated_message_counts_once(pager, live, write):
    live.setup.config["approvals"] = {"default": {"quorum": 2}}
    await live.start()
    await write("ben", REQUEST, mention=True)
    reply = f"approve {newest_code(pager)}"

    await pager.intake.store(await write("ana", reply))
    await live.all_sent()
    assert len(pager.texts("1 of 2, signed by Ana")) == 1
    assert pager.private_texts("ana") == []
    await write("ana", reply)
    assert "approved this already" in pager.private_texts("ana")[0]
    await write("eve", reply)
    assert "do not have access" in pager.private_texts("eve")[0]
    await write("cho", reply)
    assert pager.texts("Ana and Cho approved")


async def test_the_code_of_an_edited_revision_decides_nothing(pager, live, write):
    await live.start()
    await write("ben", REQUEST, mention=True)
    first = newest_code(pager)
    await write("ana", f"edit {first}")
    await write("ana", "Subject: Monday\n\nCome on Monday.")

    await write("cho", f"approve {first}")
    assert pager.private_texts("cho") == ["Revision 2 replaced this one. Use the newest card."]
    await write("cho", f"reject {newest_code(pager)}")
    assert [mission.status for mission in live.rows("missions")] == ["REJECTED"]


async def test_anything_but_a_code_of_this_chat_is_an_ordinary_request(pager, live, write, model):
    await live.start()
    await write("ben", REQUEST, mention=True)
    code = newest_code(pager)

    for text, room in (
        (f"approve {code}", OTHER_ROOM),
        ("approve 1a2b3c", ROOM),
        (f"do not approve {code}", ROOM),
    ):
        message = await write("ana", text, room, mention=True)
        [item] = live.rows("inbox", message=message.id)
        assert live.rows("jobs", kind="TRIAGE_INBOX", subject=item.id)
    assert live.rows("votes") == []


async def test_where_there_are_buttons_a_code_decides_nothing(harness):
    await harness.start()
    await harness.say("ben", REQUEST)
    await harness.say("ana", reply_for(harness.last(button="Approve").buttons["Approve"]))
    assert harness.rows("votes") == []


async def test_a_long_draft_is_marked_in_every_part_and_the_codes_come_last(
    pager, live, write, model
):
    model.always("writer", {"subject": "Long", "body": "word " * 600})
    await live.start()
    await write("ben", REQUEST, mention=True)

    parts = pager.texts("word")
    assert len(parts) > 1 and sum(part.count("word") for part in parts) == 600
    assert all(row[0] == ">" for part in parts for row in part.split("\n") if "word" in row)
    assert pager.texts("reply approve") == parts[-1:]


async def test_an_outcome_and_new_content_are_posted_but_progress_is_not(pager, live):
    await live.start()
    card = Card(title="Go?", footer=(("Open",),), buttons=(Button("start:1", "Start"),))
    await live.ctx.write(post, HERE, say("Reading"), subject="progress", droppable=True)
    await live.ctx.write(post, HERE, say("Monday"), subject="day")
    await live.all_sent()
    pager.sending.clear()
    item = await live.ctx.write(post, HERE, card, subject="card")
    await until(lambda: live.rows("posts", outbox_id=item.id))

    await live.ctx.write(settle_cards, "card", "Cancelled")
    await live.ctx.write(redraw, "progress", lambda *_: say("Writing"))
    await live.ctx.write(redraw, "day", lambda *_: say("Tuesday"))
    pager.sending.set()
    await live.all_sent()

    asked = f"Go?\n\nOpen\nStart: reply {reply_for('start:1')}"
    assert pager.texts() == ["Reading", "Monday", asked, "Cancelled\n\nAbout “Go?”", "Tuesday"]
    assert {row.status for row in live.rows("outbox")} == {"SENT"}


async def test_a_schedule_is_confirmed_by_code_and_takes_the_platforms_address(pager, live, write):
    await live.start()
    await write("ana", f"schedule daily at 9: {REQUEST} to pager:{OTHER_ROOM}.", mention=True)
    await write("ana", f"confirm {newest_code(pager, 'confirm')}")

    [schedule] = live.rows("schedules")
    assert (schedule.status, [*schedule.addresses]) == ("ACTIVE", [f"pager:{OTHER_ROOM}"])
    assert "reply pause" in pager.texts("Scheduled")[0]
    await write("ana", "schedule daily at 9: news to pager:general", mention=True)
    assert f"not an address. Write it like pager:{ROOM}" in pager.texts()[-1]


async def test_the_platforms_ids_are_taken_in_settings_and_grants(pager, live):
    live.setup.env["PAGER_ALLOWED_USERS"] = "+4915100000001, +4915100000002"
    live.setup.config["channels"] = {f"pager:{ROOM}": {"approvals_to": f"pager:{OTHER_ROOM}"}}
    await live.start()
    admin = await live.ctx.write(terminal_actor)

    assert live.ctx.settings.allowed == {"pager:+4915100000001", "pager:+4915100000002"}
    assert "is a member" in await live.ctx.write(grant_access, admin, "pager:+4915100000003")
    with pytest.raises(Refusal, match="not an account"):
        await live.ctx.write(grant_access, admin, "pager:U024BE7LH")


async def test_a_phone_number_needs_no_quotes_in_the_settings(pager, live):
    live.setup.config = None
    (live.setup.home / "config.yaml").write_text("people: {ana: {pager: +4915112345678}}")
    await live.start()
    assert live.ctx.settings.people["ana"].accounts == ["pager:+4915112345678"]


@pytest.mark.parametrize(
    ("config", "env", "remedy"),
    [
        ({"people": {"ana": {"pager": "ana"}}}, {}, "Write it like '+4915112345678'"),
        ({"channels": {"pager:general": {}}}, {}, f"Write it like pager:{ROOM}"),
        ({"channels": {f"slack:{ROOM}": {}}}, {}, "Write it like slack:C0DEPLOYS"),
        ({}, {"PAGER_ALLOWED_USERS": "ana"}, "'ana', which is not a user id"),
        ({}, {"SLACK_ALLOWED_USERS": "+4915112345678"}, "which is not a user id"),
    ],
)
async def test_an_id_of_another_form_is_refused_with_the_remedy(pager, live, config, env, remedy):
    live.setup.config |= config
    live.setup.env |= env
    with pytest.raises(BadSetting, match=re.escape(remedy)):
        await live.start()


async def test_a_post_that_fails_later_is_reported_and_sent_once_its_reader_writes(
    pager, live, write
):
    pager.CAPABILITIES = replace(pager.CAPABILITIES, has_reply_window=True)
    await live.start()
    await write("ben", REQUEST, mention=True)
    [card] = live.rows("posts")

    reason = "The window is closed."
    failure = PostFailed(address=HERE.address, post=card.message, reason=reason, window_closed=True)
    for _ in range(2):
        await pager.intake.store(failure)
    await live.all_sent()
    assert "The window is closed." in pager.private_texts("ana")[-1]
    assert len(pager.texts("Approve this email draft?")) == 1

    for text in ("back again", "anybody there?"):
        await write("cho", text)
    assert len(pager.texts("Approve this email draft?")) == 2


async def test_a_files_link_needs_its_key_and_ends_with_the_content(pager, live, write):
    pager.CAPABILITIES = replace(pager.CAPABILITIES, upload_limit=0)
    await live.start()
    await write("ben", REQUEST, mention=True)
    await write("ana", f"approve {newest_code(pager)}")
    post, key = re.search(r"/f/(\d+)/(\w+)/1", pager.texts("Receipt")[0]).groups()

    assert b"Bring the bike" in (await live.ctx.read(linked_file, int(post), key, 1)).data
    for wrong in ((int(post), key[::-1], 1), (int(post) - 1, key, 1), (int(post), key, 2)):
        assert await live.ctx.read(linked_file, *wrong) is None

    [mission] = live.rows("missions")
    await live.ctx.write(lambda ctx, tx: blank_posts(tx, tx.outbox.all(mission_id=mission.id)))
    assert await live.ctx.read(linked_file, int(post), key, 1) is None


@pytest.mark.both_databases
async def test_a_new_connection_sees_what_the_last_one_was_still_writing(pager, harness):
    await harness.start()
    ctx = harness.ctx
    await ctx.write(post, HERE, say("Hello."))
    [item] = harness.rows("outbox")
    cut_off = Write(ctx.db, lambda tx: begin_part(ctx, tx, item, 0, False), item.room)
    await until(cut_off.stopped.is_set)
    pager.sending.set()

    sender = Sender(ctx, "pager", pager)
    sending = asyncio.create_task(sender.run())
    await until(lambda: ctx.db._writer._waiting)
    await cut_off.outcome()
    await until(pager.texts)
    sender.finish()
    await sending

    assert (pager.texts(), harness.rows("outbox")[0].status) == (["Hello."], "SENT")
