"""The threads that talk to the database. What a person is waiting for goes first."""

import asyncio
import heapq
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from enum import IntEnum
from itertools import count
from typing import Any

_LONGEST_GROUP = 0.01
# PostgreSQL slows down once a transaction has over 64 savepoints.
_LARGEST_GROUP = 32
_LONGEST_TURN = 0.05
_READERS = 3


class Urgency(IntEnum):
    TAP = 0
    POSTED = 1
    """A post's id. Replies to it need that, and a crash before it is stored may double the post."""
    MESSAGE = 2
    WORK = 3


class Order:
    """Work for a thread, from a task that waits for `future`."""

    def __init__(self, work: Callable[..., Any], urgency: Urgency) -> None:
        self.urgency = urgency
        self.future: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self.result: Any = None
        self.error: BaseException | None = None
        self._work = work
        # The context tells the log which mission a line belongs to.
        self._context = copy_context()

    def run(self, *arguments: object) -> None:
        self.error = None
        try:
            self.result = self._context.run(self._work, *arguments)
        except StopIteration as error:
            # A future cannot hold it.
            raise RuntimeError("A transaction raised StopIteration.") from error


def answer(orders: Sequence[Order], first: Callable[[], None] = lambda: None) -> None:
    """From any thread. The event loop is woken once for all of them, and calls `first`."""

    def settle(loop: asyncio.AbstractEventLoop) -> None:
        first()
        for order in orders:
            if order.future.get_loop() is loop and not order.future.done():
                if order.error is None:
                    order.future.set_result(order.result)
                else:
                    order.future.set_exception(order.error)

    for loop in {order.future.get_loop() for order in orders}:
        with suppress(RuntimeError):  # That loop has closed, so nobody waits.
            loop.call_soon_threadsafe(settle, loop)


class _Queue(ABC):
    """Orders, and one thread at a time that works them off."""

    def __init__(self, name: str, threads: int) -> None:
        self.closed = False
        self._threads = ThreadPoolExecutor(threads, name)
        self._lock = threading.Lock()
        self._waiting: list[tuple[int, int, Order]] = []
        self._numbers = count()
        self._shift: int | None = None

    def submit(self, order: Order) -> None:
        if self.closed:
            raise RuntimeError("The database has been closed.")
        with self._lock:
            heapq.heappush(self._waiting, (order.urgency, next(self._numbers), order))
            if self._shift is None:
                self._begin_shift()

    def _begin_shift(self) -> None:
        self._shift = next(self._numbers)
        self._threads.submit(self._work_off, self._shift)

    @abstractmethod
    def _work_off(self, shift: int) -> None:
        """Takes orders until `_take` has none for this shift."""

    def _take(self, shift: int, *, or_leave: bool = True) -> Order | None:
        with self._lock:
            if self._shift != shift:
                return None
            while self._waiting and not self.closed:
                order = heapq.heappop(self._waiting)[2]
                if not order.future.cancelled():
                    return order
            if or_leave:
                self._shift = None
            return None

    def close(self) -> None:
        self.closed = True
        self._threads.shutdown()
        for *_, order in self._waiting:
            with suppress(RuntimeError):
                order.future.get_loop().call_soon_threadsafe(order.future.cancel)


class Writer(_Queue):
    """Writes that wait at the same time share a commit, and so one wait for the disk."""

    def __init__(self, commit: Callable[[Order, Iterator[Order]], None]) -> None:
        """`commit` gets a write and those that may join it, and answers all that it takes."""
        super().__init__("database-writer", 1)
        self._commit = commit

    def _work_off(self, shift: int) -> None:
        while first := self._take(shift):
            self._commit(first, self._joining(shift, first))

    def _joining(self, shift: int, last: Order) -> Iterator[Order]:
        ends = time.monotonic() + _LONGEST_GROUP
        for _ in range(_LARGEST_GROUP - 1):
            if time.monotonic() > ends or (last.urgency == Urgency.TAP and not self._tap_waits()):
                return
            if not (following := self._take(shift, or_leave=False)):
                return
            yield (last := following)

    def _tap_waits(self) -> bool:
        with self._lock:
            return bool(self._waiting) and self._waiting[0][0] == Urgency.TAP


class Readers(_Queue):
    """Reads take turns on one thread, and another takes over only while a read is slow.

    SQLite lets go of the GIL at every row, and threads that fight over it halve the speed.
    """

    def __init__(self) -> None:
        super().__init__("database-reader", _READERS)
        self._turn_began = 0.0
        self._watching: asyncio.AbstractEventLoop | None = None

    def submit(self, order: Order) -> None:
        super().submit(order)
        if self._watching is not (loop := order.future.get_loop()):
            self._watching = loop
            loop.call_later(_LONGEST_TURN, self._relieve, loop)

    def _begin_shift(self) -> None:
        self._turn_began = time.monotonic()
        super()._begin_shift()

    def _relieve(self, loop: asyncio.AbstractEventLoop) -> None:
        with self._lock:
            if self.closed or not self._waiting:
                self._watching = None
                return
            if time.monotonic() - self._turn_began >= _LONGEST_TURN:
                self._begin_shift()
        loop.call_later(_LONGEST_TURN / 2, self._relieve, loop)

    def _work_off(self, shift: int) -> None:
        while order := self._take(shift):
            self._turn_began = time.monotonic()
            try:
                order.run()
            except BaseException as error:
                order.error = error
            answer([order])
