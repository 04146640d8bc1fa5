import pytest

from core.receipts.bundle import bundle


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
            return bundle(tx, receipt or tx.receipts.first("-id"), complete=complete)

    return export
