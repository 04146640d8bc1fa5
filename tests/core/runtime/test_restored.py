"""What a backup had yet to do may have been done since, so after a restore it waits for people."""

from datetime import UTC, datetime, timedelta

import pytest

from storage.statuses import JobKind
from tests.fakes.command import run
from tests.fakes.model import Held
from tests.fakes.receiver import Receiver
from tests.fakes.server import until

pytestmark = pytest.mark.on_sqlite
DRAFT = {"subject": "Your return", "body": "Bring the bike in."}
REQUEST = "run reply_desk Dana wants to return her bike"


async def back_up(harness):
    assert (await run(harness.setup, "backup", "b.tar.gz", "--replace")).status == 0


async def restore(harness):
    await harness.stop()
    ran = await run(harness.setup, "restore", "b.tar.gz", "--replace")
    assert ran.status == 0, ran.err
    await harness.start()
    await harness.settle()


async def test_a_mission_that_was_under_way_stops_until_someone_retries_it(harness, model):
    model.script("writer", held := Held(DRAFT))
    await harness.start()
    await harness.say("ben", REQUEST, settle=False)
    await until(lambda: model.calls)
    await back_up(harness)
    held.release()
    await harness.settle()

    await restore(harness)

    assert len(model.calls) == 1
    await harness.tap("ben", harness.last("may have been finished since"), "Retry")
    assert harness.last(button="Approve")


async def test_an_approved_effect_is_not_sent_a_second_time(harness):
    async with Receiver() as receiver:
        harness.setup.config["after_approval"] = {
            "crm": {"kinds": "EMAIL_DRAFT", "webhook": receiver.url}
        }
        harness.setup.config["network"] = receiver.allowance
        await harness.start()
        await harness.say("ben", REQUEST)
        card = harness.last(button="Approve")
        approval = harness.rows("approvals")[0]
        await harness.stop()
        assert (await run(harness.setup, "approvals", "approve", approval.id)).status == 0
        await back_up(harness)
        harness.now = datetime.now(UTC) + timedelta(minutes=1)
        await harness.start()
        await harness.settle()
        assert len(receiver.deliveries) == 1

        await restore(harness)

        assert len(receiver.deliveries) == 1
        assert harness.last("may have been finished since").root == card.root


async def test_a_run_that_fell_due_since_is_skipped_aloud_and_the_schedule_goes_on(harness, model):
    await harness.start()
    await harness.say("ben", "schedule every hour: run reply_desk the news")
    await harness.tap("ben", harness.last(button="Confirm"), "Confirm")
    await back_up(harness)
    await harness.wait("1h")
    assert len(harness.rows("missions")) == 1

    await restore(harness)

    assert harness.rows("missions") == []
    assert harness.last("This may have run since").buttons
    await harness.wait("1h")
    assert len(harness.rows("missions")) == 1


async def test_waiting_posts_and_jobs_are_held_and_approvers_warned_once(harness):
    await harness.start()
    await harness.say("ben", REQUEST)
    soon = harness.now + timedelta(minutes=1)
    await harness.ctx.db.write(lambda tx: tx.enqueue(JobKind.CALL_BACK, "callback:x", at=soon))
    await back_up(harness)
    harness.now = soon

    await restore(harness)
    await harness.start()

    card = harness.last(button="Approve")
    assert harness.rows("outbox", id=card.id)[0].status == "FAILED"
    assert [job.status for job in harness.rows("jobs", kind="CALL_BACK")] == ["FAILED"]
    assert len(harness.shown("does the same a second time", root=card.root)) == 1
    assert len(harness.shown("please send it again", status="PENDING")) == 1
    assert "ANA" in harness.last("held back 1 job and 1 post").address


async def test_only_what_was_sent_before_the_restore_is_left_out(harness):
    await harness.start()
    await back_up(harness)
    before = datetime.now(UTC)
    await restore(harness)

    for _ in range(2):
        await harness.say("ben", REQUEST, backlog=True, sent_at=before)
    assert harness.rows("missions") == [] and len(harness.shown()) == 1

    await harness.say("ben", REQUEST, backlog=True, sent_at=datetime.now(UTC))
    await harness.say("ben", REQUEST, sent_at=before)
    assert len(harness.rows("missions")) == 2
