"""From an account to the person behind it. Rights are read afresh every time."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from core.base.errors import Refusal
from core.base.i18n import tr
from core.base.screening import show_invisible
from core.base.wording import excerpt, listing
from core.contracts.addresses import Thread
from core.contracts.settings import Settings
from core.people.directory import directory_of, note_change
from core.people.matching import Directory, is_account, local_key, root_of
from storage.tables.people import Account, AccountLink, PersonRow
from storage.transaction import Transaction

if TYPE_CHECKING:
    from core.contracts.context import AppContext
    from core.contracts.events import Author

MEMBER, APPROVER, ADMIN = "member", "approver", "admin"
_everyone: dict[object, list[Person]] = {}

TERMINAL = "terminal"
"""The door of the command line."""


class Scope(StrEnum):
    """What a token may do with its person's rights."""

    READ = auto()
    ASK = auto()
    APPROVE = auto()
    MANAGE = auto()


@dataclass(frozen=True, kw_only=True)
class Person:
    id: str
    handle: str
    name: str
    roles: frozenset[str]
    accounts: tuple[str, ...]
    timezone: ZoneInfo | None

    def user_on(self, platform: str) -> str | None:
        for account in self.accounts:
            where, _, user = account.partition(":")
            if where == platform:
                return user
        return None


@dataclass(frozen=True, kw_only=True)
class Actor:
    """A person at a door."""

    person: Person
    door: str
    user: str = ""
    thread: Thread | None = None
    direct: bool = True
    """Nobody else sees what they are shown."""
    token: str = ""
    """The name of the token that acts for them, if one does."""
    scopes: frozenset[Scope] = frozenset(Scope)
    token_owner: str = ""
    """The id that the token was made for, which a join of two people leaves as it is."""

    @property
    def caller(self) -> tuple[str, str]:
        """Tells one program from another."""
        return self.token_owner or self.person.id, self.token


def scopes_on(ctx: AppContext, platform: str) -> frozenset[Scope]:
    is_proof = ctx.settings.platforms[platform].takes_decisions
    return frozenset(Scope if is_proof else (Scope.READ, Scope.ASK))


def person_at(ctx: AppContext, tx: Transaction, platform: str, user: str) -> Person:
    if ctx.settings.platforms[platform].is_local:
        return person_by_id(ctx, tx, user)
    return person_by_handle(ctx, tx, f"{platform}:{user}")


def person_by_id(ctx: AppContext, tx: Transaction, person_id: str) -> Person:
    """As they are now: the id of someone who was joined to another leads to that person."""
    directory = directory_of(ctx.settings, tx)
    return _people(ctx.settings, tx, directory, {root_of(directory.rows, person_id): ""})[0]


def local_person(settings: Settings, tx: Transaction) -> Person:
    directory, key = directory_of(settings, tx), local_key(settings.people)
    return _people(settings, tx, directory, {directory.id_of(key): key})[0]


def person_by_handle(ctx: AppContext, tx: Transaction, handle: str) -> Person:
    """By a key or an account."""
    directory = directory_of(ctx.settings, tx)
    return _people(ctx.settings, tx, directory, {directory.id_of(handle): handle})[0]


def person_named(ctx: AppContext, tx: Transaction, typed: str) -> Person | None:
    """By a key, an account, an id or a name, also if they have no access any more."""
    directory = directory_of(ctx.settings, tx)
    rows = {row.id: row for row in tx.people.all()} | directory.rows
    named = [directory.id_of(typed), typed]
    found = [id for id in named if id in rows][:1] or [
        row.id for row in rows.values() if typed.lower() in (row.name.lower(), row.handle.lower())
    ]
    people = _people(ctx.settings, tx, directory, {root_of(rows, id): "" for id in found})
    if len(people) > 1:
        raise Refusal(
            tr(
                "Several are called {name}. Use {names}.",
                name=typed,
                names=listing((p.handle for p in people), "or"),
            )
        )
    return people[0] if people else None


def earlier_ids(ctx: AppContext, tx: Transaction) -> defaultdict[str, list[str]]:
    """For each person, the other ids under which receipts may name them."""
    rows, found = directory_of(ctx.settings, tx).rows, defaultdict(list)
    for row in rows.values():
        if row.joined_to:
            found[root_of(rows, row.id)].append(row.id)
    return found


def everyone(ctx: AppContext, tx: Transaction) -> list[Person]:
    """All who have a role. Each card asks, so the list is kept until one of them changes."""
    settings, directory = ctx.settings, directory_of(ctx.settings, tx)
    grants = tuple((grant.account, grant.role) for grant in tx.grants.all())
    key = (directory, settings.bots.allow, grants)
    if (people := _everyone.get(key)) is None:
        granted = (account for account, _ in grants)
        handles = [
            *settings.people,
            *sorted(settings.allowed),
            *granted,
            local_key(settings.people),
        ]
        wanted = {directory.id_of(handle): handle for handle in handles}
        # Whoever is in the directory is taken whole, and not as one of their accounts.
        wanted = {id: "" if id in directory.rows else handle for id, handle in wanted.items()}
        people = [person for person in _people(settings, tx, directory, wanted) if person.roles]
        _everyone.clear()
        _everyone[key] = people
    return [*people]


def _people(
    settings: Settings, tx: Transaction, directory: Directory, wanted: dict[str, str]
) -> list[Person]:
    """`wanted` has each id with the handle that led to it. The queries are few, however many."""
    stored = {row.id: row for row in tx.people.all("", id=tuple(wanted))}
    rows = {id: directory.rows.get(id) or stored.get(id) for id in wanted}
    handles = {id: row.handle if (row := rows[id]) else wanted[id] for id in wanted}
    accounts = {
        id: directory.accounts.get(id, [handle] * is_account(handle))
        for id, handle in handles.items()
    }
    granted = defaultdict(set)
    for grant in tx.grants.all(account=tuple(one for own in accounts.values() for one in own)):
        granted[grant.account].add(grant.role)
    unlisted = (one for id, row in rows.items() if not (row and row.listed) for one in accounts[id])
    names = {account.id: account.name for account in tx.accounts.all("", id=tuple(unlisted))}

    def rights(account: str) -> set[str]:
        allowed = {MEMBER, APPROVER} if account in settings.allowed else set()
        return {MEMBER} if account in settings.bots.allow else allowed | granted[account]

    def person(id: str, asked: str) -> Person:
        row, handle, own = rows[id], handles[id], accounts[id]
        if not handle:
            raise LookupError(f"people has no row {id}")
        name = row.name if row else handle.rpartition(":")[2]
        zone = (stored[id].timezone if id in stored else None) or (row.timezone if row else None)
        if row and row.listed and (entry := settings.people.get(handle)):
            own, zone = entry.accounts, entry.timezone or zone
            roles = set(entry.roles).union(*(granted[account] for account in own))
        elif row and row.listed:
            roles = {MEMBER, APPROVER, ADMIN}
        else:
            # With no entry, each account has only its own rights, though they are one person's.
            through = [asked] if asked in own else [*filter(rights, own)] or own
            roles = set().union(*map(rights, through))
            own = [*through, *(one for one in own if one not in through and rights(one))]
            handle = own[0] if own else handle
            name = names.get(handle) or name
        return Person(
            id=id,
            handle=handle,
            name=name,
            roles=frozenset(roles),
            accounts=tuple(own),
            timezone=ZoneInfo(zone) if zone else None,
        )

    return [person(id, asked) for id, asked in wanted.items()]


def remember_person(tx: Transaction, person: Person) -> Person:
    """Make sure that rows can point to this person."""
    row = tx.people.get(person.id)
    if row is None:
        tx.people.add(PersonRow(id=person.id, handle=person.handle, name=person.name))
        for account in dict.fromkeys(person.accounts):
            tx.account_links.add(AccountLink(account=account, person=person.id))
    elif row.name != person.name:
        tx.people.update(person.id, name=person.name)
    return person


def set_timezone(tx: Transaction, person: Person, zone: ZoneInfo) -> None:
    tx.people.update(person.id, timezone=zone.key)
    note_change(tx)


def record_author(
    ctx: AppContext, tx: Transaction, platform: str, author: Author, direct_chat: str | None = None
) -> Person:
    """Note what the platform says about an author, and return the person."""
    renamed = False
    if not ctx.settings.platforms[platform].is_local:
        account_id = f"{platform}:{author.id}"
        known = tx.accounts.get(account_id) or tx.accounts.add(Account(id=account_id, name=""))
        name = excerpt(show_invisible(author.name), 40) or known.name
        direct_chat, renamed = direct_chat or known.direct_chat, name != known.name
        if renamed or direct_chat != known.direct_chat:
            tx.accounts.update(account_id, name=name, direct_chat=direct_chat)
        if author.name and author.is_guest != known.is_guest:
            tx.accounts.update(account_id, is_guest=author.is_guest)
    person = remember_person(tx, person_at(ctx, tx, platform, author.id))
    if renamed and person.roles and is_account(person.handle):
        note_change(tx)
    return person


def present_row(tx: Transaction, person_id: str) -> PersonRow:
    """Votes and edits keep the id that they were signed under, also after a join."""
    row = tx.people.need(person_id)
    return present_row(tx, row.joined_to) if row.joined_to else row


def name_of(tx: Transaction, person_id: str) -> str:
    return present_row(tx, person_id).name
