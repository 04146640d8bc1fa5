"""A database that several processes share, with one writer at a time as on SQLite.

Every writing transaction begins by taking the same lock. So no rule can race another, no two can
deadlock, and ids rise in the order of the commits. Readers see a snapshot and never wait.
"""

import asyncio
import logging
import secrets
import threading
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from contextlib import asynccontextmanager, contextmanager

import psycopg
import sqlalchemy as sa
from tenacity import Retrying, retry_if_exception_type

from storage.database import Clock, Database, write_log_lines
from storage.errors import StorageUnavailable, UnusableDatabase
from storage.postgres.server import (
    QUEUE_SCHEMA,
    RETRY_SECONDS,
    Server,
    held_locks,
    keep_alive,
    lock_key,
    reconnecting,
    session_lock,
)
from storage.transaction import Transaction

log = logging.getLogger(__name__)

_CHANNEL = "countersign"
_LOCK_WRITER = f"SELECT pg_advisory_xact_lock({lock_key('writer')})"
_LAST_COMMITS = """
    CREATE TABLE IF NOT EXISTS last_commits
    (writer text PRIMARY KEY, mark text NOT NULL, at timestamptz NOT NULL)
"""
_MARK = sa.text(f"""
    WITH marked AS (
        INSERT INTO last_commits SELECT :writer, :mark, now()
        WHERE pg_current_xact_id_if_assigned() IS NOT NULL
        ON CONFLICT (writer) DO UPDATE SET mark = excluded.mark, at = excluded.at
    )
    SELECT pg_notify('{_CHANNEL}', :writer || ' ' || :touched) WHERE :touched <> ''
""")
_IS_MARKED = sa.text("SELECT 1 FROM last_commits WHERE writer = :writer AND mark = :mark")
_FORGET_WRITERS = "DELETE FROM last_commits WHERE at < now() - interval '30 days'"
_UPTIME = "SELECT extract(epoch FROM now() - pg_postmaster_start_time())"
_SECONDS_TO_RECONNECT = 3


class PostgresDatabase(Database):
    shared = True

    def __init__(
        self, url: str, clock: Clock, silence: float = 15, password: str | None = None
    ) -> None:
        """Raises `BadDatabaseUrl`. It does not connect until `prepare`."""
        self.server = Server(url, silence, password)
        self._id = secrets.token_hex(8)
        self._closing = threading.Event()
        self._start(clock, self.server.engine(writing=True), self.server.engine(writing=False))

    @property
    def place(self) -> str:
        return f"PostgreSQL at {self.server.name}"

    def prepare(self) -> None:
        """Connects for the first time, and adds the tables that only PostgreSQL needs."""
        try:
            with self.snapshot() as tx:
                if _is_prepared(tx.connection):
                    return
            with self._errors(), self._writer_lock() as connection:
                if not _is_prepared(connection):
                    from storage.postgres.job_queue import install_queue

                    connection.exec_driver_sql(_LAST_COMMITS)
                    install_queue(connection)
                    connection.commit()
        except (StorageUnavailable, UnusableDatabase) as error:
            if refusal := self.server.refusal(getattr(error.__cause__, "orig", None)):
                raise refusal from None
            raise

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DBAPIError, psycopg.Error) as error:
            cause = getattr(error, "orig", error)
            if isinstance(cause, psycopg.errors.InsufficientPrivilege):
                raise UnusableDatabase(
                    f"{self.server.name} refuses its user: {cause.diag.message_primary}. "
                    "Connect as the user who owns the database."
                ) from error
            if unavailable := self.server.unavailable(cause):
                # The other pooled connections would each report the same outage, after its end.
                self._read_engine.dispose()
                self.write_engine.dispose()
                raise unavailable from error
            raise

    @contextmanager
    def _writer_lock(self) -> Iterator[sa.Connection]:
        with self.write_engine.connect() as connection:
            connection.exec_driver_sql(_LOCK_WRITER)
            yield connection

    def _writer_name(self) -> str:
        return f"{self._id}-{threading.get_ident()}"

    @contextmanager
    def snapshot(self) -> Iterator[Transaction]:
        with self._errors(), self._read_engine.begin() as connection:
            yield Transaction(connection, self.clock(), self.holder)

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        mark = {"writer": self._writer_name(), "mark": secrets.token_hex(8)}
        in_doubt = False
        try:
            with self._errors(), self._writer_lock() as connection:
                yield (tx := Transaction(connection, self.clock(), self.holder))
                connection.execute(_MARK, mark | {"touched": " ".join(tx.touched)})
                in_doubt = True
                connection.commit()
        except StorageUnavailable:
            if not (in_doubt and self._was_committed(mark)):
                raise
        write_log_lines(tx)

    def _was_committed(self, mark: dict[str, str]) -> bool:
        """The answer to a commit was lost. Once we have the lock again, that commit is settled."""
        log.warning("The connection broke during a commit. Waiting to learn its outcome.")

        def look() -> bool:
            try:
                with self._errors(), self._writer_lock() as connection:
                    return connection.scalar(_IS_MARKED, mark) is not None
            except StorageUnavailable as error:
                self.outage = str(error)
                raise

        return Retrying(
            retry=retry_if_exception_type(StorageUnavailable),
            # The wait is here, so that `close` ends it without one more slow attempt to connect.
            stop=lambda _: self._closing.wait(RETRY_SECONDS),
            reraise=True,
        )(look)

    def _begin_listening(self, tx: Transaction) -> str:
        tx.connection.exec_driver_sql(_FORGET_WRITERS)
        return self._writer_name()

    async def notice_other_processes(self) -> None:
        own = await self.write(self._begin_listening)

        def on_notify(payload: str) -> None:
            writer, *tables = payload.split()
            if writer != own:
                self._watchers.wake(set(tables))

        @reconnecting
        async def listen() -> None:
            try:
                async with await self.server.session() as session:
                    await session.execute(f"LISTEN {_CHANNEL}")
                    self._note_outage(None)
                    self._watchers.wake()
                    await keep_alive(self.server, session, on_notify=on_notify)
            except psycopg.Error as error:
                self._note_outage(str(self.server.unavailable(error) or error))
                raise

        await listen()

    @asynccontextmanager
    async def holding(
        self, name: str, waiting: Callable[[], None] = lambda: None
    ) -> AsyncIterator[asyncio.Event]:
        lost = asyncio.Event()

        def on_lost() -> None:
            lost.set()
            self._watchers.wake()

        async with session_lock(self.server, name, waiting, on_lost):
            yield lost

    def is_held(self, name: str) -> bool:
        with self.snapshot() as tx:
            return bool(held_locks(tx.connection, [name]))

    def abandoned(self, tx: Transaction, names: Collection[str]) -> set[str]:
        free = set(names) - held_locks(tx.connection, names) if names else set()
        # A restart frees every lock. Those who are still at work get a moment to take theirs again.
        if free and tx.connection.exec_driver_sql(_UPTIME).scalar_one() < _SECONDS_TO_RECONNECT:
            return set()
        return free

    def close(self) -> None:
        self._closing.set()
        super().close()


def _is_prepared(connection: sa.Connection) -> bool:
    return bool(connection.exec_driver_sql(f"SELECT to_regnamespace('{QUEUE_SCHEMA}')").scalar())
