"""Gateways that share a database take turns. One leads, and the others stand by."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any

from core.contracts.context import AppContext
from core.runtime.shared_config import publish_config
from gateway.connections import CONNECTING
from gateway.environment import GATEWAY_LOCK
from gateway.worker import leaders_runner

log = logging.getLogger(__name__)

WITHOUT_THE_LOCK = "Standing by. This gateway does not hold the lock."
_ANOTHER_LEADS = "Standing by. Another gateway has the chats; this one takes over if it stops."


async def run_election(ctx: AppContext, run_chats: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """Runs until cancelled. The chats, and the jobs that need them, run only under the lock."""

    def stand_by() -> None:
        if ctx.live.standing_by != _ANOTHER_LEADS:
            log.info(_ANOTHER_LEADS)
        ctx.live.standing_by = _ANOTHER_LEADS

    while True:
        async with ctx.db.holding(GATEWAY_LOCK, stand_by) as lost, asyncio.TaskGroup() as group:
            log.info("This gateway leads now.")
            await ctx.write(publish_config)
            tasks = [group.create_task(leaders_runner(ctx).run()), group.create_task(run_chats())]
            ctx.live.standing_by = None
            await lost.wait()
            log.warning("The gateway's lock is lost. Leaving the chats until it is ours again.")
            ctx.live.standing_by = WITHOUT_THE_LOCK
            for task in tasks:
                task.cancel()
        ctx.live.connected.clear()
        ctx.live.outages.update(dict.fromkeys(ctx.settings.switched_on, CONNECTING))
