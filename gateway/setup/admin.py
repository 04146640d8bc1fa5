"""The first admin: an account is tied to the terminal's person, in config.yaml."""

import asyncio
import re
from contextlib import ExitStack
from datetime import timedelta
from typing import Any

from core.desk import Desk
from core.errors import BadSetting, Refusal
from core.people.admin_codes import ADMIN_ROLES, grant_admin
from core.people.identity import ADMIN, Person, everyone, local_person, person_by_handle
from core.wording import listing
from gateway.cli.shell import tell
from gateway.platforms import PLATFORMS
from gateway.setup.files import save_person
from gateway.setup.listening import wait_for_admin
from gateway.setup.settings import Settings, say
from gateway.wiring import Gateway, assemble, closing
from storage.locks import LockHeld, holding
from storage.transaction import Transaction


def check_account(account: str) -> None:
    platform, _, user = account.partition(":")
    if platform not in PLATFORMS or not re.fullmatch(r"[A-Za-z0-9]+", user):
        raise BadSetting(
            f"{account!r} is not an account. Write PLATFORM:USER, where PLATFORM is "
            f"{listing(PLATFORMS, 'or')} and USER is a user id."
        )


def without_an_admin() -> list[str]:
    """The platforms that are on, and where no admin has an account."""
    desk = assemble().desk
    try:
        with desk.db.snapshot() as tx:
            admins = [person for person in everyone(desk, tx) if ADMIN in person.roles]
    finally:
        desk.db.close()
    return [name for name in sorted(desk.switched_on) if not any(p.user_on(name) for p in admins)]


def admit_by_account(account: str) -> None:
    async def admit() -> None:
        async with closing(assemble()) as gateway:
            await gateway.desk.write(grant_admin, account)
            await _write_down(gateway, account)

    asyncio.run(admit())


def admit_by_code(settings: Settings, platforms: list[str], life: timedelta) -> bool:
    async def admit() -> bool:
        async with closing(assemble()) as gateway:
            if settings.changed and gateway.is_running:
                say("If you replaced a token, restart the running gateway before you send this.")
            account = await wait_for_admin(gateway, platforms, life, _show_code)
            if account:
                await _write_down(gateway, account)
            return account is not None

    with ExitStack() as stack:
        try:
            stack.enter_context(holding(settings.home / "setup.lock"))
        except LockHeld as error:
            raise Refusal("Another `countersign setup` waits for a code. End it first.") from error
        admitted = asyncio.run(admit())
    if not admitted:
        say("The code did not arrive in time. `countersign setup --admin-code` gives a new one.")
    return admitted


def _show_code(code: str, platforms: list[str]) -> None:
    say("Send this to the bot in a direct message, from your own account:")
    tell(f"\n    {code}\n")
    for name in platforms:
        say(f"On {PLATFORMS[name].CAPABILITIES.title}, {PLATFORMS[name].guide().direct_chat}.")
    say("Waiting for it. Ctrl-C stops waiting, and what is saved stays.")


async def _write_down(gateway: Gateway, account: str) -> None:
    desk = gateway.desk
    handle, changes, name = await desk.read(_entry_for, account)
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
        await desk.db.write(lambda tx: tx.grants.remove(account=account))


def _entry_for(desk: Desk, tx: Transaction, account: str) -> tuple[str, dict[str, Any], str]:
    """The key under `people`, what changes there, and the person's name."""
    platform, _, user = account.partition(":")
    sender, local = person_by_handle(desk, tx, account), local_person(desk, tx)
    people = desk.rules.people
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
    return _new_handle(sender, desk), known_name | entry | _roles(()), sender.name


def _roles(present: tuple[str, ...]) -> dict[str, Any]:
    roles = list(dict.fromkeys([*present, *ADMIN_ROLES]))
    return {"roles": roles} if len(roles) > len(present) else {}


def _new_handle(sender: Person, desk: Desk) -> str:
    first_name = re.match(r"[a-z]{2,}\b", sender.name.lower())
    if first_name and first_name[0] not in desk.rules.people:
        return first_name[0]
    return sender.handle.replace(":", "_").lower()
