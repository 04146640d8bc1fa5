from decimal import Decimal

from adapters.slack.api import PAGE
from core.contracts.addresses import Address, Thread
from core.contracts.cards import say


async def go_down(slack, line):
    await line.close()
    await slack.until(lambda: not slack.listening)


def texts(intake):
    return [message.text for message in intake.messages]


async def test_what_was_said_before_the_first_start_is_never_answered(slack, connect):
    await slack.say("ben", "last year's request")
    line = await connect(slack)
    await go_down(slack, line)
    missed = await slack.say("ben", "today's request")
    await connect(slack, line.intake)
    await line.intake.heard(missed)
    assert texts(line.intake) == ["today's request"]


async def test_missed_messages_are_found_in_new_chats_and_in_threads(slack, line, connect):
    root = await slack.say("ana", "the printer is broken", mention=False)
    await line.intake.heard(root)
    await go_down(slack, line)
    missed = [
        await slack.say("ben", "handle this", under=root, mention=True),
        await slack.say("cho", "first time here", where="direct"),
        await slack.say("ana", "in private", where="topic"),
    ]
    await connect(slack, line.intake)
    heard = [await line.intake.heard(sent) for sent in missed]
    assert [(m.backlog, m.addressed or m.direct) for m in heard] == [(True, True)] * 3
    assert (heard[0].root, heard[0].author.name) == (root.id, "Ben")


async def test_a_thread_of_ours_is_read_even_when_its_root_is_old(slack, line, connect):
    request = await slack.say("ben", "please help")
    await line.adapter.post(Thread(Address.parse(request.address), request.id), say("Which?"), "k")
    for _ in range(PAGE):
        latest = await slack.say("ana", "chatter", mention=False)
    await line.intake.heard(latest)
    await go_down(slack, line)
    answer = await slack.say("ben", "order 4471", under=request)
    await connect(slack, line.intake)
    assert (await line.intake.heard(answer)).backlog


async def test_a_long_backlog_is_stored_in_order_before_live_messages(slack, line, connect):
    await go_down(slack, line)
    missed = [str(number) for number in range(PAGE + 5)]
    for text in missed:
        await slack.say("ben", text)
    with line.intake.blocked():
        await connect(slack, line.intake)
        live = await slack.say("ben", "stop")
    assert not (await line.intake.heard(live)).backlog
    assert texts(line.intake) == [*missed, "stop"]


async def test_a_live_message_moves_no_cursor_past_unread_history(slack, line, connect):
    first = await slack.say("ben", "first")
    await line.intake.heard(first)
    await go_down(slack, line)
    missed = await slack.say("ben", "missed")
    slack.api.broken["conversations.history"] = "internal_error"
    second = await connect(slack, line.intake)
    await line.intake.heard(await slack.say("ben", "live"))
    assert Decimal(line.intake.saved["C0REQUESTS"]) == Decimal(first.id)
    await go_down(slack, second)
    slack.api.broken.clear()
    await connect(slack, line.intake)
    assert (await line.intake.heard(missed)).backlog


async def test_history_that_failed_is_read_again(slack, line, connect):
    await go_down(slack, line)
    missed = await slack.say("ben", "missed")
    slack.api.broken["conversations.history"] = "service_unavailable"
    await connect(slack, line.intake)
    await slack.until(lambda: slack.api.calls["conversations.history"])
    slack.api.broken.clear()
    assert (await line.intake.heard(missed)).backlog


async def test_known_chats_are_caught_up_without_a_listing(slack, line, connect):
    await line.intake.heard(await slack.say("ben", "first"))
    await go_down(slack, line)
    missed = await slack.say("ben", "missed")
    slack.api.broken["users.conversations"] = "unknown_method"
    await connect(slack, line.intake)
    assert (await line.intake.heard(missed)).backlog


async def test_a_channel_is_not_read_back_past_our_invitation(slack, line, connect):
    await go_down(slack, line)
    await slack.say("ana", "before", where="other")
    slack.add("C0OTHER", "bot", {"user": "U0BOT", "subtype": "channel_join"}, None)
    after = await slack.say("ana", "after", where="other")
    await connect(slack, line.intake)
    await line.intake.heard(after)
    assert texts(line.intake) == ["after"]


async def test_a_first_start_with_the_clock_ahead_hides_no_later_outage(slack, line, connect):
    await go_down(slack, line)
    since = Decimal((await line.intake.cursors())["since"])
    await line.intake.save_cursors({"since": str(since + 86400)})
    await go_down(slack, await connect(slack, line.intake))
    missed = await slack.say("ben", "today's request")
    await connect(slack, line.intake)
    await line.intake.heard(missed)


async def test_a_backlog_of_any_length_is_read_whole_and_in_order(slack, line, connect):
    await go_down(slack, line)
    missed = [await slack.say("ben", str(number)) for number in range(11 * PAGE)]
    await connect(slack, line.intake)
    await line.intake.heard(missed[-1])
    assert texts(line.intake) == [str(number) for number in range(11 * PAGE)]
