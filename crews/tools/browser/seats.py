"""Which missions have a browser in this process, and when each is closed."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from core.contracts.tools import ToolFailed
from crews.tools.browser.settings import BrowserSettings

if TYPE_CHECKING:
    from core.engine.tools.browser_services import Caller
    from crews.tools.browser.session import Session

WATCH_SECONDS = 1
GIVES_WAY_SECONDS = 60
QUEUE_SECONDS = 120


@dataclass
class Open:
    session: "Session"
    events: int
    """The length of the history that this browser knows. More means that another has gone on."""
    acted_for: str = ""
    """The call whose action is done, and which has not ended yet."""
    outcomes: list[str] = field(default_factory=list)
    """That call's."""
    inherited: dict[str, str] = field(default_factory=dict)
    """The controls of an earlier browser, whose refs the calls of one round still use."""
    inherited_in: str = ""


@dataclass(eq=False)
class Seat:
    """One mission's. Its calls take turns, in the order in which they were made."""

    open: Open | None = None
    paused: "Caller | None" = None
    """The call that waits for a decision."""
    users: int = 0
    used_at: float = 0
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def close(self) -> None:
        if (open := self.open) is not None:
            self.open = None
            await asyncio.shield(open.session.close())


class Seats:
    def __init__(self, settings: BrowserSettings) -> None:
        self._settings = settings
        self._seats: dict[str, Seat] = {}
        self._watchers: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def turn(
        self, mission: str, is_live: Callable[[], Awaitable[bool]]
    ) -> AsyncIterator[Seat]:
        if (seat := self._seats.get(mission)) is None:
            seat = self._seats[mission] = Seat()
            watcher = asyncio.create_task(self._watch(mission, seat, is_live))
            self._watchers.add(watcher)
            watcher.add_done_callback(self._watchers.discard)
        seat.users += 1
        try:
            async with seat.turn:
                yield seat
        finally:
            seat.users -= 1
            seat.used_at = time.monotonic()

    async def make_room(self) -> None:
        """The caller must take the place before it awaits anything else."""
        began = time.monotonic()
        while len(taken := [s for s in self._seats.values() if s.open]) >= self._settings.at_once:
            now = time.monotonic()
            if spare := [
                seat
                for seat in taken
                if not seat.users and (seat.paused or now - seat.used_at > GIVES_WAY_SECONDS)
            ]:
                await min(spare, key=lambda seat: seat.used_at).close()
            elif now - began > QUEUE_SECONDS:
                raise ToolFailed(
                    "Every browser is in use. Try again later, or raise tools.browser.at_once."
                )
            else:
                await asyncio.sleep(0.2)

    async def close(self) -> None:
        for watcher in self._watchers:
            watcher.cancel()
        await asyncio.gather(*self._watchers, return_exceptions=True)

    async def _watch(
        self, mission: str, seat: Seat, is_live: Callable[[], Awaitable[bool]]
    ) -> None:
        """Another process may end the mission, so only the database can tell."""
        keep = self._settings.keep_open.total_seconds()
        try:
            while True:
                await asyncio.sleep(WATCH_SECONDS)
                # While the database is away, the time limit alone applies.
                [live] = await asyncio.gather(is_live(), return_exceptions=True)
                wanted = live and seat.open and time.monotonic() - seat.used_at < keep
                if not (seat.users or wanted):
                    return
        finally:
            del self._seats[mission]
            await seat.close()
