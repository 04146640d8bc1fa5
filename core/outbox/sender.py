"""Empties the outbox, with a task for each chat so that a slow one holds up no other.

Posts keep their order within a thread. Between threads people take turns, within the platform's
rate limits, so that one person's flood delays nobody else. A thread that keeps failing is skipped.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

from core.contracts.addresses import Address
from core.contracts.chat import (
    ChatAdapter,
    DeliveryError,
    Moved,
    OutcomeUnknown,
    Rate,
    Undeliverable,
)
from core.contracts.context import AppContext
from core.outbox.delivery import deliver
from core.outbox.failures import MOST_UNKNOWN_OUTCOMES, note_failure
from core.outbox.outcomes import move_chat
from core.outbox.typing_signs import keep_typing
from storage.queries.outbox import pending_in, rooms_with_pending_posts
from storage.tables.chat import OutboxItem
from storage.transaction import Transaction

log = logging.getLogger(__name__)

_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.5, 10.0
# The wall clock can jump, and a pause that a platform asked for is stored by that clock.
_LONGEST_SLEEP = 30.0
# Every change of the outbox wakes every chat that waits, and there may be hundreds of both.
_SHORTEST_SLEEP = 0.1
_turns = count(1)


class Pacer:
    def __init__(self, rates: Sequence[Rate]) -> None:
        self._rates = rates
        self._sent: deque[float] = deque(maxlen=max((rate.posts for rate in rates), default=0))

    def wait(self, now: float, *, spare: bool = False) -> float:
        """Seconds until the next post may go. A `spare` one leaves half of the budget to others."""
        shares = ((max(1, r.posts // 2) if spare else r.posts, r.seconds) for r in self._rates)
        due = (
            self._sent[-posts] + seconds for posts, seconds in shares if len(self._sent) >= posts
        )
        return max(0.0, max(due, default=now) - now)

    def note(self, now: float) -> None:
        self._sent.append(now)

    def is_idle(self, now: float) -> bool:
        return not self._sent or all(self._sent[-1] + r.seconds <= now for r in self._rates)


@dataclass(frozen=True)
class Waiting:
    firsts: list[tuple[str, OutboxItem]]
    """Each item that could go next, and the user whose thread it is in."""
    held_for: float
    """Seconds left of a pause that the platform asked for."""
    is_last: bool = False
    """Nothing else waits in the chat."""


def waiting_in(
    ctx: AppContext, tx: Transaction, room: str, backing_off: Sequence[OutboxItem]
) -> Waiting:
    threads = [item.root for item in backing_off if not item.droppable]
    found = pending_in(tx, room, threads, [item.id for item in backing_off])
    # A limit holds for the whole chat, whichever post ran into it.
    held_for = (found.paused_until - tx.now).total_seconds() if found.paused_until else 0
    return Waiting(found.firsts, held_for, is_last=found.count == 1 and not backing_off)


def _look(
    ctx: AppContext, tx: Transaction, platform: str, busy: Collection[str]
) -> dict[str, Waiting | None]:
    """The chats that have something to send. A busy one looks for itself."""
    rooms = (room for room in rooms_with_pending_posts(tx) if room.startswith(f"{platform}:"))
    return {room: None if room in busy else waiting_in(ctx, tx, room, ()) for room in rooms}


@dataclass
class Lane:
    pacer: Pacer
    busy: bool = False
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    backoffs: list[tuple[float, OutboxItem]] = field(default_factory=list)
    """Items that failed, and when to try them again. Not stored, so a new connection ends them."""
    no_reactions_until: float = 0
    _last_turns: dict[str, int] = field(default_factory=dict)

    def backing_off(self, now: float) -> list[OutboxItem]:
        self.backoffs = [(until, item) for until, item in self.backoffs if until > now]
        return [item for _, item in self.backoffs]

    def take_turn(self, waiting: Waiting, now: float) -> OutboxItem | float | None:
        """The item to send now, else the seconds until there may be one, else None."""
        waits = {i.id: max(waiting.held_for, self._wait(i, now)) for _, i in waiting.firsts}
        ready = [(user, item) for user, item in waiting.firsts if not waits[item.id]]
        if not ready:
            return min(
                [*waits.values(), *(until - now for until, _ in self.backoffs)], default=None
            )
        user, item = min(ready, key=lambda first: self._rank(*first))
        self._last_turns[user] = next(_turns)
        return item

    def _wait(self, item: OutboxItem, now: float) -> float:
        if item.react_to:
            return max(0, self.no_reactions_until - now)
        return self.pacer.wait(now, spare=item.droppable)

    def _rank(self, user: str, item: OutboxItem) -> tuple[bool, int, bool, int]:
        edits_progress = item.droppable and item.sent_version > 0
        return edits_progress, self._last_turns.get(user, 0), not item.react_to, item.id


class Sender:
    """Lives as long as one platform's connection."""

    def __init__(self, ctx: AppContext, platform: str, adapter: ChatAdapter) -> None:
        self._ctx = ctx
        self._platform = platform
        self._adapter = adapter
        self._capabilities = ctx.settings.platforms[platform]
        self._overall = Pacer(
            self._capabilities.overall_rates if ctx.settings.delivery.pace else ()
        )
        self._lanes: dict[str, Lane] = {}
        self._stopping = False
        self._changed = asyncio.Event()

    async def run(self) -> None:
        """Runs until cancelled, or until `finish` has been called and the sends under way end."""
        # The last connection's writes outlive it. This one waits for them, as a read would not.
        await self._ctx.db.write(lambda tx: None)
        with self._ctx.db.watching("outbox") as self._changed:
            async with asyncio.TaskGroup() as chats:
                typing = chats.create_task(self._keep_typing())
                while not self._stopping:
                    self._changed.clear()
                    busy = {room for room, lane in self._lanes.items() if lane.busy}
                    for room, waiting in (
                        await self._ctx.read(_look, self._platform, busy)
                    ).items():
                        await self._wake(room, waiting, chats)
                    self._forget_idle_lanes()
                    await self._changed.wait()
                typing.cancel()

    async def _keep_typing(self) -> None:
        if self._capabilities.has_typing:
            await keep_typing(self._ctx, self._platform, self._adapter)

    def try_again_now(self) -> None:
        """The platform is back, so what failed need not wait any longer."""
        for lane in self._lanes.values():
            lane.backoffs.clear()
            lane.woken.set()

    def finish(self) -> None:
        self._stopping = True
        self._changed.set()
        for lane in self._lanes.values():
            lane.woken.set()

    async def _wake(self, room: str, waiting: Waiting | None, chats: asyncio.TaskGroup) -> None:
        if room not in self._lanes:
            self._lanes[room] = Lane(await self._pacer_for(room))
        lane = self._lanes[room]
        if lane.busy:
            lane.woken.set()
        else:
            lane.busy = True
            lane.woken.clear()
            chats.create_task(self._drain(room, lane, waiting))

    async def _pacer_for(self, room: str) -> Pacer:
        if not self._ctx.settings.delivery.pace:
            return Pacer(())
        heard = await self._ctx.db.read(lambda tx: tx.inbox.first(room=room))
        direct = heard is not None and heard.direct
        return Pacer(self._capabilities.direct_rates if direct else self._capabilities.group_rates)

    def _forget_idle_lanes(self) -> None:
        now = time.monotonic()
        self._lanes = {
            room: lane
            for room, lane in self._lanes.items()
            if lane.busy or not lane.pacer.is_idle(now)
        }

    async def _drain(self, room: str, lane: Lane, waiting: Waiting | None) -> None:
        while not self._stopping:
            if waiting is None:
                lane.woken.clear()
                waiting = await self._ctx.read(waiting_in, room, lane.backing_off(time.monotonic()))
            turn = lane.take_turn(waiting, time.monotonic())
            if isinstance(turn, OutboxItem):
                # What came of it is stored, and that wakes the lane again if anything is left.
                if await self._send(lane, turn) and waiting.is_last:
                    break
            elif turn is not None:
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(turn, _LONGEST_SLEEP)):
                        await asyncio.sleep(_SHORTEST_SLEEP)
                        await lane.woken.wait()
            elif not lane.woken.is_set():
                break
            waiting = None
        lane.busy = False
        if lane.woken.is_set():
            self._changed.set()

    async def _send(self, lane: Lane, item: OutboxItem) -> bool:
        try:
            async with self._ctx.live.sending_to(item.room):
                await deliver(self._ctx, self._adapter, item, lambda: self._pace(lane))
            return True
        except Moved as moved:
            await self._ctx.write(move_chat, Address.parse(item.room), moved.new)
        except DeliveryError as error:
            await self._fail(lane, item, error)
        except Exception as error:
            log.exception("Sending to %s failed.", item.room, extra={"subject": item.mission_id})
            kind = OutcomeUnknown if item.attempts + 1 < MOST_UNKNOWN_OUTCOMES else Undeliverable
            cause = (
                f"Sending failed with {type(error).__name__}; the gateway's log has the details."
            )
            await self._fail(lane, item, kind(cause))
        return False

    async def _fail(self, lane: Lane, item: OutboxItem, error: DeliveryError) -> None:
        still_pending = await self._ctx.write_about(item.room, note_failure, item, error)
        if item.react_to:
            lane.no_reactions_until = time.monotonic() + (error.wait or 0)
        elif still_pending and not error.wait:
            lane.backoffs.append((time.monotonic() + self._backoff_after(item, error), item))

    def _backoff_after(self, item: OutboxItem, error: DeliveryError) -> float:
        unsent = not item.sent_version
        if isinstance(error, OutcomeUnknown) and unsent and not self._capabilities.reads_history:
            # Each further try may be a duplicate, so the few that there are must span an outage.
            return _FIRST_BACKOFF * 5.0 ** min(item.attempts, MOST_UNKNOWN_OUTCOMES - 2)
        return min(_FIRST_BACKOFF * 2.0 ** min(item.attempts, 8), _LONGEST_BACKOFF)

    async def _pace(self, lane: Lane) -> None:
        pacers = (lane.pacer, self._overall)
        while wait := max(pacer.wait(time.monotonic()) for pacer in pacers):
            await asyncio.sleep(wait)
        for pacer in pacers:
            pacer.note(time.monotonic())
