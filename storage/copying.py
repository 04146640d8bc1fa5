"""Copies of a whole database: a snapshot for a backup, the move to PostgreSQL, a scratch one."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from storage.database import Clock, Database
from storage.errors import StorageUnavailable, UnusableDatabase
from storage.migrations import alembic_config, migrate, require_known, stored_version
from storage.schema import TABLES, metadata
from storage.sqlite import DAMAGE
from storage.tables.people import AccountLink, PersonRow
from storage.tables.record import Fact

_BATCH_ROWS, _BATCH_BYTES = 2000, 8 << 20


def write_snapshot(db: Database, target: Path) -> None:
    """A SQLite file with the rows of one moment, in their present tables. No writer waits."""
    if db.shared:
        _copy_tables(db, target)
        return
    try:
        # Reading the file itself would miss the write-ahead log, and closing it drop our locks.
        with closing(sqlite3.connect(db.path)) as live, closing(sqlite3.connect(target)) as copy:
            live.backup(copy)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname.startswith(DAMAGE):
            raise UnusableDatabase(f"{db.path} is damaged: {error}.") from error
        raise StorageUnavailable(f"The database could not be copied: {error}.") from error


def _copy_tables(db: Database, target: Path) -> None:
    from alembic import command

    version = stored_version(db)
    if version is None:
        raise UnusableDatabase(f"{db.place} has no tables yet, so there is nothing to back up.")
    require_known(version)
    with closing(Database(target, db.clock)) as copy, copy.transaction() as new:
        # Before an upgrade the tables are an earlier release's, and our row types do not fit them.
        command.upgrade(alembic_config(new.connection), version)
        tables = _tables_in(new.connection)
        with db.snapshot() as old:
            for table in tables:
                _copy_rows(table, old.connection, new.connection)


def _tables_in(connection: sa.Connection) -> list[sa.Table]:
    found = sa.MetaData()
    # Triggers fill the full-text index.
    found.reflect(connection, only=lambda name, _: not name.startswith(("search_index", "alembic")))
    for table in found.sorted_tables:
        for column in table.columns:
            is_json = isinstance(column.type, sa.JSON)
            column.type = sa.JSON(none_as_null=True) if is_json else column.type.as_generic()
    return found.sorted_tables


def checked_version(path: Path) -> str | None:
    """Reads every page of a snapshot. Raises `UnusableDatabase` with the first fault."""
    with closing(Database(path, lambda: datetime.now(UTC))) as db:
        try:
            with db.snapshot() as tx:
                verdict = tx.connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar_one()
        except UnusableDatabase as error:
            raise UnusableDatabase(str(getattr(error.__cause__, "orig", error))) from error
        except UnicodeDecodeError as error:
            # SQLite's message quotes the damaged name.
            raise UnusableDatabase("its list of tables is malformed") from error
        if verdict != "ok":
            raise UnusableDatabase(verdict.splitlines()[-1])
        return stored_version(db)


def is_open_elsewhere(path: Path) -> bool:
    """Whether any connection has this SQLite file open, even an idle one."""
    if not path.exists():
        return False
    try:
        with closing(sqlite3.connect(path, timeout=0.5, isolation_level=None)) as probe:
            probe.execute("PRAGMA locking_mode=EXCLUSIVE")
            probe.execute("BEGIN EXCLUSIVE")
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorname.startswith("SQLITE_BUSY")
    return False


def first_damage(db: Database) -> str | None:
    """Reads the whole file, and holds up no writer."""
    with db.snapshot() as tx:
        report = str(tx.connection.exec_driver_sql("PRAGMA quick_check(1)").scalar())
    return None if report == "ok" else " ".join(report.split())


class NotEmpty(Exception):
    """The target has rows of its own."""


def copy_database(source: Database, target: Database) -> dict[str, int]:
    """From SQLite into an empty PostgreSQL, both migrated. Returns how many rows each table has.

    Full-text indexes are not tables of ours: PostgreSQL builds its own from the copied rows.
    """
    # Holding the source's write lock keeps a command from adding what the copy would miss.
    with source.transaction() as old, target.transaction() as new:
        tables = metadata.sorted_tables
        # Any command leaves these in a database that it has only looked at.
        for row_type in (Fact, PersonRow, AccountLink):
            new.connection.execute(sa.delete(TABLES[row_type]))
        for table in tables:
            if new.connection.execute(sa.select(table.c.id).limit(1)).first():
                raise NotEmpty(f"{target.place} is not empty: it has rows in {table.name}.")
        counts = {table.name: _copy(table, old.connection, new.connection) for table in tables}
        new.connection.exec_driver_sql(f"ANALYZE {', '.join(counts)}")
    return counts


def _copy_rows(table: sa.Table, old: sa.Connection, new: sa.Connection) -> int:
    count = 0
    for batch in _batches(old, table):
        new.execute(sa.insert(table), batch)
        count += len(batch)
    return count


def _copy(table: sa.Table, old: sa.Connection, new: sa.Connection) -> int:
    count = _copy_rows(table, old, new)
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


def scratch_database(folder: Path, clock: Clock) -> Database:
    """An empty one, for work that must leave no trace in the real one. Blocks."""
    path = folder / "scratch.db"
    path.write_bytes(_empty())
    return Database(path, clock)


@cache
def _empty() -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "empty.db"
        with closing(Database(path, lambda: datetime.now(UTC))) as db:
            migrate(db)
        return path.read_bytes()
