import pytest

from core.receipts.bundle import bundle


@pytest.fixture
async def approved(office):
    """The office, with one mission that Ana approved."""
    await office.start()
    await office.say("ben", "run reply_desk Dana wants to return her bike")
    await office.tap("ana", office.last(button="Approve"), "Approve")
    return office


@pytest.fixture
def export(office):
    def export(receipt=None, *, complete=True):
        with office.desk.db.snapshot() as tx:
            return bundle(tx, receipt or tx.receipts.first("-id"), complete=complete)

    return export
