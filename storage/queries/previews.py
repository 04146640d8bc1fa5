"""The beginnings of blobs, for a page that must not load a large file to list it."""

from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sa

from storage.schema import TABLES
from storage.tables.record import Blob
from storage.transaction import SALT_LENGTH, Transaction

_blobs = TABLES[Blob]


@dataclass(frozen=True)
class Preview:
    data: bytes
    size: int

    @property
    def is_whole(self) -> bool:
        return len(self.data) == self.size


def previews(tx: Transaction, ids: Iterable[str], length: int) -> dict[str, Preview]:
    """An erased blob is left out."""
    start = sa.func.substr(_blobs.c.data, SALT_LENGTH + 1, length, type_=sa.LargeBinary)
    query = sa.select(_blobs.c.id, start, sa.func.length(_blobs.c.data))
    rows = tx.connection.execute(query.where(_blobs.c.id.in_(set(ids))))
    return {blob: Preview(data or b"", size - SALT_LENGTH) for blob, data, size in rows}
