"""The queue behind getUpdates."""

import asyncio
import time
from contextlib import suppress
from itertools import count, islice

from tests.fakes.telegram.markup import Refused


class Cut(Exception):
    """End the request by dropping its connection."""


class Updates:
    def __init__(self):
        self.unconfirmed = {}
        self.served = {}
        """How often each update has been handed out."""
        self.hanging = False
        self._ids = count(7001)
        self._allowed = []
        self._poll = None
        self._previous = (None, 0.0)
        self._expected_back_by = 0.0

    @property
    def waiting(self):
        """A long poll is open."""
        return self._poll is not None

    @property
    def listening(self):
        return not self.hanging and (self.waiting or time.monotonic() < self._expected_back_by)

    def add(self, kind, payload):
        update_id = next(self._ids)
        if not self._allowed or kind in self._allowed:
            self.unconfirmed[update_id] = {"update_id": update_id, kind: payload}
            self.wake()
        return update_id

    def wake(self, error=None):
        """End the open poll's wait, with `error` if one is given."""
        if self._poll and not self._poll.done():
            self._poll.set_result(error)

    def cut(self):
        self._expected_back_by = 0.0
        self.wake(Cut())

    async def get(self, offset, limit, timeout, allowed):
        if self.hanging:
            await asyncio.Future()
        self._allowed = self._allowed if allowed is None else allowed
        now = time.monotonic()
        if offset == self._previous[0] and now < self._previous[1] + 0.5:
            limit = 1
        self._previous = (offset, now)
        for update_id in [known for known in self.unconfirmed if known < offset]:
            del self.unconfirmed[update_id]
        conflict = "Conflict: terminated by other getUpdates request"
        self.wake(Refused(conflict, 409, foreseeable=False))
        if timeout and not self.unconfirmed:
            await self._wait(timeout)
        batch = list(islice(self.unconfirmed.values(), limit))
        for update in batch:
            self.served[update["update_id"]] = self.served.get(update["update_id"], 0) + 1
        self._expected_back_by = time.monotonic() + 1
        return batch

    async def _wait(self, timeout):
        poll = self._poll = asyncio.get_running_loop().create_future()
        self._expected_back_by = 0.0
        try:
            with suppress(TimeoutError):
                if error := await asyncio.wait_for(poll, timeout):
                    raise error
        finally:
            if self._poll is poll:
                self._poll = None
        if self.hanging:
            await asyncio.Future()
