"""The morning report arrives on time, and once."""

import re
from datetime import UTC, datetime

import pytest

from tests.fakes.model import Held
from tests.fakes.site import FakeSite

NO_SEARCH = {"queries": []}
FRIDAY_NOON = "2037-03-06T12:00:00+01:00"
MONDAY_MORNING = "2037-03-09T07:30:00+01:00"
MONDAY_AT_EIGHT = "2037-03-09T08:00:00+01:00"
TUESDAY_AT_EIGHT = "2037-03-10T08:00:00+01:00"


def clock_at(instant):
    """The offset that puts a gateway's clock there."""
    return f"{int((datetime.fromisoformat(instant) - datetime.now(UTC)).total_seconds()) + 1}s"


def report(summary):
    return {"summary": summary, "items": []}


def reports(chat, summary):
    return [post for post in chat.posts if summary in post.text]


async def add(gateway, *addresses):
    gateway.env["COUNTERSIGN_CLOCK_OFFSET"] = clock_at(FRIDAY_NOON)
    to = [word for address in addresses for word in ("--to", address)]
    ran = await gateway.cli("schedules", "add", "0 8 * * 1-5", "news", "--crew", "briefing", *to)
    assert ran.status == 0, ran.err
    assert "Mon 9 Mar, 08:00 CET" in ran.out
    return re.search(r"Schedule (\w+)", ran.out)[1]


async def test_a_briefing_asked_for_in_a_topic_arrives_there_each_morning(chat, model, gateway):
    model.always("plan", NO_SEARCH)
    model.script("triage", {"intent": "schedule", "requests": [], "reply": ""})
    model.script("report", report("Panels got cheaper."), report("Turbines grew."))
    async with FakeSite() as site:
        solar = site.feed("/solar", [{"title": "Panel prices fell", "url": f"{site.url}/1"}])
        wind = site.feed("/wind", [{"title": "A taller turbine", "url": f"{site.url}/2"}])
        gateway.config["network"] = {"allow": [site.address]}
        await gateway.start(later=clock_at(FRIDAY_NOON))

        words = f"every weekday at 7:30 send me a briefing on these two feeds {solar} {wind}"
        request = await chat.say("ben", words, where="topic")
        card = await chat.reply(request, button="Confirm")
        assert "every weekday at 07:30 (Europe/Berlin)" in card.text
        assert "Mon 9 Mar, 07:30 CET · Tue 10 Mar, 07:30 CET · Wed 11 Mar, 07:30 CET" in card.text
        assert [*card.buttons] == ["Confirm", "Cancel"]

        await chat.tap("ben", card, "Confirm")
        await chat.until(lambda: "Run now" in card.buttons)
        await chat.tap("ben", card, "Run now")
        await chat.reply(request.address, "Panels got cheaper.")

        await gateway.kill_and_restart(later=clock_at(MONDAY_MORNING))
        morning = await chat.reply(request.address, "Turbines grew.")
    assert morning.root == morning.id
    assert "Receipt" in morning.text
    assert "Late" not in morning.text
    told = model.calls_to("report")[1].text
    assert "Panel prices fell" in told
    assert "A taller turbine" in told
    assert "Panels got cheaper." in told

    move = await chat.say("ben", "move it to 8", under=morning, mention=True)
    change = await chat.reply(move, button="Confirm")
    await chat.tap("ben", change, "Confirm")
    await chat.until(lambda: "every weekday at 08:00" in card.text)
    assert len(reports(chat, "Turbines grew.")) == 1


async def test_one_run_reaches_three_platforms_though_one_is_down(chats, model, gateway):
    model.always("plan", NO_SEARCH)
    model.script("report", report("Panels got cheaper."), report("Turbines grew."))
    slack, telegram, discord = chats.values()
    places = {chat: chat.address("channel") for chat in chats.values()}
    gateway.config["people"]["ana"]["local"] = True
    schedule = await add(gateway, *places.values())

    telegram.fail("post", "unavailable", times=1000)
    await gateway.start(later=clock_at(MONDAY_AT_EIGHT))
    for chat in (slack, discord):
        await chat.reply(places[chat], "Panels got cheaper.")
    await telegram.until(lambda: telegram.faults[0].times < 1000)
    assert telegram.posts == []
    telegram.faults.clear()
    await telegram.reply(places[telegram], "Panels got cheaper.")

    posts = [post for chat in places for post in reports(chat, "Panels got cheaper.")]
    assert len(posts) == 3
    assert len({re.search(r"Receipt (\w{12})", post.text)[1] for post in posts}) == 1
    assert len(model.calls_to("report")) == 1

    telegram.fail("post", "forbidden", times=1000, address=places[telegram])
    assert (await gateway.cli("schedules", "run", schedule)).status == 0
    await slack.reply(places[slack], "Turbines grew.")
    await telegram.reply(telegram.address("direct", "ana"), "could not be delivered")


@pytest.mark.parametrize("chat", ["telegram"], indirect=True)
async def test_a_due_time_makes_one_mission_through_crashes(chat, model, gateway):
    model.always("plan", NO_SEARCH)
    model.script("report", Held(None), report("Panels got cheaper."), report("Turbines grew."))
    place = chat.address("channel")
    await add(gateway, place)

    await gateway.start(later=clock_at(MONDAY_AT_EIGHT))
    await chat.until(lambda: model.calls_to("report"))
    await gateway.kill_and_restart()
    await chat.reply(place, "Panels got cheaper.")
    # A chat's posts go out in order, so this answer shows that the report is on record as sent.
    await chat.reply(await chat.say("ana", "whoami"))
    await gateway.kill_and_restart(later=clock_at(TUESDAY_AT_EIGHT))
    await chat.reply(place, "Turbines grew.")

    assert len(reports(chat, "Panels got cheaper.")) == 1
    assert len(await gateway.listing("missions")) == 2


async def test_schedules_are_managed_from_a_terminal_with_no_gateway(gateway):
    schedule = await add(gateway, "telegram:-1005/17")
    for verb, status in (("pause", 0), ("pause", 1), ("resume", 0)):
        assert (await gateway.cli("schedules", verb, schedule)).status == status
    refused = await gateway.cli("schedules", "add", "every 31 February", "news")
    assert (refused.status, "There is no 31 February." in refused.err) == (1, True)

    [listed] = await gateway.listing("schedules")
    assert (listed["id"], listed["status"]) == (schedule, "ACTIVE")
    assert (listed["next_run"], listed["to"]) == (MONDAY_AT_EIGHT, ["telegram:-1005/17"])
    assert "is deleted" in (await gateway.cli("schedules", "delete", schedule)).out


async def test_a_preview_from_a_repeated_hour_goes_forward(gateway):
    options = ("--tz", "Europe/Helsinki", "--after", "2017-10-29T03:45:00+02:00", "--count", 2)
    ran = await gateway.cli("schedules", "preview", "30 * * * *", *options)
    assert ran.out.split() == ["2017-10-29T04:30:00+02:00", "2017-10-29T05:30:00+02:00"]


@pytest.mark.parametrize("chat", ["slack"], indirect=True)
async def test_an_hourly_schedule_goes_on_after_a_start_with_a_wrong_clock(chat, model, gateway):
    model.always("plan", NO_SEARCH)
    model.script("report", report("Panels got cheaper."), report("Turbines grew."))
    gateway.config["people"]["ana"]["local"] = True
    place = chat.address("channel")
    await gateway.cli("schedules", "add", "every hour", "news", "--crew", "briefing", "--to", place)
    await gateway.start(later="1d")
    await chat.reply(place, "Panels got cheaper.")

    await gateway.kill_and_restart(later="0s")
    assert "The clock was set back" in gateway.log
    await gateway.kill_and_restart(later="1h")
    await chat.reply(place, "Turbines grew.")
