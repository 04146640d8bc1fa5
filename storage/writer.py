"""The one thread that writes. What a person is waiting for goes ahead of background work."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from enum import IntEnum
from itertools import count
from queue import PriorityQueue
from typing import Any, TypeVar

Result = TypeVar("Result")


class Urgency(IntEnum):
    TAP = 0
    MESSAGE = 1
    WORK = 2


class Writer:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "database-writer")
        self._waiting: PriorityQueue[tuple[int, int, Callable[[], Any], Future[Any]]]
        self._waiting = PriorityQueue()
        self._arrivals = count()

    def submit(self, urgency: Urgency, work: Callable[[], Result]) -> Future[Result]:
        future: Future[Result] = Future()
        self._waiting.put((urgency, next(self._arrivals), work, future))
        self._thread.submit(self._run_most_urgent)
        return future

    def _run_most_urgent(self) -> None:
        *_, work, future = self._waiting.get_nowait()
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
