"""Wakes the tasks that wait for a table to change."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

# Time for a platform to hand over the next part of a burst. A longer burst is given longer.
_SHORTEST_LULL, _LONGEST_LULL = 0.03, 0.15
_LONGEST_DEBOUNCE = 1.0


class Watchers:
    def __init__(self) -> None:
        self._watchers: list[tuple[frozenset[str], asyncio.Event]] = []
        self._debouncing_since = 0.0
        self._debounce_timer: asyncio.TimerHandle | None = None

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
        if self._debounce_timer:
            return
        for tables, event in self._watchers:
            if touched is None or tables & touched:
                event.set()

    def debounce(self) -> None:
        """A burst of messages is being stored, and a tap may wait behind it: start no work yet."""
        loop = asyncio.get_running_loop()
        if not self._debounce_timer:
            self._debouncing_since = loop.time()
        elif loop.time() < self._debouncing_since + _LONGEST_DEBOUNCE:
            self._debounce_timer.cancel()
        else:
            return
        lull = min(max((loop.time() - self._debouncing_since) / 2, _SHORTEST_LULL), _LONGEST_LULL)
        ends = min(loop.time() + lull, self._debouncing_since + _LONGEST_DEBOUNCE)
        self._debounce_timer = loop.call_at(ends, self._end_debounce)

    def _end_debounce(self) -> None:
        self._debounce_timer = None
        self.wake()
