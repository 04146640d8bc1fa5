"""Waits for an admin code, on a running gateway's connections or else on its own.

Its own are the gateway's kind, so whatever else arrives is stored as usual and is worked on at
the next start.
"""

import asyncio
import time
from collections.abc import Callable, Collection
from datetime import timedelta

from core.health import noted_platforms
from core.people.admin_codes import offer_code, sender_of, withdraw_code
from gateway.setup.settings import say
from gateway.supervision import CONNECTING, Connection
from gateway.wiring import Gateway

_LOOK_SECONDS = 0.2
_REPLY_SECONDS = 5


class _StandIn:
    """Holds each platform for as long as no gateway does."""

    def __init__(self, gateway: Gateway, platforms: Collection[str]) -> None:
        self._gateway = gateway
        self._platforms = set(platforms)
        self._held: dict[str, tuple[Connection, asyncio.Task[None]]] = {}
        self._told: set[str] = set()

    async def adjust(self) -> None:
        desk = self._gateway.desk
        running = await asyncio.to_thread(lambda: self._gateway.is_running)
        wanted = self._platforms - (await desk.read(noted_platforms) if running else set())
        await self.release(self._held.keys() - wanted)
        for name in wanted - self._held.keys():
            connection = Connection(desk, name, self._gateway.env)
            adapter = await connection.build()
            self._held[name] = (connection, asyncio.create_task(connection.run(adapter)))
        for name, reason in self._outages().items():
            if reason not in self._told:
                self._told.add(reason)
                say(f"{desk.platforms[name].title} is down. {reason}")

    def _outages(self) -> dict[str, str]:
        outages = self._gateway.desk.outages
        return {
            name: why for name, why in outages.items() if name in self._held and why != CONNECTING
        }

    @property
    def hearing(self) -> list[str]:
        """Empty while a first attempt to connect is under way."""
        up = self._platforms - self._outages().keys()
        connecting = up & self._held.keys() & self._gateway.desk.outages.keys()
        return [] if connecting else sorted(up)

    async def release(self, names: Collection[str]) -> None:
        for name in names:
            if held := self._held.pop(name, None):
                connection, task = held
                await connection.finish_sending()
                task.cancel()
                await asyncio.wait([task])

    async def let_replies_out(self) -> None:
        db, deadline = self._gateway.desk.db, time.monotonic() + _REPLY_SECONDS
        ours = tuple(f"{name}:" for name in self._held)
        while time.monotonic() < deadline:
            waiting = await db.read(lambda tx: tx.outbox.all("-id", 50, status="PENDING"))
            if not any(item.room.startswith(ours) for item in waiting):
                return
            await asyncio.sleep(_LOOK_SECONDS)


async def wait_for_admin(
    gateway: Gateway,
    platforms: Collection[str],
    life: timedelta,
    show: Callable[[str, list[str]], None],
) -> str | None:
    """The account that sent the code, which `show` is given with the platforms that hear it."""
    desk, stand_in = gateway.desk, _StandIn(gateway, platforms)
    code, shown = await desk.write(offer_code, life), False
    deadline = time.monotonic() + life.total_seconds()
    noticing = asyncio.create_task(desk.db.notice_other_processes())
    try:
        while time.monotonic() < deadline and not await desk.read(sender_of, code):
            await stand_in.adjust()
            # On a first connection, what was sent before it is not read.
            if not shown and (hearing := stand_in.hearing):
                show(code, hearing)
                shown = True
            await asyncio.sleep(_LOOK_SECONDS)
        await stand_in.let_replies_out()
    finally:
        await desk.write(withdraw_code, code)
        await stand_in.release(platforms)
        noticing.cancel()
        await asyncio.wait([noticing])
    return await desk.read(sender_of, code)
