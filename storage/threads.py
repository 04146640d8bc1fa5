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
_SLOW_READ = 0.05
_READERS = 3


class Urgency(IntEnum):
    TAP = 0
    POSTED = 1
    """A post's id. Replies to it need that, and a crash before it is stored may double the post."""
    MESSAGE = 2
    WORK = 3


class Request:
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


def resolve(requests: Sequence[Request], first: Callable[[], None] = lambda: None) -> None:
    """From any thread. The event loop is woken once for all of them, and calls `first`."""

    def settle(loop: asyncio.AbstractEventLoop) -> None:
        first()
        for request in requests:
            if request.future.get_loop() is loop and not request.future.done():
                if request.error is None:
                    request.future.set_result(request.result)
                else:
                    request.future.set_exception(request.error)

    for loop in {request.future.get_loop() for request in requests}:
        with suppress(RuntimeError):  # That loop has closed, so nobody waits.
            loop.call_soon_threadsafe(settle, loop)


class _Queue(ABC):
    """Requests, and one thread at a time that drains them."""

    def __init__(self, name: str, threads: int) -> None:
        self.closed = False
        self._threads = ThreadPoolExecutor(threads, name)
        self._lock = threading.Lock()
        self._waiting: list[tuple[int, int, Request]] = []
        self._numbers = count()
        self._drainer: int | None = None
        """The number of the `_drain` call that may take requests."""

    def submit(self, request: Request) -> None:
        if self.closed:
            raise RuntimeError("The database has been closed.")
        with self._lock:
            heapq.heappush(self._waiting, (request.urgency, next(self._numbers), request))
            if self._drainer is None:
                self._start_drainer()

    def _start_drainer(self) -> None:
        self._drainer = next(self._numbers)
        self._threads.submit(self._drain, self._drainer)

    @abstractmethod
    def _drain(self, drainer: int) -> None:
        """Takes requests until `_take` has none for this drainer."""

    def _take(self, drainer: int, *, or_stop: bool = True) -> Request | None:
        with self._lock:
            if self._drainer != drainer:
                return None
            while self._waiting and not self.closed:
                request = heapq.heappop(self._waiting)[2]
                if not request.future.cancelled():
                    return request
            if or_stop:
                self._drainer = None
            return None

    def close(self) -> None:
        self.closed = True
        self._threads.shutdown()
        for *_, request in self._waiting:
            with suppress(RuntimeError):
                request.future.get_loop().call_soon_threadsafe(request.future.cancel)


class Writer(_Queue):
    """Writes that wait at the same time share a commit, and so one wait for the disk."""

    def __init__(self, commit: Callable[[Request, Iterator[Request]], None]) -> None:
        """`commit` gets a write and those that may join it, and resolves all that it takes."""
        super().__init__("database-writer", 1)
        self._commit = commit

    def _drain(self, drainer: int) -> None:
        while first := self._take(drainer):
            self._commit(first, self._joining(drainer, first))

    def _joining(self, drainer: int, last: Request) -> Iterator[Request]:
        ends = time.monotonic() + _LONGEST_GROUP
        for _ in range(_LARGEST_GROUP - 1):
            if time.monotonic() > ends or (last.urgency == Urgency.TAP and not self._tap_waits()):
                return
            if not (following := self._take(drainer, or_stop=False)):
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
        self._read_began = 0.0
        self._watching: asyncio.AbstractEventLoop | None = None

    def submit(self, request: Request) -> None:
        super().submit(request)
        if self._watching is not (loop := request.future.get_loop()):
            self._watching = loop
            loop.call_later(_SLOW_READ, self._take_over_if_slow, loop)

    def _start_drainer(self) -> None:
        self._read_began = time.monotonic()
        super()._start_drainer()

    def _take_over_if_slow(self, loop: asyncio.AbstractEventLoop) -> None:
        with self._lock:
            if self.closed or not self._waiting:
                self._watching = None
                return
            if time.monotonic() - self._read_began >= _SLOW_READ:
                self._start_drainer()
        loop.call_later(_SLOW_READ / 2, self._take_over_if_slow, loop)

    def _drain(self, drainer: int) -> None:
        while request := self._take(drainer):
            self._read_began = time.monotonic()
            try:
                request.run()
            except BaseException as error:
                request.error = error
            resolve([request])
