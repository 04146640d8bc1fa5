import asyncio

import pytest

from core.base.files import File
from core.outbox.health import health_problems
from tests.fakes.server import until


@pytest.mark.on_sqlite
async def test_a_file_that_the_disk_has_no_room_for_waits_and_is_then_stored(harness):
    await harness.start()

    def allow(pages):
        return harness.ctx.db.write(
            lambda tx: tx.connection.exec_driver_sql(f"PRAGMA max_page_count={pages}").all()
        )

    await allow(1000)
    scan = File("scan.txt", "text/plain", b"x" * (8 << 20))
    saying = asyncio.create_task(harness.say("ben", "run reply_desk this", files=[scan]))
    await until(lambda: saying.done() or health_problems(harness.ctx))

    assert health_problems(harness.ctx) == [
        "The database is not available: database or disk is full."
    ]
    assert harness.rows("inbox") == []
    await allow(1_000_000)
    await saying
    assert harness.last(button="Approve")
    assert health_problems(harness.ctx) == []
