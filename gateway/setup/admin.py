"""The first admin: an account is tied to the terminal's person, in config.yaml."""

import asyncio
import contextlib
import re
import time
from collections.abc import Callable, Collection
from datetime import timedelta
from typing import Any

from adapters.webhook_adapter import WebhookAdapter
from core.base.background import in_background
from core.base.errors import BadSetting, Refusal
from core.base.wording import listing
from core.commands.pairing import ADMIN_ROLES, grant_admin, offer_code, sender_of, withdraw_code
from core.contracts.context import AppContext
from core.outbox.health import noted_platforms
from core.outbox.queue import direct_platforms
from core.people.identity import Person, everyone, local_person, person_by_handle
from core.people.permissions import is_admin
from gateway.connections import Connection
from gateway.console import tell
from gateway.platforms import PLATFORMS
from gateway.setup.files import save_person
from gateway.setup.state import SetupState, say
from gateway.wiring import Gateway, assemble, closing
from storage.files import LockHeld, holding
from storage.transaction import Transaction

_POLL_SECONDS = 0.2
_REPLY_SECONDS = 5


def check_account(account: str) -> None:
    platform, _, user = account.partition(":")
    if platform not in PLATFORMS or not PLATFORMS[platform].CAPABILITIES.user_ids.matches(user):
        raise BadSetting(
            f"{account!r} is not an account. Write PLATFORM:USER, where PLATFORM is "
            f"{listing(PLATFORMS, 'or')} and USER is a user id."
        )


def platforms_without_admin() -> list[str]:
    ctx = assemble().ctx
    with contextlib.closing(ctx.db), ctx.db.snapshot() as tx:
        admins = list(filter(is_admin, everyone(ctx, tx)))
    platforms = sorted(direct_platforms(ctx))
    return [name for name in platforms if not any(admin.user_on(name) for admin in admins)]


async def admit_by_account(account: str) -> None:
    async with closing(assemble()) as gateway:
        await gateway.ctx.write(grant_admin, account)
        await _save_admin(gateway, account)


def admit_by_code(state: SetupState, platforms: list[str], life: timedelta) -> bool:
    async def admit() -> bool:
        async with closing(assemble()) as gateway:
            if state.changed and gateway.is_running:
                say("If you replaced a token, restart the running gateway before you send this.")
            if account := await wait_for_admin(gateway, platforms, life, _show_code):
                await _save_admin(gateway, account)
                return True
        say("The code did not arrive in time. `countersign setup --admin-code` gives a new one.")
        return False

    try:
        with holding(state.home / "setup.lock"):
            return asyncio.run(admit())
    except LockHeld as error:
        raise Refusal("Another `countersign setup` waits for a code. End it first.") from error


def _show_code(code: str, platforms: list[str]) -> None:
    say("Send this to the bot in a direct message, from your own account:")
    tell(f"\n    {code}\n")
    for name in platforms:
        say(f"On {PLATFORMS[name].CAPABILITIES.title}, {PLATFORMS[name].guide().direct_chat}.")
    say("Waiting for it. Ctrl-C stops waiting, and what is saved stays.")


async def _save_admin(gateway: Gateway, account: str) -> None:
    ctx = gateway.ctx
    handle, changes, name = await ctx.read(_entry_for, account)
    save_person(gateway.home, handle, changes)
    say(f"{name} ({account}) is an admin now, as people.{handle} in config.yaml.")
    if gateway.is_running:
        say(
            "So that this holds at once, the running gateway has stored these rights too. "
            f"After its next start, run `countersign access withdraw {account}`: "
            "you stay an admin for as long as config.yaml says so."
        )
    else:
        # Otherwise taking them out of config.yaml would not take their rights away.
        await ctx.db.write(lambda tx: tx.grants.remove(account=account))


def _entry_for(ctx: AppContext, tx: Transaction, account: str) -> tuple[str, dict[str, Any], str]:
    """The key under `people`, what changes there, and the person's name."""
    platform, _, user = account.partition(":")
    sender, local = person_by_handle(ctx, tx, account), local_person(ctx.settings, tx)
    people = ctx.settings.people
    if sender.handle in people:
        return sender.handle, _roles(people[sender.handle].roles), sender.name
    entry: dict[str, Any] = {platform: int(user) if re.fullmatch(r"[1-9]\d*", user) else user}
    known_name = {"name": sender.name} if sender.name != user else {}
    if local.handle not in people:
        # Under its present key, the terminal's person keeps their missions and tokens.
        entry = known_name | entry | _roles(()) | {"local": True}
        return local.handle, entry, entry.get("name", local.name)
    if not local.user_on(platform):
        return local.handle, entry | _roles(people[local.handle].roles), local.name
    return _new_handle(sender, ctx), known_name | entry | _roles(()), sender.name


def _roles(present: tuple[str, ...]) -> dict[str, Any]:
    roles = list(dict.fromkeys([*present, *ADMIN_ROLES]))
    return {"roles": roles} if len(roles) > len(present) else {}


def _new_handle(sender: Person, ctx: AppContext) -> str:
    first_name = re.match(r"[a-z]{2,}\b", sender.name.lower())
    if first_name and first_name[0] not in ctx.settings.people:
        return first_name[0]
    return sender.handle.replace(":", "_").lower()


class _TemporaryConnections:
    """Connects to each platform for as long as no running gateway is connected to it."""

    def __init__(self, gateway: Gateway, platforms: Collection[str]) -> None:
        self._gateway = gateway
        self._platforms = set(platforms)
        self._held: dict[str, tuple[Connection, asyncio.Task[None]]] = {}
        self._told: set[str] = set()
        self._left_to_gateway: set[str] = set()

    async def adjust(self) -> None:
        ctx = self._gateway.ctx
        running = await asyncio.to_thread(lambda: self._gateway.is_running)
        wanted = self._platforms - (await ctx.read(noted_platforms) if running else set())
        await self.release(self._held.keys() - wanted)
        for name in wanted - self._held.keys() - self._left_to_gateway:
            connection = Connection(ctx, name, self._gateway.env)
            adapter = await connection.build()
            if isinstance(adapter, WebhookAdapter):
                say(
                    f"{ctx.settings.platforms[name].title} delivers to the gateway's web server. "
                    "Before you send the code there, start `countersign run` in another terminal, "
                    "or restart it if it is running."
                )
                # It could hear nothing here, and would send the gateway's posts a second time.
                self._left_to_gateway.add(name)
                continue
            self._held[name] = (connection, asyncio.create_task(connection.run(adapter)))
        for name, reason in self._outages().items():
            if reason not in self._told:
                self._told.add(reason)
                say(f"{ctx.settings.platforms[name].title} is down. {reason}")

    def _outages(self) -> dict[str, str]:
        down = [name for name, (connection, _) in self._held.items() if connection.down_since]
        return {name: self._gateway.ctx.live.outages[name] for name in down}

    @property
    def listening(self) -> list[str]:
        """Empty while a first attempt to connect is under way."""
        up = self._platforms - self._outages().keys()
        connecting = up & self._held.keys() & self._gateway.ctx.live.outages.keys()
        return [] if connecting else sorted(up)

    async def release(self, names: Collection[str]) -> None:
        for name in names:
            if held := self._held.pop(name, None):
                connection, task = held
                await connection.finish_sending()
                task.cancel()
                await asyncio.wait([task])

    async def wait_for_replies(self) -> None:
        db, deadline = self._gateway.ctx.db, time.monotonic() + _REPLY_SECONDS
        ours = tuple(f"{name}:" for name in self._held)
        while time.monotonic() < deadline:
            waiting = await db.read(lambda tx: tx.outbox.all("-id", 50, status="PENDING"))
            if not any(item.room.startswith(ours) for item in waiting):
                return
            await asyncio.sleep(_POLL_SECONDS)


async def wait_for_admin(
    gateway: Gateway,
    platforms: Collection[str],
    life: timedelta,
    show: Callable[[str, list[str]], None],
) -> str | None:
    """Returns the account that sent the code. `show` gets the code and the connected platforms."""
    ctx, connections = gateway.ctx, _TemporaryConnections(gateway, platforms)
    code, shown = await ctx.write(offer_code, life), False
    deadline = time.monotonic() + life.total_seconds()
    async with in_background(ctx.db.notice_other_processes()):
        try:
            while time.monotonic() < deadline and not await ctx.read(sender_of, code):
                await connections.adjust()
                # On a first connection, what was sent before it is not read.
                if not shown and (listening := connections.listening):
                    show(code, listening)
                    shown = True
                await asyncio.sleep(_POLL_SECONDS)
            await connections.wait_for_replies()
        finally:
            await ctx.write(withdraw_code, code)
            await connections.release(platforms)
    return await ctx.read(sender_of, code)
