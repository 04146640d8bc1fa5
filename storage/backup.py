"""A whole database as one SQLite file, taken while others write to it."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import sqlalchemy as sa

from storage.copying import copy_rows
from storage.database import Database
from storage.errors import StorageUnavailable, UnusableDatabase
from storage.migrations import alembic_config, require_known, stored_version

_DAMAGE = ("SQLITE_NOTADB", "SQLITE_CORRUPT")


def write_snapshot(db: Database, target: Path) -> None:
    """The rows of one moment, in the tables that the database has now. No writer waits for it."""
    if db.shared:
        _copy_tables(db, target)
        return
    try:
        # Reading the file itself would miss the write-ahead log, and closing it drop our locks.
        with closing(sqlite3.connect(db.path)) as live, closing(sqlite3.connect(target)) as copy:
            live.backup(copy)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname.startswith(_DAMAGE):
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
                copy_rows(table, old.connection, new.connection)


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
