"""From an account to the person behind it. Rights are read afresh every time."""

import hmac
import secrets
from dataclasses import dataclass
from enum import StrEnum, auto
from zoneinfo import ZoneInfo

from core.base.screening import show_invisible
from core.base.wording import excerpt
from core.contracts.addresses import Thread
from core.contracts.context import AppContext
from core.contracts.events import Author
from core.contracts.settings import Settings
from storage.database import Database
from storage.tables.people import Account, Grant, PersonRow
from storage.tables.record import Fact
from storage.transaction import Transaction

MEMBER, APPROVER, ADMIN = "member", "approver", "admin"
OPERATOR = "operator"
_SALT = "person_salt"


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
        users = (account.partition(":") for account in self.accounts)
        return next((user for where, _, user in users if where == platform), None)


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


def prepare_identities(db: Database) -> None:
    """Ids are keyed hashes: a read can work one out, and a receipt's reader cannot."""
    with db.snapshot() as tx:
        if tx.facts.get(_SALT):
            return
    with db.transaction() as tx:
        if not tx.facts.get(_SALT):
            tx.facts.add(Fact(id=_SALT, value=secrets.token_hex(16)))


def person_at(ctx: AppContext, tx: Transaction, platform: str, user: str) -> Person:
    if ctx.settings.platforms[platform].is_local:
        return person_by_id(ctx, tx, user)
    return person_by_handle(ctx, tx, f"{platform}:{user}")


def person_by_id(ctx: AppContext, tx: Transaction, person_id: str) -> Person:
    """As they are now: an account that has since been listed leads to its person."""
    return person_by_handle(ctx, tx, tx.people.need(person_id).handle)


def local_person(settings: Settings, tx: Transaction) -> Person:
    return _people(settings, tx, [_local_handle(settings)])[0]


def _local_handle(settings: Settings) -> str:
    return next((key for key, entry in settings.people.items() if entry.local), OPERATOR)


def person_by_handle(ctx: AppContext, tx: Transaction, handle: str) -> Person:
    return _people(ctx.settings, tx, [handle])[0]


def everyone(ctx: AppContext, tx: Transaction) -> list[Person]:
    """All who have a role."""
    granted = [grant.account for grant in tx.grants.all()]
    handles = [
        *ctx.settings.people,
        *sorted(ctx.settings.allowed),
        *granted,
        _local_handle(ctx.settings),
    ]
    return [person for person in _people(ctx.settings, tx, handles) if person.roles]


def _people(settings: Settings, tx: Transaction, handles: list[str]) -> list[Person]:
    """Each once, with the same few queries however many they are."""
    listed, salt = settings.people, tx.facts.need(_SALT).value.encode()
    owners = {account: key for key, entry in listed.items() for account in entry.accounts}
    ids = {
        handle: hmac.digest(salt, handle.encode(), "sha256").hex()[:16]
        for handle in (owners.get(handle, handle) for handle in handles)
    }
    unlisted = tuple(handle for handle in ids if ":" in handle)
    accounts = (*unlisted, *(account for account, key in owners.items() if key in ids))
    rows = {row.id: row for row in tx.people.all(id=tuple(ids.values()))}
    names = {account.id: account.name for account in tx.accounts.all(id=unlisted)}
    grants = tx.grants.all(account=accounts)
    return [
        _person(settings, person_id, handle, rows.get(person_id), names.get(handle), grants)
        for handle, person_id in ids.items()
    ]


def _person(
    settings: Settings,
    person_id: str,
    handle: str,
    row: PersonRow | None,
    account_name: str | None,
    grants: list[Grant],
) -> Person:
    zone = row.timezone if row else None
    if entry := settings.people.get(handle):
        name = entry.name or handle[:1].upper() + handle[1:]
        roles, accounts, zone = set(entry.roles), entry.accounts, entry.timezone or zone
    elif ":" in handle:
        name = account_name or handle.partition(":")[2]
        roles, accounts = {MEMBER, APPROVER} if handle in settings.allowed else set(), [handle]
    else:
        name, accounts = row.name if row else handle.capitalize(), []
        roles = {MEMBER, APPROVER, ADMIN} if handle == _local_handle(settings) else set()
    roles |= {grant.role for grant in grants if grant.account in accounts}
    return Person(
        id=person_id,
        handle=handle,
        name=name,
        roles=frozenset({MEMBER} if handle in settings.bots.allow else roles),
        accounts=tuple(accounts),
        timezone=ZoneInfo(zone) if zone else None,
    )


def remember_person(tx: Transaction, person: Person) -> Person:
    """Make sure that rows can point to this person."""
    row = tx.people.get(person.id)
    if row is None:
        tx.people.add(PersonRow(id=person.id, handle=person.handle, name=person.name))
    elif row.name != person.name:
        tx.people.update(person.id, name=person.name)
    return person


def record_author(
    ctx: AppContext, tx: Transaction, platform: str, author: Author, direct_chat: str | None = None
) -> Person:
    """Note what the platform says about an author, and return the person."""
    if not ctx.settings.platforms[platform].is_local:
        account_id = f"{platform}:{author.id}"
        known = tx.accounts.get(account_id) or tx.accounts.add(Account(id=account_id, name=""))
        name = excerpt(show_invisible(author.name), 40) or known.name
        direct_chat = direct_chat or known.direct_chat
        if (name, direct_chat) != (known.name, known.direct_chat):
            tx.accounts.update(account_id, name=name, direct_chat=direct_chat)
        if author.name and author.is_guest != known.is_guest:
            tx.accounts.update(account_id, is_guest=author.is_guest)
    return remember_person(tx, person_at(ctx, tx, platform, author.id))


def name_of(tx: Transaction, person_id: str) -> str:
    return tx.people.need(person_id).name
