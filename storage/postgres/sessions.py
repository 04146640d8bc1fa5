"""Locks that last as long as their process keeps talking to the server.

The server frees such a lock when its process dies, and also when the process is frozen or cut off,
because it ends a session that stays silent. So nobody writes heartbeats or compares clocks.
"""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any

import psycopg
import sqlalchemy as sa
from tenacity import retry, retry_if_exception_type, wait_fixed

from storage.postgres.server import Server

Session = psycopg.AsyncConnection[Any]
RETRY_SECONDS = 0.5
reconnecting = retry(retry=retry_if_exception_type(psycopg.Error), wait=wait_fixed(RETRY_SECONDS))

_HELD = sa.text(
    "SELECT (classid::bigint << 32) | objid::bigint FROM pg_locks "
    "WHERE locktype = 'advisory' AND objsubid = 1 AND granted "
    "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)


def lock_key(name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"countersign {name}".encode()).digest()[:8]) >> 1


def held_locks(connection: sa.Connection, names: Collection[str]) -> set[str]:
    keys = set(connection.scalars(_HELD))
    return {name for name in names if lock_key(name) in keys}


async def keep_talking(
    server: Server,
    session: Session,
    *,
    heard: Callable[[str], None] = lambda payload: None,
    alive_at: Callable[[float], None] = lambda time: None,
) -> None:
    """Ends only by raising, when the session is lost."""
    while True:
        asked_at = asyncio.get_running_loop().time()
        await session.execute("SELECT 1")
        alive_at(asked_at)
        async with aclosing(session.notifies(timeout=server.silence / 5)) as notices:
            async for notice in notices:
                heard(notice.payload)


@asynccontextmanager
async def session_lock(
    server: Server, name: str, waiting: Callable[[], None], lose: Callable[[], None]
) -> AsyncIterator[None]:
    """Waits for the lock. `lose` is called as soon as another process might get it."""
    loop = asyncio.get_running_loop()
    session = await _take(server, name, waiting)
    # Cut off from the server, we must give up before it gives up on us.
    term = server.silence * 0.8
    expiry = loop.call_later(term, lose)

    def renew(alive_at: float) -> None:
        nonlocal expiry
        expiry.cancel()
        expiry = loop.call_at(alive_at + term, lose)

    async def keep() -> None:
        with suppress(psycopg.Error):
            await keep_talking(server, session, alive_at=renew)
        lose()

    keeper = asyncio.create_task(keep())
    try:
        yield
    finally:
        keeper.cancel()
        try:
            await asyncio.wait([keeper])
        finally:
            expiry.cancel()
            await session.close()


@reconnecting
async def _take(server: Server, name: str, waiting: Callable[[], None]) -> Session:
    session = await server.session()
    try:
        while not await _try(session, name):
            waiting()
            await asyncio.sleep(RETRY_SECONDS)
    except BaseException:
        await session.close()
        raise
    return session


async def _try(session: Session, name: str) -> bool:
    cursor = await session.execute("SELECT pg_try_advisory_lock(%s)", [lock_key(name)])
    return await cursor.fetchone() == (True,)
