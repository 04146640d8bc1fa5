import pytest

from core.people.permissions import Level
from core.receipts.bundle import bundle_of


@pytest.fixture
async def approved(harness):
    """The harness, with one mission that Ana approved."""
    await harness.start()
    await harness.say("ben", "run reply_desk Dana wants to return her bike")
    await harness.tap("ana", harness.last(button="Approve"), "Approve")
    return harness


@pytest.fixture
def export(harness):
    def export(receipt=None, *, complete=True):
        with harness.ctx.db.snapshot() as tx:
            level = Level.RECORD if complete else Level.CARD
            return bundle_of(tx, receipt or tx.receipts.first("-id"), level).whole(tx)

    return export
