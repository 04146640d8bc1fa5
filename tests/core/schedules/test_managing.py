"""The `schedules` command and its buttons."""


async def test_schedules_are_listed_paused_resumed_and_deleted(office, scheduled):
    await office.start()
    first = await scheduled("every hour")
    card = office.last(root=await office.say("ben", "schedules"))
    assert [*card.buttons] == ["Run now", "Pause", "Delete"]
    assert "Only Ben or an admin" in (await office.tap("cho", card, "Pause")).text

    await office.tap("ben", card, "Pause")
    assert [*office.again(first).buttons] == ["Run now", "Resume", "Delete"]
    await office.wait("3h")
    await office.tap("ana", office.again(card), "Resume")
    assert office.rows("missions") == []
    await office.wait("1h")
    assert len(office.rows("missions")) == 1

    await office.tap("ben", card, "Delete")
    await office.wait("1h")
    assert len(office.rows("missions")) == 1
    assert "Deleted by Ben" in office.again(card).text
    assert "There is no schedule" in (await office.tap("ben", card, "Run now")).text
    await office.say("ben", "schedules")
    assert "There are no schedules here" in office.last().text


async def test_a_chat_lists_only_the_schedules_that_belong_there(office, scheduled):
    await office.start()
    await scheduled("every hour", "public news")
    await scheduled("every hour", "private news", to="direct")

    async def listed(user, **where):
        asked = await office.say(user, "schedules", **where)
        return "\n".join(post.text for post in office.shown(root=asked))

    in_channel, in_private = await listed("ben"), await listed("ben", to="direct")
    assert "public news" in in_channel
    assert "private news" not in in_channel
    assert "1 schedule in other chats" in in_channel
    assert "public news" in in_private
    assert "private news" in in_private
    assert "news" not in await listed("cho", to="direct")


async def test_run_now_leaves_the_due_times_alone(office, scheduled):
    await office.start()
    card = await scheduled("every hour")
    await office.wait("59m")
    assert "Running it now" in (await office.tap("ben", card, "Run now")).text
    await office.wait("1m")
    assert [run.outcome for run in office.rows("schedule_runs")] == ["asked", "on_time"]
