"""Works out which stored person each entry of the settings is. It reads and writes nothing.

A person is their accounts. A key counts only where accounts say nothing, and where it is unclear
whether two are one, they stay apart, so that nobody inherits another's work.
"""

import hmac
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from core.contracts.settings import PersonSettings
from storage.tables.people import PersonRow

OPERATOR = "operator"
_UNLISTED = ":"
"""Stands for an entry where an account has access without one. No key has a colon."""

Link = tuple[str, str]
"""An account, and the person whom it points to."""


def is_account(handle: str) -> bool:
    return ":" in handle


def local_key(people: Mapping[str, PersonSettings]) -> str:
    return next((key for key, entry in people.items() if entry.local), OPERATOR)


def name_under(people: Mapping[str, PersonSettings], key: str) -> str:
    return (people[key].name if key in people else None) or key[:1].upper() + key[1:]


def first_id(salt: str, handle: str) -> str:
    """A keyed hash: every machine works out the same one, and a receipt's reader cannot."""
    return hmac.digest(salt.encode(), handle.encode(), "sha256").hex()[:16]


def root_of(rows: Mapping[str, PersonRow], person_id: str) -> str:
    while (row := rows.get(person_id)) and row.joined_to:
        person_id = row.joined_to
    return person_id


@dataclass(frozen=True, eq=False)
class Directory:
    """Who is who. Its rows and links are as they should be stored."""

    salt: str
    rows: dict[str, PersonRow]
    links: set[Link]
    ids: dict[str, str]
    """The person of each key and account."""
    accounts: dict[str, list[str]]
    """By person."""

    def id_of(self, handle: str) -> str:
        return self.ids.get(handle) or first_id(self.salt, handle)


def match_people(
    people: Mapping[str, PersonSettings],
    admitted: Collection[str],
    salt: str,
    rows: Iterable[PersonRow],
    links: Iterable[Link],
) -> Directory:
    """`admitted` are the accounts that have access by an allow-list or a grant."""
    matching = _Matching(people, admitted, salt, rows, links)
    matching.place_everyone()
    matching.fill_entries()
    return matching.finish()


class _Matching:
    def __init__(
        self,
        people: Mapping[str, PersonSettings],
        admitted: Collection[str],
        salt: str,
        rows: Iterable[PersonRow],
        links: Iterable[Link],
    ) -> None:
        self.people, self.admitted, self.salt = people, admitted, salt
        self.local = local_key(people)
        self.entries = {key: entry.accounts for key, entry in people.items()}
        self.entries.setdefault(self.local, [])
        self.owners = {one: key for key, accounts in self.entries.items() for one in accounts}
        self.rows = {row.id: row for row in rows}
        self.own: dict[str, set[str]] = defaultdict(set)
        for account, person in links:
            self.own[person].add(account)
        self.known = {account for own in self.own.values() for account in own}
        self.joined: dict[str, list[str]] = defaultdict(list)
        for row in self.rows.values():
            if row.joined_to:
                self.joined[row.joined_to].append(row.id)
        self.claiming: dict[str | None, list[PersonRow]] = defaultdict(list)
        self.ids: dict[str, str] = {}

    def _roots(self) -> list[PersonRow]:
        return [row for row in self.rows.values() if not row.joined_to]

    def _family(self, person: str) -> Iterator[str]:
        """The person, and those who were joined to them."""
        yield person
        for other in self.joined[person]:
            yield from self._family(other)

    def _held(self, person: str) -> set[str]:
        return {account for member in self._family(person) for account in self.own[member]}

    def _change(self, person: str, **values: Any) -> None:
        self.rows[person] = replace(self.rows[person], **values)

    def _join(self, person: str, to: str) -> None:
        self._change(person, joined_to=to, listed=False, local=False)
        self._change(to, timezone=self.rows[to].timezone or self.rows[person].timezone)
        self.joined[to].append(person)

    def _add(self, handle: str, name: str) -> str:
        person = first_id(self.salt, handle)
        while person in self.rows:
            person = first_id(self.salt, person)
        self.rows[person] = PersonRow(id=person, handle=handle, name=name)
        return person

    def _by_accounts(self, row: PersonRow) -> str | None:
        own = sorted(self.own[row.id])
        if claims := Counter(self.owners[one] for one in own if one in self.owners):
            keys = (self.rows[root_of(self.rows, row.id)].handle, row.handle)
            return next((key for key in keys if key in claims), claims.most_common(1)[0][0])
        return _UNLISTED if any(one in self.admitted for one in own) else None

    def _by_key(self, row: PersonRow) -> str | None:
        if row.handle not in self.entries:
            return None
        held, wanted = self._held(row.id), set(self.entries[row.handle])
        same = not (held and wanted) if row.listed else not (held or wanted)
        return row.handle if same or held & wanted else None

    def _by_joined(self, row: PersonRow) -> str | None:
        """One who goes back to a key of their own takes nobody along."""
        members = (self.rows[member] for member in self._family(row.id))
        return next((k for m in members if (k := self._by_accounts(m)) and k != m.handle), None)

    def place_everyone(self) -> None:
        for row in self._roots():
            key = self._by_accounts(row) or self._by_key(row) or self._by_joined(row)
            self.claiming[key].append(row)
            self._separate(row.id, key)
        free = [key for key in self.entries if not self.claiming[key]]
        for row in self.claiming[None]:
            if row.listed and not self._held(row.id) and (key := self._new_key(row, free)):
                self.claiming[key].append(row)
                free = [other for other in free if other != key]

    def _separate(self, person: str, key: str | None) -> None:
        """A join lasts until the settings give one side's account to someone else."""
        for other in [*self.joined[person]]:
            their_key = self._by_accounts(self.rows[other]) or key
            if their_key != key:
                self.joined[person].remove(other)
                self._change(other, joined_to=None)
                self.claiming[their_key].append(self.rows[other])
            self._separate(other, their_key)

    def _new_key(self, row: PersonRow, free: list[str]) -> str | None:
        """For someone with no account whose key is gone. The terminal or their name tells."""
        only_renamed = self.local in free and not self.entries[self.local]
        if row.local and (row.handle == OPERATOR or only_renamed):
            return self.local
        return next((key for key in free if name_under(self.people, key) == row.name), None)

    def fill_entries(self) -> None:
        for key, accounts in self.entries.items():
            name, wanted = name_under(self.people, key), set(accounts)
            ranked = sorted(
                (
                    not (row.listed and row.handle == key),
                    not self._held(row.id) <= wanted,
                    is_account(row.handle),
                    not self._held(row.id),
                    row.id,
                )
                for row in self.claiming[key]
            )
            person, *others = [rank[-1] for rank in ranked] or [self._add(key, name)]
            for other in others:
                # One account of several may be handed on. Its person is not handed on with it.
                if self._held(other) <= wanted:
                    self._join(other, person)
            for member in self._family(person):
                self.own[member] &= wanted
            self.own[person] |= wanted - self._held(person)
            self._change(person, handle=key, name=name, listed=True, local=key == self.local)
            self.ids |= dict.fromkeys([key, *accounts], person)

    def finish(self) -> Directory:
        listed = set(self.ids.values())
        unlisted = [row for row in self._roots() if row.id not in listed]
        for row in sorted(unlisted, key=lambda row: is_account(row.handle)):
            self._unlist(row)
        for account in sorted(self.known - self.ids.keys()):
            self.ids[account] = self._add(account, account.partition(":")[2])
            self.own[self.ids[account]].add(account)
        roots = self._roots()
        return Directory(
            salt=self.salt,
            rows=self.rows,
            links={(account, person) for person, own in self.own.items() for account in own},
            ids={row.handle: root_of(self.rows, row.id) for row in roots} | self.ids,
            accounts={row.id: sorted(self._held(row.id)) for row in roots},
        )

    def _unlist(self, row: PersonRow) -> None:
        for member in self._family(row.id):
            self.own[member] -= self.owners.keys()
        held = sorted(self._held(row.id))
        # Their last key still names them, as for `erase`, until someone else has it.
        lost = row.handle in self.ids and row.handle not in held
        handle = next(iter(held), row.id) if lost else row.handle
        self._change(row.id, handle=handle, listed=False, local=False)
        for other in sorted({root_of(self.rows, self.ids[a]) for a in held if a in self.ids}):
            self._join(root_of(self.rows, row.id), other)
        for account in self._held(person := root_of(self.rows, row.id)):
            self.ids[account] = person
