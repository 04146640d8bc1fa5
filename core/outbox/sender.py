"""Empties the outbox, with a task for each chat so that a slow one holds up no other."""

import asyncio
import logging
import time
from contextlib import suppress

from core.contracts.addresses import Address
from core.contracts.chat import (
    ChatAdapter,
    DeliveryError,
    Moved,
    OutcomeUnknown,
    Undeliverable,
)
from core.contracts.context import AppContext
from core.outbox.delivery import deliver
from core.outbox.lanes import Lane, Pacer, waiting_in
from core.outbox.outcomes import MOST_UNKNOWN_OUTCOMES, note_failure
from core.outbox.rerouting import move_chat
from storage.queries.outbox import rooms_with_pending_posts
from storage.tables.chat import OutboxItem

log = logging.getLogger(__name__)

_FIRST_REST, _LONGEST_REST = 0.5, 10.0
# The wall clock can jump, and a pause that a platform asked for is stored by that clock.
_LONGEST_SLEEP = 30.0
# Every change of the outbox stirs every chat that waits, and there may be hundreds of both.
_SHORTEST_SLEEP = 0.1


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
        with self._ctx.db.watching("outbox") as self._changed:
            async with asyncio.TaskGroup() as chats:
                while not self._stopping:
                    self._changed.clear()
                    for room in await self._ctx.db.read(rooms_with_pending_posts):
                        if room.startswith(f"{self._platform}:"):
                            await self._stir(room, chats)
                    self._forget_idle_lanes()
                    await self._changed.wait()

    def try_again_now(self) -> None:
        """The platform is back, so what failed need not wait any longer."""
        for lane in self._lanes.values():
            lane.rests.clear()
            lane.stirred.set()

    def finish(self) -> None:
        self._stopping = True
        self._changed.set()
        for lane in self._lanes.values():
            lane.stirred.set()

    async def _stir(self, room: str, chats: asyncio.TaskGroup) -> None:
        if room not in self._lanes:
            self._lanes[room] = Lane(await self._pacer_for(room))
        lane = self._lanes[room]
        lane.stirred.set()
        if not lane.busy:
            lane.busy = True
            chats.create_task(self._empty(room, lane))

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

    async def _empty(self, room: str, lane: Lane) -> None:
        while not self._stopping:
            lane.stirred.clear()
            waiting = await self._ctx.read(waiting_in, room, lane.resting(time.monotonic()))
            turn = lane.take_turn(waiting, time.monotonic())
            if isinstance(turn, OutboxItem):
                await self._send(lane, turn)
            elif turn is not None:
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(turn, _LONGEST_SLEEP)):
                        await asyncio.sleep(_SHORTEST_SLEEP)
                        await lane.stirred.wait()
            elif not lane.stirred.is_set():
                break
        lane.busy = False

    async def _send(self, lane: Lane, item: OutboxItem) -> None:
        try:
            await deliver(self._ctx, self._adapter, item.id, lambda: self._pace(lane))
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

    async def _fail(self, lane: Lane, item: OutboxItem, error: DeliveryError) -> None:
        still_pending = await self._ctx.write(note_failure, item, error)
        if item.react_to:
            lane.no_reactions_until = time.monotonic() + (error.wait or 0)
        elif still_pending and not error.wait:
            lane.rests.append((time.monotonic() + self._rest_after(item, error), item))

    def _rest_after(self, item: OutboxItem, error: DeliveryError) -> float:
        unsent = not item.sent_version
        if isinstance(error, OutcomeUnknown) and unsent and not self._capabilities.reads_history:
            # Each further try may be a duplicate, so the few that there are must span an outage.
            return _FIRST_REST * 5.0 ** min(item.attempts, MOST_UNKNOWN_OUTCOMES - 2)
        return min(_FIRST_REST * 2.0 ** min(item.attempts, 8), _LONGEST_REST)

    async def _pace(self, lane: Lane) -> None:
        pacers = (lane.pacer, self._overall)
        while wait := max(pacer.wait(time.monotonic()) for pacer in pacers):
            await asyncio.sleep(wait)
        for pacer in pacers:
            pacer.note(time.monotonic())
