"""Transactions: one writer thread, readers that never wait for it, and news of each commit."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from storage.transaction import Transaction

log = logging.getLogger(__name__)
Result = TypeVar("Result")
Clock = Callable[[], datetime]

_BUSY_SECONDS = 5
_POLL_SECONDS = 0.25
_PASSING_TROUBLE = (
    "SQLITE_BUSY",
    "SQLITE_LOCKED",
    "SQLITE_FULL",
    "SQLITE_IOERR",
    "SQLITE_CANTOPEN",
)


class StorageUnavailable(Exception):
    """The database is locked or its disk is full. Nothing was stored; try again later."""


class UnusableDatabase(Exception):
    """The file is damaged or read-only, and waiting will not help."""


def _engine(path: Path, begin: str) -> sa.Engine:
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path)),
        connect_args={"isolation_level": None, "timeout": _BUSY_SECONDS},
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

    sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(begin))
    return engine


class Database:
    def __init__(self, path: Path, clock: Clock) -> None:
        self.path = path
        self.clock = clock
        self.holder: str | None = None
        """When set, jobs queued here are reserved for that runner."""
        self.trouble: str | None = None
        """Why writes are failing at present."""
        # Closing any other descriptor of the file would drop SQLite's locks, hence the check.
        if not path.exists():
            path.touch(mode=0o600)
        self.write_engine = _engine(path, "BEGIN IMMEDIATE")
        self._read_engine = _engine(path, "BEGIN")
        self._writer = ThreadPoolExecutor(1, "database-writer")
        self._readers = ThreadPoolExecutor(3, "database-reader")
        self._watchers: list[tuple[frozenset[str], asyncio.Event]] = []

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        with self._open(self.write_engine) as tx:
            yield tx

    @contextmanager
    def snapshot(self) -> Iterator[Transaction]:
        with self._open(self._read_engine) as tx:
            yield tx

    @contextmanager
    def _open(self, engine: sa.Engine) -> Iterator[Transaction]:
        try:
            with engine.begin() as connection:
                yield Transaction(connection, self.clock(), self.holder)
        except sa.exc.DatabaseError as error:
            name = getattr(error.orig, "sqlite_errorname", "")
            if name.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
                raise UnusableDatabase(
                    f"{self.path} is damaged: {error.orig}. Restore a backup with "
                    "`countersign restore`, or move the file away to start afresh."
                ) from error
            if name.startswith("SQLITE_READONLY"):
                raise UnusableDatabase(
                    f"{self.path} is read-only. Run this as the user who owns its folder."
                ) from error
            if not name.startswith(_PASSING_TROUBLE):
                raise
            raise StorageUnavailable(f"The database is not available: {error.orig}.") from error

    async def read(self, work: Callable[[Transaction], Result]) -> Result:
        def run() -> Result:
            with self.snapshot() as tx:
                return work(tx)

        return await self._patiently(self._readers, run)

    async def write(self, work: Callable[[Transaction], Result]) -> Result:
        """Commit `work`, waiting for as long as the database is locked or full."""
        loop = asyncio.get_running_loop()

        def run() -> Result:
            with self.transaction() as tx:
                result = work(tx)
            if tx.touched:
                self.trouble = None
                loop.call_soon_threadsafe(self._wake, tx.touched)
            return result

        return await self._patiently(self._writer, run)

    async def _patiently(self, threads: ThreadPoolExecutor, run: Callable[[], Result]) -> Result:
        waited = False
        while True:
            try:
                result = await asyncio.get_running_loop().run_in_executor(threads, run)
            except StorageUnavailable as error:
                if self.trouble is None:
                    log.error("%s Waiting for it.", error)
                self.trouble, waited = str(error), True
                await asyncio.sleep(0.5)
            else:
                if waited:
                    self.trouble = None
                return result

    @contextmanager
    def watching(self, *tables: str) -> Iterator[asyncio.Event]:
        """An event that is set whenever one of the tables may have changed."""
        watcher = (frozenset(tables), asyncio.Event())
        self._watchers.append(watcher)
        try:
            yield watcher[1]
        finally:
            self._watchers.remove(watcher)

    def _wake(self, touched: set[str] | None) -> None:
        for tables, event in self._watchers:
            if touched is None or tables & touched:
                event.set()

    async def notice_other_processes(self) -> None:
        """Wake the watchers when another process commits. Runs until cancelled."""
        connection = await asyncio.to_thread(self._read_engine.raw_connection)

        def version() -> int:
            cursor = connection.cursor()
            cursor.execute("PRAGMA data_version")
            return int(cursor.fetchall()[0][0])

        last = None
        try:
            while True:
                current = await self._patiently(self._readers, version)
                if current != last:
                    last = current
                    self._wake(None)
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            connection.close()

    def close(self) -> None:
        for threads in (self._writer, self._readers):
            threads.shutdown(cancel_futures=True)
        self._read_engine.dispose()
        self.write_engine.dispose()
