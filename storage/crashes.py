"""Tells a job that kills its process from one that was only running when the process died.

`Job.crashes` counts an attempt as it begins, because a dying process writes nothing. An attempt
that ends in any other way takes that back.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

SUSPECT = 2
"""After this many crashes, a job runs beside no other suspect."""
MAX_CRASHES = 5
QUIET_SECONDS = 10.0
"""Before a job's last attempt, the process has to survive this long with no job running."""


class KeepsCrashing(Exception):
    def __init__(self) -> None:
        super().__init__(f"The process died in {MAX_CRASHES} attempts, the last with no other job.")


class Isolation:
    """One for each process, which may have several runners."""

    def __init__(self) -> None:
        self._one_suspect = asyncio.Lock()
        self._entrance = asyncio.Lock()
        self._running = 0
        self._idle = asyncio.Event()
        self._idle.set()

    @asynccontextmanager
    async def turn(
        self, crashes: int, count: Callable[[int], Awaitable[None]]
    ) -> AsyncIterator[None]:
        """Waits until the job may run. `count` stores a suspect's crashes; others' claim has."""
        if crashes < SUSPECT:
            async with self._entrance:
                self._running += 1
                self._idle.clear()
            try:
                yield
            finally:
                self._running -= 1
                if not self._running:
                    self._idle.set()
        elif crashes + 1 < MAX_CRASHES:
            async with self._one_suspect:
                await count(crashes + 1)
                yield
        else:
            async with self._one_suspect, self._entrance:
                await self._idle.wait()
                # A process that dies now does so without this job, which speaks for the job.
                await count(SUSPECT)
                await asyncio.sleep(QUIET_SECONDS)
                await count(MAX_CRASHES)
                yield
