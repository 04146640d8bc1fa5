"""Waits for a result that some other task or process will store."""

import asyncio
from collections.abc import Callable, Collection

from core.contracts.context import AppContext
from storage.transaction import Transaction


async def wait_until(
    ctx: AppContext,
    tables: Collection[str],
    done: Callable[[Transaction], bool],
    seconds: float | None = None,
    stop: asyncio.Event | None = None,
) -> bool:
    """Asks `done` again whenever one of the tables changes. False after `seconds`, or on `stop`."""

    async def watch() -> bool:
        with ctx.db.watching(*tables) as changed:
            while not await ctx.db.read(done):
                await changed.wait()
                changed.clear()
        return True

    if seconds == 0:
        return False
    watching = asyncio.create_task(watch())
    tasks = [watching, asyncio.create_task((stop or asyncio.Event()).wait())]
    try:
        await asyncio.wait(tasks, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        return watching.done() and watching.result()
    finally:
        for task in tasks:
            task.cancel()
