"""Recurring work of one process that needs no row. Only a shared database has any so far."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC
from pathlib import Path

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from core.base.background import in_background
from core.contracts.context import AppContext
from core.knowledge.file_sync import apply_new_files


@asynccontextmanager
async def running_chores(ctx: AppContext, home: Path) -> AsyncIterator[AsyncIOScheduler]:
    """The block begins once the crews and skills that other machines saved are here."""
    # By default, a run that is a second late is skipped.
    scheduler = AsyncIOScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
    with ctx.db.watching("shelved") as due:

        async def sync_files() -> None:
            while await due.wait():
                due.clear()
                await ctx.read(apply_new_files, home)

        async def retry_unwritten_files() -> None:
            # Syncing here could overlap a sync of a newer version, and overwrite it.
            due.set()

        await ctx.read(apply_new_files, home)
        scheduler.add_job(retry_unwritten_files, "interval", minutes=1)
        scheduler.start()
        try:
            async with in_background(sync_files()):
                yield scheduler
        finally:
            # It shuts down in the loop's next turn, and would log a run begun by then as failed.
            scheduler.pause()
            scheduler.shutdown()
            await asyncio.sleep(0)
