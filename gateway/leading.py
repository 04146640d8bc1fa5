"""Gateways that share a database take turns. One leads, and the others stand by."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any

from core.desk import Desk
from core.leaders_rules import note_rules
from gateway.wiring import GATEWAY_LOCK
from gateway.working import leaders_runner

log = logging.getLogger(__name__)

WITHOUT_THE_LOCK = "Standing by. This gateway does not hold the lock."
_ANOTHER_LEADS = "Standing by. Another gateway has the chats; this one takes over if it stops."


async def take_turns(desk: Desk, talk: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """Runs until cancelled. `talk` and the jobs that need the chats run only under the lock."""

    def stand_by() -> None:
        if desk.standing_by != _ANOTHER_LEADS:
            log.info(_ANOTHER_LEADS)
        desk.standing_by = _ANOTHER_LEADS

    while True:
        async with desk.db.holding(GATEWAY_LOCK, stand_by) as lost, asyncio.TaskGroup() as term:
            log.info("This gateway leads now.")
            await desk.write(note_rules)
            duties = [term.create_task(leaders_runner(desk).run()), term.create_task(talk())]
            desk.standing_by = None
            await lost.wait()
            log.warning("The gateway's lock is lost. Leaving the chats until it is ours again.")
            desk.standing_by = WITHOUT_THE_LOCK
            for duty in duties:
                duty.cancel()
        desk.connected.clear()
        desk.outages.update(dict.fromkeys(desk.switched_on, "Connecting."))
