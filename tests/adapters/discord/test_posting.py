from datetime import UTC, datetime

import pytest

from core.base.files import File
from core.contracts.addresses import Address, Thread
from core.contracts.cards import say
from core.contracts.chat import OutcomeUnknown, Undeliverable


def thread_of(seen):
    return Thread(Address.parse(seen.address), seen.root)


async def asked(chat, line, **how):
    request = await chat.say("ben", "refund order 4471", **how)
    await line.intake.heard(request)
    return request


@pytest.fixture(params=["thread", "no threads", "direct"])
async def ask(request, chat, line):
    chat.threads_allowed = request.param != "no threads"
    return await asked(chat, line, where="direct" if request.param == "direct" else "channel")


async def test_the_first_post_starts_a_thread_named_after_the_request(chat, line):
    request = await asked(chat, line)
    posts = [await line.adapter.post(thread_of(request), say(key), key) for key in ("a", "b")]
    assert chat.channels[request.id].name == "refund order 4471"
    assert [chat.homes[post.id].id for post in posts] == [request.id] * 2
    assert posts[0].link.endswith(f"/{request.id}/{posts[0].id}")
    assert chat.calls["thread"] == 1


@pytest.mark.parametrize("allowed", [True, False])
async def test_a_thread_that_exists_unknown_to_us_is_used(chat, line, stop, connect, allowed):
    request = await asked(chat, line)
    await stop()
    await chat.say("ana", "me too", under=request)
    chat.channels[request.id].archived, chat.threads_allowed = True, allowed
    again = await connect(chat, line.intake)
    posted = await again.adapter.post(thread_of(request), say("Done"), "key1")
    assert chat.homes[posted.id].id == request.id


async def test_a_post_can_be_edited_and_continued_after_a_restart(chat, line, stop, connect, ask):
    posted = await line.adapter.post(thread_of(ask), say("Working"), "key1")
    await stop()
    again = await connect(chat, line.intake)
    await again.adapter.edit(thread_of(ask), posted.id, say("Drafted"))
    await again.adapter.post(thread_of(ask), say("Done"), "key2")
    assert [(post.text, post.pinged) for post in chat.thread(ask)] == [
        ("Drafted", set()),
        ("Done", set()),
    ]


async def test_a_post_with_a_lost_answer_is_found_wherever_it_went(chat, line, ask):
    since = datetime.now(UTC)
    chat.fail("post", "lost_answer")
    with pytest.raises(OutcomeUnknown):
        await line.adapter.post(thread_of(ask), say("Done"), "key1")
    found = await chat.until(lambda: line.adapter.find(thread_of(ask), "key1", since))
    assert [found.id] == [post.id for post in chat.posts]


@pytest.mark.parametrize("thing", [say("Done"), File("a.txt", "text/plain", b"Done")])
async def test_a_post_in_doubt_is_not_doubled_long_after_a_restart(
    chat, line, stop, connect, ask, thing
):
    def send(adapter):
        method = adapter.upload if isinstance(thing, File) else adapter.post
        return method(thread_of(ask), thing, "key1")

    since = datetime.now(UTC)
    first = await send(line.adapter)
    await stop()
    chat.nonces.clear()
    again = await connect(chat, line.intake)
    posted = await again.adapter.find(thread_of(ask), "key1", since) or await send(again.adapter)
    assert [post.id for post in chat.posts] == [posted.id] == [first.id]


async def test_another_post_is_not_taken_for_the_one_in_doubt(chat, line, stop, connect, ask):
    since = datetime.now(UTC)
    await line.adapter.post(thread_of(ask), say("Part 1"), "key1")
    await stop()
    again = await connect(chat, line.intake)
    assert await again.adapter.find(thread_of(ask), "key2", since) is None
    await again.adapter.post(thread_of(ask), say("Part 2"), "key2")
    assert [post.text for post in chat.posts] == ["Part 1", "Part 2"]


async def test_a_prompt_second_attempt_gets_the_first_post_back(chat, line):
    thread = thread_of(await asked(chat, line))
    first, second = [await line.adapter.post(thread, say("Done"), "key1") for _ in range(2)]
    assert (first, len(chat.posts)) == (second, 1)


async def test_the_sdk_does_not_resend_after_a_bad_gateway(chat, line):
    thread = thread_of(await asked(chat, line))
    chat.fail("post", "bad_gateway")
    with pytest.raises(OutcomeUnknown):
        await line.adapter.post(thread, say("Done"), "key1")
    assert chat.calls["post"] == 1


async def test_a_card_in_an_archived_thread_can_be_settled(chat, line):
    request = await asked(chat, line)
    posted = await line.adapter.post(thread_of(request), say("Approve?"), "key1")
    chat.channels[request.id].archived = True
    await line.adapter.edit(thread_of(request), posted.id, say("Expired"))
    assert chat.posts[0].text == "Expired"


async def test_a_result_outlives_its_request_and_its_thread(chat, line):
    deleted, unthreaded = await asked(chat, line), await asked(chat, line)
    await chat.delete_message(deleted)
    await line.adapter.post(thread_of(unthreaded), say("Working"), "key1")
    del chat.channels[unthreaded.id]
    for request in (deleted, unthreaded):
        posted = await line.adapter.post(thread_of(request), say("Done"), request.id)
        assert chat.homes[posted.id].address == request.address


async def test_an_expired_file_link_is_renewed_while_the_message_exists(chat, line):
    request = await asked(chat, line, files={"a.txt": b"one"})
    [file] = line.intake.messages[0].attachments
    chat.signature += 1
    assert await line.adapter.download(file, 10) == b"one"
    await chat.delete_message(request)
    with pytest.raises(Undeliverable, match="Send it again"):
        await line.adapter.download(file, 10)


async def test_a_web_page_is_not_taken_for_the_file(chat, line):
    await asked(chat, line, files={"invoice.pdf": b"%PDF"})
    chat.uploads = dict.fromkeys(chat.uploads, ("text/html", b"<html>"))
    with pytest.raises(Undeliverable, match=r"web page in place of invoice\.pdf"):
        await line.adapter.download(line.intake.messages[0].attachments[0], 100)
