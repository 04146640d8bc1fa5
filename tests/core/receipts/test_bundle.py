import io
import random
import zipfile

import pytest

from core.receipts.bundle import Bundle
from storage.statuses import MissionStatus
from storage.tables.record import Receipt
from storage.transaction import SALT_LENGTH, Erased

PIECE = 1 << 20
pytestmark = pytest.mark.both_databases


async def bundle_with(harness, *contents):
    await harness.start()
    blobs = await harness.ctx.write(lambda _, tx: [tx.store(content) for content in contents])
    receipt = Receipt(
        mission_id="m",
        status=MissionStatus.COMPLETED,
        events=0,
        hash="",
        envelope=b"{}",
        issued_at=harness.now,
    )
    return Bundle(receipt, b"", blobs)


async def test_content_of_any_length_is_streamed_whole_and_in_small_pieces(harness):
    sizes = (0, PIECE - SALT_LENGTH, PIECE, 3 * PIECE + 7)
    contents = [random.Random(size).randbytes(size) for size in sizes]
    bundle = await bundle_with(harness, *contents)

    pieces = list(bundle.stream(harness.ctx.db))

    archive = zipfile.ZipFile(io.BytesIO(b"".join(pieces)))
    assert [archive.read(f"blobs/{blob}")[SALT_LENGTH:] for blob in bundle.blobs] == contents
    assert max(map(len, pieces)) < 1.1 * PIECE


async def test_an_erasure_during_a_download_breaks_it_off(harness):
    bundle = await bundle_with(harness, bytes(3 * PIECE))
    pieces = bundle.stream(harness.ctx.db)
    for _ in range(3):
        next(pieces)

    await harness.ctx.write(lambda _, tx: tx.blobs.remove(id=bundle.blobs[0]))

    with pytest.raises(Erased):
        list(pieces)
