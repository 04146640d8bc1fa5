"""Transactions: one writer thread, readers that never wait for it, and news of each commit."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from contextvars import copy_context
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from storage import locks
from storage.transaction import Transaction
from storage.writer import Urgency, Writer

log = logging.getLogger(__name__)
Result = TypeVar("Result")
Clock = Callable[[], datetime]

_BUSY_SECONDS = 5
_POLL_SECONDS = 0.25
_LONGEST_TURN = 0.05
_PASSING_TROUBLE = (
    "SQLITE_BUSY",
    "SQLITE_LOCKED",
    "SQLITE_FULL",
    "SQLITE_IOERR",
    "SQLITE_CANTOPEN",
)


class StorageUnavailable(Exception):
    """The database is locked, full or away. Nothing was stored; try again later."""


class UnusableDatabase(Exception):
    """The file is damaged or read-only, and waiting will not help."""


class BadDatabaseUrl(ValueError):
    """The message goes on from the name of the setting that holds the URL."""


def log_news(tx: Transaction) -> None:
    for mission_id, line in tx.news:
        log.info("%s", line, extra={"subject": mission_id})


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


def _first_failure(error: sa.exc.DatabaseError) -> BaseException | None:
    """A full disk ends the transaction, so rolling back to a savepoint fails too, and hides why."""
    first: BaseException | None = error.orig
    earlier = error.__context__
    while earlier:
        if isinstance(earlier, sa.exc.OperationalError):
            first = earlier.orig
        earlier = earlier.__context__
    return first


class Database:
    """A SQLite file. `storage.postgres` has the other kind."""

    shared = False
    """Whether processes on other machines may use it too. If so, it has no `path`."""

    def __init__(self, path: Path, clock: Clock) -> None:
        self.path = path
        # Closing any other descriptor of the file would drop SQLite's locks, hence the check.
        if not path.exists():
            path.touch(mode=0o600)
        self._start(clock, _engine(path, "BEGIN IMMEDIATE"), _engine(path, "BEGIN"))

    def _start(self, clock: Clock, write_engine: sa.Engine, read_engine: sa.Engine) -> None:
        self.clock = clock
        self.holder: str | None = None
        """When set, jobs queued here are reserved for that runner."""
        self.trouble: str | None = None
        """Why writes are failing at present."""
        self.write_engine = write_engine
        self._read_engine = read_engine
        self._writer = Writer()
        self._readers = ThreadPoolExecutor(3, "database-reader")
        self._read_turn = threading.Lock()
        self._watchers: list[tuple[frozenset[str], asyncio.Event]] = []

    @property
    def place(self) -> str:
        """Where it is, for a person to read. It holds no password."""
        return str(self.path)

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        with self._open(self.write_engine) as tx:
            yield tx
        log_news(tx)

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
            cause = _first_failure(error)
            name = getattr(cause, "sqlite_errorname", "")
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
            raise StorageUnavailable(f"The database is not available: {cause}.") from error

    @contextmanager
    def _in_turn(self) -> Iterator[None]:
        """SQLite lets go of the GIL at every row, and threads that fight over it halve the speed.

        So reads take turns, and run side by side only when one is slow.
        """
        ours = self._read_turn.acquire(timeout=_LONGEST_TURN)
        try:
            yield
        finally:
            if ours:
                self._read_turn.release()

    async def read(self, work: Callable[[Transaction], Result]) -> Result:
        def run() -> Result:
            with self._in_turn(), self.snapshot() as tx:
                return work(tx)

        return await self._patiently(self._readers.submit, run)

    async def write(
        self, work: Callable[[Transaction], Result], urgency: Urgency = Urgency.WORK
    ) -> Result:
        """Commit `work`, waiting for as long as the database is locked, full or away."""
        loop = asyncio.get_running_loop()

        def run() -> Result:
            with self.transaction() as tx:
                result = work(tx)
            if tx.touched:
                self._note_trouble(None)
                loop.call_soon_threadsafe(self._wake, tx.touched)
            return result

        return await self._patiently(partial(self._writer.submit, urgency), run)

    async def _patiently(
        self, submit: Callable[[Callable[[], Result]], Future[Result]], run: Callable[[], Result]
    ) -> Result:
        waited = False
        while True:
            try:
                # The context tells the log which mission a line belongs to.
                result = await asyncio.wrap_future(submit(partial(copy_context().run, run)))
            except StorageUnavailable as error:
                self._note_trouble(str(error))
                waited = True
                await asyncio.sleep(0.5)
            else:
                if waited:
                    self._note_trouble(None)
                return result

    def _note_trouble(self, trouble: str | None) -> None:
        earlier, self.trouble = self.trouble, trouble
        if trouble and not earlier:
            log.error("%s Waiting for it.", trouble)
        elif earlier and not trouble:
            log.info("The database is available again.")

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
                current = await self._patiently(self._readers.submit, version)
                if current != last:
                    last = current
                    self._wake(None)
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            connection.close()

    @asynccontextmanager
    async def holding(
        self, name: str, waiting: Callable[[], None] = lambda: None
    ) -> AsyncIterator[asyncio.Event]:
        """A lock that ends with its process, and an event that is set if it is lost before that.

        Only a shared database lets processes take turns under one name, calling `waiting` until
        it is ours. Here each name is used once.
        """
        path = self.path.parent / name
        with locks.holding(path):
            try:
                yield asyncio.Event()
            finally:
                path.unlink(missing_ok=True)

    def is_held(self, name: str) -> bool:
        return locks.is_held(self.path.parent / name)

    def abandoned(self, tx: Transaction, names: Collection[str]) -> set[str]:
        """Those of these locks whose process is gone."""
        free = {name for name in names if not self.is_held(name)}
        for name in free:
            (self.path.parent / name).unlink(missing_ok=True)
        return free

    def close(self) -> None:
        self._writer.close()
        self._readers.shutdown(cancel_futures=True)
        self._read_engine.dispose()
        self.write_engine.dispose()
