"""HTTP clients that each serve one request at a time, and so have one connection.

httpx examines every connection of a client at the start and at the end of each request. With fifty
requests under way, that took longer than everything else about them.
"""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Generic, TypeVar

Client = TypeVar("Client")

# httpx itself would not use a connection that has been idle for longer.
_IDLE_SECONDS = 5


class ClientPool(Generic[Client]):
    def __init__(
        self, make: Callable[[], Client], close: Callable[[Client], Awaitable[None]]
    ) -> None:
        """It makes the first at once, so that a mistake in the settings shows here."""
        self._make = make
        self._close = close
        self._idle = deque([(time.monotonic(), make())])
        self._busy: set[Client] = set()

    @asynccontextmanager
    async def borrowed(self) -> AsyncIterator[Client]:
        """The one that was used last, because its connection is the likeliest to be open."""
        client = self._idle.pop()[1] if self._idle else self._make()
        self._busy.add(client)
        try:
            while self._idle and time.monotonic() - self._idle[0][0] > _IDLE_SECONDS:
                await self._close(self._idle.popleft()[1])
            if client not in self._busy:
                raise ConnectionAbortedError("The connection has been closed.")
            yield client
        finally:
            if client in self._busy:
                self._busy.remove(client)
                self._idle.append((time.monotonic(), client))

    async def close(self) -> None:
        """Cuts off the requests that are under way."""
        clients = [*self._busy, *(client for _, client in self._idle)]
        self._busy.clear()
        self._idle.clear()
        await asyncio.gather(*map(self._close, clients))
