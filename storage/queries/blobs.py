"""A large blob, a part at a time."""

import sqlalchemy as sa

from storage.statements import driver_of
from storage.transaction import Transaction

_ROW = sa.text("SELECT rowid FROM blobs WHERE id = :id")
_PART = sa.text("SELECT substr(data, :first, :size) FROM blobs WHERE id = :id")


def blob_part(tx: Transaction, blob: str, start: int, size: int) -> bytes | None:
    """Of the stored bytes, salt included. None if the blob was erased."""
    if tx.connection.dialect.name != "sqlite":
        part = tx.connection.scalar(_PART, {"id": blob, "first": start + 1, "size": size})
        return None if part is None else bytes(part)
    # SQLite's substr loads the whole value first.
    row = tx.connection.scalar(_ROW, {"id": blob})
    if row is None:
        return None
    with driver_of(tx.connection).blobopen("blobs", "data", row, readonly=True) as stored:
        return bytes(stored[start : start + size])
