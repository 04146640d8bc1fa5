"""Connections to a SQLite file, and what its errors mean."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from storage.errors import StorageUnavailable, UnusableDatabase

DAMAGE = ("SQLITE_NOTADB", "SQLITE_CORRUPT")
_BUSY_SECONDS = 5
_TRANSIENT = (
    "SQLITE_BUSY",
    "SQLITE_LOCKED",
    "SQLITE_FULL",
    "SQLITE_IOERR",
    "SQLITE_CANTOPEN",
)


def open_engine(path: Path) -> sa.Engine:
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path)),
        connect_args={"isolation_level": None, "timeout": _BUSY_SECONDS, "cached_statements": 512},
        pool_use_lifo=True,
        # Parameters hold people's content, and would otherwise reach the log in a traceback.
        hide_parameters=True,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, record: object) -> None:
        for pragma in (
            "journal_mode=WAL",
            "synchronous=FULL",
            "foreign_keys=ON",
            "secure_delete=ON",
        ):
            connection.execute(f"PRAGMA {pragma}")

    return engine


@contextmanager
def translated(path: Path) -> Iterator[None]:
    try:
        yield
    except (sa.exc.DatabaseError, sqlite3.DatabaseError) as error:
        cause = _first_failure(error)
        name = getattr(cause, "sqlite_errorname", "")
        if name.startswith(DAMAGE):
            raise UnusableDatabase(
                f"{path} is damaged: {cause}. Restore a backup with "
                "`countersign restore`, or move the file away to start afresh."
            ) from error
        if name.startswith("SQLITE_READONLY"):
            raise UnusableDatabase(
                f"{path} is read-only. Run this as the user who owns its folder."
            ) from error
        if not name.startswith(_TRANSIENT):
            raise
        raise StorageUnavailable(f"The database is not available: {cause}.") from error


def _first_failure(error: BaseException) -> BaseException:
    """A full disk ends the transaction, so rolling back to a savepoint fails too, and hides why."""
    first: BaseException = getattr(error, "orig", error)
    earlier = error.__context__
    while earlier:
        if isinstance(earlier, sqlite3.OperationalError):
            first = earlier
        earlier = earlier.__context__
    return first
