"""Runs jobs in this process."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from core.desk import Desk
from core.jobs import MISSION_WORK, make_runner
from crews.demo_site import serve_demo_site
from storage.runner import Runner
from storage.statuses import JobKind
from storage.tables.record import Fact
from storage.transaction import Transaction

_DEMO_PORT = "demo_port"


@asynccontextmanager
async def working(
    desk: Desk, *, own_jobs_only: bool = False, leading: bool = True
) -> AsyncIterator[None]:
    """With `own_jobs_only`, jobs queued here are run here, and no others.

    On a shared database, a process that is not `leading` runs only missions.
    """
    if desk.db.shared and not own_jobs_only:
        from storage.postgres.carrying import CarriedRunner

        runners = [make_runner(desk, MISSION_WORK, CarriedRunner)]
        runners += [leaders_runner(desk)] if leading else []
    else:
        runners = [make_runner(desk)]
    desk.db.holder = runners[0].id if own_jobs_only else None
    async with (
        _demo_site(desk),
        beside(*(runner.run() for runner in runners), desk.db.notice_other_processes()),
    ):
        # Each takes its lock now, before anything is reserved for it.
        for runner in runners:
            await runner.present.wait()
        yield


def leaders_runner(desk: Desk) -> Runner:
    return make_runner(desk, [kind for kind in JobKind if kind not in MISSION_WORK])


@asynccontextmanager
async def beside(*endless: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """They run for as long as the block does, and end it if they fail."""
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(one) for one in endless]
        failure: BaseException | None = None
        try:
            yield
        except Exception as error:
            # Raised inside the group, it would reach the caller wrapped in an ExceptionGroup.
            failure = error
        for task in tasks:
            task.cancel()
    if failure:
        raise failure


@asynccontextmanager
async def _demo_site(desk: Desk) -> AsyncIterator[None]:
    """On the port of last time where that is free, so that a waiting mission finds it again."""
    known = await desk.db.read(lambda tx: tx.facts.get(_DEMO_PORT))
    async with AsyncExitStack() as stack:
        try:
            desk.demo_url = await stack.enter_async_context(
                serve_demo_site(int(known.value) if known else 0, shared=desk.db.shared)
            )
        except OSError:
            desk.demo_url = await stack.enter_async_context(serve_demo_site(0))
        if known is None:
            await desk.write(_keep_port, desk.demo_url.split("/")[2].rpartition(":")[2])
        yield


def _keep_port(desk: Desk, tx: Transaction, port: str) -> None:
    if not tx.facts.get(_DEMO_PORT):
        tx.facts.add(Fact(id=_DEMO_PORT, value=port))
