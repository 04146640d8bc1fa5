"""Copies every row of a SQLite database into an empty PostgreSQL one, in one transaction."""

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from storage.database import Database
from storage.schema import TABLES, metadata
from storage.tables.record import Fact

_BATCH_ROWS, _BATCH_BYTES = 2000, 8 << 20


class NotEmpty(Exception):
    """The target has rows of its own."""


def copy_database(source: Database, target: Database) -> dict[str, int]:
    """Both must be migrated. Returns how many rows each table has.

    Full-text indexes are not tables of ours: PostgreSQL builds its own from the copied rows.
    """
    # Holding the source's write lock keeps a command from adding what the copy would miss.
    with source.transaction() as old, target.transaction() as new:
        tables = metadata.sorted_tables
        # Any command leaves a fact or two in a database that it has only looked at.
        new.connection.execute(sa.delete(TABLES[Fact]))
        for table in tables:
            if new.connection.execute(sa.select(table.c.id).limit(1)).first():
                raise NotEmpty(f"{target.place} is not empty: it has rows in {table.name}.")
        counts = {table.name: _copy(table, old.connection, new.connection) for table in tables}
        new.connection.exec_driver_sql(f"ANALYZE {', '.join(counts)}")
    return counts


def copy_rows(table: sa.Table, old: sa.Connection, new: sa.Connection) -> int:
    count = 0
    for batch in _batches(old, table):
        new.execute(sa.insert(table), batch)
        count += len(batch)
    return count


def _copy(table: sa.Table, old: sa.Connection, new: sa.Connection) -> int:
    count = copy_rows(table, old, new)
    if table.autoincrement_column is not None and count:
        sequence = sa.func.pg_get_serial_sequence(table.name, "id")
        new.execute(sa.select(sa.func.setval(sequence, sa.func.max(table.c.id))))
    return count


def _batches(connection: sa.Connection, table: sa.Table) -> Iterator[list[dict[str, Any]]]:
    batch, size = [], 0
    # Unless told to stream, PostgreSQL's driver holds a whole table in memory.
    for row in connection.execute(sa.select(table).execution_options(yield_per=100)):
        batch.append(row._asdict())
        size += sum(len(value) for value in row if isinstance(value, bytes | str))
        if len(batch) >= _BATCH_ROWS or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
