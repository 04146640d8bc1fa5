import asyncio

import pytest

from core.files import File
from core.health import health_problems
from tests.fakes.server import until


@pytest.mark.on_sqlite
async def test_a_file_that_the_disk_has_no_room_for_waits_and_is_then_stored(office):
    await office.start()

    def allow(pages):
        return office.desk.db.write(
            lambda tx: tx.connection.exec_driver_sql(f"PRAGMA max_page_count={pages}").all()
        )

    await allow(1000)
    scan = File("scan.txt", "text/plain", b"x" * (8 << 20))
    saying = asyncio.create_task(office.say("ben", "run reply_desk this", files=[scan]))
    await until(lambda: saying.done() or health_problems(office.desk))

    assert health_problems(office.desk) == [
        "The database is not available: database or disk is full."
    ]
    assert office.rows("inbox") == []
    await allow(1_000_000)
    await saying
    assert office.last(button="Approve")
    assert health_problems(office.desk) == []
