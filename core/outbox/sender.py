"""Empties the outbox, with a task for each chat so that a slow one holds up no other."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass

from core.chat.addresses import Address
from core.chat.contract import ChatAdapter, DeliveryError, Moved, OutcomeUnknown
from core.desk import Desk
from core.outbox import outcomes
from core.outbox.delivery import Parcel, deliver, parcel_of
from core.outbox.pacing import Pacer
from storage.queries.outbox import rooms_with_pending_posts
from storage.rows import AtLeast
from storage.statuses import OutboxStatus
from storage.transaction import Transaction

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Next:
    parcel: Parcel
    wait: float
    direct: bool


def _next(desk: Desk, tx: Transaction, room: str) -> _Next | None:
    pending = {"status": OutboxStatus.PENDING, "room": room}
    # An edit of a progress message gives way to everything else. A reaction does not queue.
    item = tx.outbox.first("id", card=None, **pending) or tx.outbox.first("id", **pending)
    if item and item.droppable and item.sent_version:
        urgent = tx.outbox.first("id", droppable=False, **pending)
        fresh = tx.outbox.first("id", sent_version=0, **pending)
        item = min(filter(None, (urgent, fresh)), key=lambda row: row.id, default=item)
    if item is None:
        return None
    # A limit holds for the whole chat, whichever post ran into it.
    held = tx.outbox.first("-not_before", room=room, not_before=AtLeast(tx.now))
    wait = (held.not_before - tx.now).total_seconds() if held and held.not_before else 0
    latest = tx.inbox.first(room=room) if desk.rules.delivery.pace else None
    return _Next(parcel_of(tx, item), wait, bool(latest and latest.direct))


class Sender:
    """Lives as long as one platform's connection."""

    def __init__(self, desk: Desk, platform: str, adapter: ChatAdapter) -> None:
        self._desk = desk
        self._platform = platform
        self._adapter = adapter
        self._capabilities = desk.platforms[platform]
        self._overall = Pacer(self._capabilities.overall_rates)
        self._pacers: dict[str, Pacer] = {}
        self._busy: set[str] = set()
        self._stopping = asyncio.Event()
        self._changed = asyncio.Event()

    async def run(self) -> None:
        """Runs until cancelled, or until `finish` has been called and the sends under way end."""
        with self._desk.db.watching("outbox") as changed:
            self._changed = changed
            async with asyncio.TaskGroup() as chats:
                while not self._stopping.is_set():
                    changed.clear()
                    for room in await self._desk.db.read(rooms_with_pending_posts):
                        if room.startswith(f"{self._platform}:") and room not in self._busy:
                            self._busy.add(room)
                            chats.create_task(self._empty(room))
                    await changed.wait()

    def finish(self) -> None:
        self._stopping.set()
        self._changed.set()

    async def _empty(self, room: str) -> None:
        while not self._stopping.is_set() and (due := await self._desk.read(_next, room)):
            if due.wait:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._stopping.wait(), min(due.wait, 30))
            else:
                await self._send(room, due)
        self._busy.remove(room)
        now = time.monotonic()
        self._pacers = {
            name: pacer
            for name, pacer in self._pacers.items()
            if name in self._busy or not pacer.is_idle(now)
        }
        # A row may have arrived between the last look and now.
        self._changed.set()

    async def _send(self, room: str, due: _Next) -> None:
        item = due.parcel.item
        try:
            await deliver(self._desk, self._adapter, due.parcel, lambda: self._pace(room, due))
        except Moved as moved:
            await self._desk.write(outcomes.move_chat, Address.parse(room), moved.new)
        except DeliveryError as error:
            await self._desk.write(outcomes.note_failure, item, error)
        except Exception as error:
            log.exception("Sending to %s failed.", room)
            unknown = OutcomeUnknown(f"Sending failed with {type(error).__name__}; see the log.")
            await self._desk.write(outcomes.note_failure, item, unknown)

    async def _pace(self, room: str, due: _Next) -> None:
        if not self._desk.rules.delivery.pace:
            return
        rates = self._capabilities.direct_rates if due.direct else self._capabilities.group_rates
        pacers = (self._pacers.setdefault(room, Pacer(rates)), self._overall)
        while wait := max(pacer.wait(time.monotonic()) for pacer in pacers):
            await asyncio.sleep(wait)
        for pacer in pacers:
            pacer.note(time.monotonic())
