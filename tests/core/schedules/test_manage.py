"""The `schedules` command and its buttons."""


async def test_schedules_are_listed_paused_resumed_and_deleted(harness, scheduled):
    await harness.start()
    first = await scheduled("every hour")
    card = harness.last(root=await harness.say("ben", "schedules"))
    assert [*card.buttons] == ["Run now", "Pause", "Delete"]
    assert "Only Ben or an admin" in (await harness.tap("cho", card, "Pause")).text

    await harness.tap("ben", card, "Pause")
    assert [*harness.again(first).buttons] == ["Run now", "Resume", "Delete"]
    await harness.wait("3h")
    await harness.tap("ana", harness.again(card), "Resume")
    assert harness.rows("missions") == []
    await harness.wait("1h")
    assert len(harness.rows("missions")) == 1

    await harness.tap("ben", card, "Delete")
    await harness.wait("1h")
    assert len(harness.rows("missions")) == 1
    assert "Deleted by Ben" in harness.again(card).text
    assert "There is no schedule" in (await harness.tap("ben", card, "Run now")).text
    await harness.say("ben", "schedules")
    assert "There are no schedules here" in harness.last().text


async def test_a_chat_lists_only_the_schedules_that_belong_there(harness, scheduled):
    await harness.start()
    await scheduled("every hour", "public news")
    await scheduled("every hour", "private news", to="direct")

    async def listed(user, **where):
        asked = await harness.say(user, "schedules", **where)
        return "\n".join(post.text for post in harness.shown(root=asked))

    in_channel, in_private = await listed("ben"), await listed("ben", to="direct")
    assert "public news" in in_channel
    assert "private news" not in in_channel
    assert "1 schedule in other chats" in in_channel
    assert "public news" in in_private
    assert "private news" in in_private
    assert "news" not in await listed("cho", to="direct")


async def test_run_now_leaves_the_due_times_alone(harness, scheduled):
    await harness.start()
    card = await scheduled("every hour")
    await harness.wait("59m")
    assert "Running it now" in (await harness.tap("ben", card, "Run now")).text
    await harness.wait("1m")
    assert [run.outcome for run in harness.rows("schedule_runs")] == ["asked", "on_time"]
