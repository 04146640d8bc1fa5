"""What happens when a schedule falls due."""

from datetime import UTC, datetime

import pytest

from core.chat.addresses import Address
from core.outbox.moving import move_chat
from tests.fakes.model import Held, Http
from tests.fakes.server import until

NOTHING = {"text": "NOTHING_TO_REPORT"}


def outcomes(office):
    return [run.outcome for run in office.rows("schedule_runs")]


def due_times(office):
    return [f"{run.due_at:%m-%d %H:%M}" for run in office.rows("schedule_runs")]


async def jump(office, *instant):
    """Set the clock, in UTC, without waiting for what falls due."""
    office.now = datetime(*instant, tzinfo=UTC)
    await office.desk.db.write(lambda tx: tx.touched.add("jobs"))


async def test_a_schedule_keeps_its_zone_when_the_teams_changes(office, scheduled):
    await office.start()
    card = await scheduled("daily at 09:00 in Asia/Shanghai")
    assert "Wed 3 Mar, 09:00 CST" in card.text
    office.setup.config["timezone"] = "UTC"
    await office.start()
    await office.wait("714m")
    assert outcomes(office) == []
    await office.wait("1m")
    assert due_times(office) == ["03-03 01:00"]
    report = office.last("Panels")
    assert (report.address, report.root) == ("slack:C1", "")
    assert "Receipt" in report.text
    assert "Late" not in report.text


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ((2027, 3, 27), ["03-27 01:30", "03-28 01:00", "03-29 00:30"]),
        ((2027, 10, 30), ["10-30 00:30", "10-31 00:30", "11-01 01:30"]),
    ],
)
async def test_a_daily_run_comes_once_on_the_days_that_the_clocks_change(
    office, scheduled, start, expected
):
    office.now = datetime(*start, tzinfo=UTC)
    await office.start()
    await scheduled("daily at 02:30")
    for _ in range(3):
        for step in ("30m", "30m", "30m", "30m", "22h"):
            await office.wait(step)
    assert due_times(office) == expected
    assert outcomes(office) == ["on_time"] * 3


async def test_cron_counts_weekdays_from_sunday(office, scheduled):
    office.now = datetime(2027, 3, 1, 6, tzinfo=UTC)
    await office.start()
    weekdays, sunday = await scheduled("0 8 * * 1-5"), await scheduled("0 8 * * 7")
    for step in ("1h", *["1d"] * 6):
        await office.wait(step)

    def days(card):
        return [f"{run.due_at:%a}" for run in office.rows("schedule_runs", schedule=card.schedule)]

    assert days(weekdays) == ["Mon", "Tue", "Wed", "Thu", "Fri"]
    assert days(sunday) == ["Sun"]


async def test_after_downtime_it_runs_once_and_says_that_it_is_late(office, scheduled):
    await office.start()
    await scheduled("daily at 8:00")
    await office.stop()
    office.now = datetime(2027, 3, 5, 10, 30, tzinfo=UTC)
    await office.start()
    await office.settle()
    assert outcomes(office) == ["late"]
    [report] = office.shown("Panels")
    assert "Late: this was due Fri 5 Mar, 08:00 CET. It also stands for" in report.text


async def test_a_stale_run_is_skipped_aloud_and_can_be_run_by_hand(office, scheduled):
    await office.start()
    await scheduled("daily at 8:00")
    await office.wait("25h")
    skip = office.last("Skipped the run due Wed 3 Mar, 08:00 CET")
    assert "The next run is Thu 4 Mar, 08:00 CET" in skip.text
    assert office.rows("missions") == []
    await office.tap("ben", skip, "Run now")
    assert outcomes(office) == ["stale", "asked"]
    assert office.last("Panels")


async def test_a_job_that_is_run_again_makes_no_second_mission(office, scheduled):
    await office.start()
    await scheduled("every 2 hours")
    await office.wait("2h")
    # As after a crash between the run's commit and the job's.
    again = {"status": "QUEUED", "holder": None}
    await office.desk.db.write(lambda tx: tx.jobs.change(again, kind="RUN_SCHEDULE", status="DONE"))
    await office.settle()
    assert len(office.rows("missions")) == 1
    await office.wait("2h")
    assert len(office.rows("missions")) == 2
    assert len(office.rows("jobs", status="QUEUED")) == 1


async def test_a_clock_that_is_set_back_repeats_no_run(office, scheduled):
    await office.start()
    card = await scheduled("daily at 15:00")
    await office.wait("55m")
    await jump(office, 2027, 3, 2, 13, 30)
    await office.tap("ben", card, "Pause")
    await office.tap("ben", office.again(card), "Resume")
    await office.wait("30m")
    await office.wait("1d")
    assert due_times(office) == ["03-02 14:00", "03-03 14:00"]


async def test_a_slow_run_is_not_overlapped(office, scheduled, model):
    model.script("reporter", slow := Held({"text": "At last."}))
    await office.start()
    card = await scheduled("every 10 minutes")
    for count, minute in enumerate((15, 25, 35), 1):
        await jump(office, 2027, 3, 2, 13, minute)
        await until(lambda count=count: len(outcomes(office)) == count)
    assert "still under way" in (await office.tap("ben", card, "Run now", settle=False)).text
    slow.release()
    await office.settle()
    await office.wait("10m")
    assert outcomes(office) == ["on_time", "overlap", "overlap", "on_time"]
    assert len(office.shown("Skipped")) == 1


async def test_a_single_run_runs_once_and_is_finished(office, scheduled):
    await office.start()
    card = await scheduled("in 20 minutes")
    await office.wait("20m")
    await office.wait("7d")
    assert outcomes(office) == ["on_time"]
    assert office.again(card).card.title == "Schedule finished"
    assert office.again(card).buttons == {}


async def test_a_run_that_needs_approval_waits_and_cards_do_not_pile_up(office, scheduled):
    await office.start()
    await scheduled("every hour", "run reply_desk greet Dana to slack:C2", user="ana")
    for _ in range(4):
        await office.wait("1h")
    assert outcomes(office) == ["on_time", "on_time", "on_time", "overlap"]
    await office.tap("cho", office.last(button="Approve", address="slack:C2"), "Approve")
    assert office.last("Ready: Your return").address == "slack:C2"
    await office.wait("1h")
    assert outcomes(office)[-1] == "on_time"


async def test_a_run_sees_what_was_reported_even_after_runs_with_no_news(office, scheduled, model):
    model.script("reporter", {"text": "First news."}, *[NOTHING] * 6)
    await office.start()
    await scheduled("every hour")
    for _ in range(8):
        await office.wait("1h")
    calls = model.calls_to("reporter")
    assert ["First news." in call.text for call in calls] == [False] + [True] * 7
    assert "Receipt" in office.last("Nothing new to report.").text


async def test_a_watch_stays_silent_and_still_has_a_receipt(office, scheduled, model):
    model.script("reporter", NOTHING, {"text": "It is down."}, NOTHING)
    await office.start()
    card = await scheduled("every hour", "run digest check the shop and only tell me if it is down")
    await office.wait("1h")
    assert [post.id for post in office.shown()] == [card.id]
    assert len(office.rows("receipts")) == 1
    await office.wait("1h")
    assert "It is down." in office.last().text
    await office.tap("ben", card, "Run now")
    assert "Nothing new to report." in office.last().text


async def test_a_chained_run_waits_for_a_source_that_is_due_with_it(office, scheduled, model):
    model.script("reporter", {"text": "Fresh from the source."})
    await office.start()
    source = await scheduled("daily at 15:05")
    await scheduled("daily at 15:05", f"the news using the result of {source.schedule}")
    await office.wait("1h")
    assert "Fresh from the source." in model.calls_to("reporter")[1].text

    await office.tap("ben", source, "Delete")
    await office.wait("1d")
    assert f"Schedule {source.schedule} was deleted, so this ran without it." in office.last().text


async def test_a_private_schedule_is_no_input_for_someone_else(office, scheduled):
    await office.start()
    secret = await scheduled("daily at 9", user="cho", to="direct")
    await office.say("ben", f"schedule daily at 10: news using the result of {secret.schedule}")
    assert "There is no schedule" in office.last().text


async def test_an_idle_week_calls_no_model_and_repeated_failures_pause(office, scheduled, model):
    await office.start()
    await scheduled("first monday of the month at noon")
    for _ in range(7):
        await office.wait("1d")
    assert model.calls == []

    model.always("reporter", Http(401, {"error": {"message": "Incorrect API key."}}))
    card = await scheduled("every 30 minutes")
    for _ in range(8):
        await office.wait("30m")
    assert len(model.calls) == len(office.shown("digest failed", address="slack:C1")) == 3
    told = office.last("3 runs in a row failed", address="slack:@BEN")
    assert office.again(card).card.title == "Schedule paused"

    await office.tap("ben", told, "Resume")
    await office.wait("30m")
    assert len(model.calls) == 4
    assert office.again(card).card.title == "Scheduled"


async def test_a_success_forgives_earlier_failures(office, scheduled, model):
    refused = Http(401, {"error": {"message": "Incorrect API key."}})
    model.script("reporter", refused, refused, {"text": "Back."}, refused, refused)
    await office.start()
    await scheduled("every hour")
    for _ in range(6):
        await office.wait("1h")
    assert outcomes(office) == ["on_time"] * 6


async def test_a_spent_budget_stops_the_calls_and_runs_do_not_pile_up(office, scheduled, model):
    office.setup.config["budgets"] = {"day_tokens": 0, "day": 0}
    await office.start()
    await scheduled("every 30 minutes")
    for _ in range(3):
        await office.wait("30m")
    assert model.calls == []
    assert outcomes(office) == ["on_time", "overlap", "overlap"]


async def test_a_schedule_pauses_when_its_owner_has_lost_access(office, scheduled, model):
    await office.start()
    await scheduled("every hour")
    del office.setup.config["people"]["ben"]
    await office.start()
    await office.wait("1h")
    told = office.last("Ben no longer has access", button="Resume", address="slack:C1")
    assert "no longer has access" in (await office.tap("ana", told, "Resume")).text
    assert model.calls == []


async def test_a_schedule_pauses_when_its_crew_is_gone(office, scheduled):
    await office.start()
    await scheduled("every hour")
    (office.setup.home / "crews" / "digest.yaml").unlink()
    await office.start()
    await office.wait("1h")
    assert "There is no crew named digest" in office.last("is paused").text


async def test_a_schedule_that_cannot_be_started_pauses_rather_than_stalls(office, scheduled):
    await office.start()
    await scheduled("every hour")
    await office.desk.db.write(lambda tx: tx.jobs.change({"failures": 2}, kind="RUN_SCHEDULE"))
    await office.wait("1h")
    assert "A fault in the gateway" in office.last("is paused").text


async def test_a_run_cannot_make_a_schedule(office, scheduled, model):
    model.always("reporter", {"text": "schedule every hour: more news"})
    await office.start()
    await scheduled("in 1 hour", "run digest schedule every hour: more news")
    await office.wait("1h")
    assert office.last("Receipt")
    assert len(office.rows("schedules")) == 1
    assert not [name for name in await office.desk.tools.all() if "schedule" in name]


async def test_a_schedule_follows_its_chat_to_a_new_id(office, scheduled):
    await office.start()
    await scheduled("every hour")
    await office.desk.write(move_chat, Address("slack", "C1"), Address("slack", "C2"))
    await office.wait("1h")
    assert office.last("Panels").address == "slack:C2"


async def test_a_single_run_waits_for_a_run_by_hand_instead_of_being_lost(office, scheduled, model):
    model.script("reporter", slow := Held({"text": "At last."}))
    await office.start()
    await office.tap("ben", await scheduled("in 20 minutes"), "Run now", settle=False)
    await jump(office, 2027, 3, 2, 13, 25)
    await until(lambda: office.rows("jobs", kind="RUN_SCHEDULE", status="DONE"))
    assert outcomes(office) == ["asked"]
    slow.release()
    await office.settle()
    await office.wait("1m")
    assert outcomes(office) == ["asked", "on_time"]
