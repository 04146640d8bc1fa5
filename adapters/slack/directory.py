"""Who people are: their names, and whether they are bots or guests."""

import asyncio
import logging
import time
from collections.abc import Iterable

from adapters.slack import parse
from adapters.slack.api import Api, ask
from core.contracts.chat import DeliveryError
from core.contracts.events import Author

log = logging.getLogger(__name__)

_TRUSTED_FOR = 600


class Directory:
    def __init__(self, api: Api, me: parse.Identity, tasks: asyncio.TaskGroup) -> None:
        self._api = api
        self._me = me
        self._tasks = tasks
        self._people: dict[str, Author] = {}
        self._fresh_until: dict[str, float] = {}
        self._asking: dict[str, asyncio.Task[None]] = {}

    async def look_up(self, users: Iterable[str], patience: float) -> parse.People:
        """Those who are known within `patience` seconds. A late answer serves the next caller."""
        waiting = []
        for user in users:
            if user not in self._asking and self._fresh_until.get(user, 0) <= time.monotonic():
                self._asking[user] = self._tasks.create_task(self._fetch(user))
            if user in self._asking:
                waiting.append(self._asking[user])
        if waiting:
            await asyncio.wait(waiting, timeout=patience)
        return self._people

    async def _fetch(self, user: str) -> None:
        try:
            answer = await ask("describe a user", self._api.web.users_info(user=user))
            self._people[user] = parse.person({**answer.get("user", {}), "id": user}, self._me)
            self._fresh_until[user] = time.monotonic() + _TRUSTED_FOR
        except DeliveryError as error:
            log.info("%s", error)
        finally:
            del self._asking[user]
