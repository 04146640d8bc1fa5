"""Keeps one platform connected, building a whole new adapter after each failure."""

import asyncio
import logging
import random
import time
from collections.abc import Mapping

from core.chat.contract import ChatAdapter
from core.desk import Desk
from core.errors import BadSetting
from core.intake import ChatIntake
from core.outbox.sender import Sender
from gateway.platforms import PLATFORMS

log = logging.getLogger(__name__)

_FIRST_WAIT, _LONGEST_WAIT = 0.25, 30.0
# Discord resets a token after a thousand sign-ins in a day, so a refused one is tried seldom.
_WAIT_AFTER_BAD_SETTING = 300.0
_STEADY_AFTER = 10.0
_TIME_TO_FINISH_SENDING = 5.0


class Connection:
    def __init__(self, desk: Desk, name: str, env: Mapping[str, str]) -> None:
        self._desk = desk
        self._name = name
        self._title = desk.platforms[name].title
        people = (entry.accounts for entry in desk.rules.people.values())
        accounts = [*sorted(desk.allowed), *(account for listed in people for account in listed)]
        users = [a.partition(":")[2] for a in accounts if a.startswith(f"{name}:")]
        self._env = {**env, f"{name.upper()}_ALLOWED_USERS": ",".join(users)}
        self._sending: tuple[Sender, asyncio.Task[None]] | None = None
        desk.outages[name] = "Connecting."

    async def build(self) -> ChatAdapter:
        return await asyncio.to_thread(PLATFORMS[self._name].build, self._env)

    async def run(self, adapter: ChatAdapter) -> None:
        """Runs until cancelled."""
        wait = _FIRST_WAIT
        while True:
            began = time.monotonic()
            try:
                await self._serve(adapter)
            except* BadSetting as refused:
                self._down(str(refused.exceptions[0]))
                wait, began = _WAIT_AFTER_BAD_SETTING, time.monotonic()
            except* Exception as failed:
                error = failed.exceptions[0]
                log.debug("%s failed.", self._title, exc_info=error)
                self._down(str(error) or type(error).__name__)
            if time.monotonic() - began > _STEADY_AFTER:
                wait = _FIRST_WAIT
            await asyncio.sleep(wait * random.uniform(0.8, 1.2))
            wait = min(wait * 2, _LONGEST_WAIT)
            adapter = await self.build()

    async def _serve(self, adapter: ChatAdapter) -> None:
        up = asyncio.Event()

        def report(reason: str | None) -> None:
            if reason is not None:
                self._down(reason)
            elif self._desk.outages.pop(self._name, None):
                log.info("%s is connected.", self._title)
                self._desk.connected[self._name] = adapter
                up.set()

        async def send() -> None:
            await up.wait()
            sender = Sender(self._desk, self._name, adapter)
            self._sending = (sender, tasks.create_task(sender.run()))

        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(send())
                await adapter.listen(ChatIntake(self._desk, self._name, report))
                raise ConnectionError("The connection ended.")
        finally:
            self._sending = None

    def _down(self, reason: str) -> None:
        reason = self._desk.masker.mask(reason)
        if self._desk.outages.get(self._name) != reason:
            log.warning("%s is down. %s", self._title, reason)
        self._desk.outages[self._name] = reason
        self._desk.connected.pop(self._name, None)

    async def finish_sending(self) -> None:
        """A send that is cut off has an unknown outcome, and on Telegram that means a duplicate."""
        if self._sending:
            sender, task = self._sending
            sender.finish()
            await asyncio.wait([task], timeout=_TIME_TO_FINISH_SENDING)
