"""Wakes the tasks that wait for a table to change."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

# Time for a platform to hand over the next part of a burst. A longer burst is given longer.
_SHORTEST_LULL, _LONGEST_LULL = 0.03, 0.15
_LONGEST_HUSH = 1.0


class Watchers:
    def __init__(self) -> None:
        self._watchers: list[tuple[frozenset[str], asyncio.Event]] = []
        self._hushed_since = 0.0
        self._end_of_hush: asyncio.TimerHandle | None = None

    @contextmanager
    def watching(self, *tables: str) -> Iterator[asyncio.Event]:
        watcher = (frozenset(tables), asyncio.Event())
        self._watchers.append(watcher)
        try:
            yield watcher[1]
        finally:
            self._watchers.remove(watcher)

    def wake(self, touched: set[str] | None = None) -> None:
        """None stands for any table."""
        if self._end_of_hush:
            return
        for tables, event in self._watchers:
            if touched is None or tables & touched:
                event.set()

    def hush(self) -> None:
        """A burst of messages is being stored, and a tap may wait behind it: start no work yet."""
        loop = asyncio.get_running_loop()
        if not self._end_of_hush:
            self._hushed_since = loop.time()
        elif loop.time() < self._hushed_since + _LONGEST_HUSH:
            self._end_of_hush.cancel()
        else:
            return
        lull = min(max((loop.time() - self._hushed_since) / 2, _SHORTEST_LULL), _LONGEST_LULL)
        ends = min(loop.time() + lull, self._hushed_since + _LONGEST_HUSH)
        self._end_of_hush = loop.call_at(ends, self._end_hush)

    def _end_hush(self) -> None:
        self._end_of_hush = None
        self.wake()
