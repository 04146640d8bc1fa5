"""Whose a memory is: one person's, one channel's or the team's."""

from core.search.audience import Audience, names_of_room
from storage.transaction import Transaction

TEAM = "team"
_PERSON, _CHANNEL = "person:", "channel:"


def personal(person_id: str) -> str:
    return _PERSON + person_id


def of_channel(room: str) -> str:
    return _CHANNEL + room


def owner_of(scope: str) -> str | None:
    return scope.removeprefix(_PERSON) if scope.startswith(_PERSON) else None


def room_of(scope: str) -> str | None:
    return scope.removeprefix(_CHANNEL) if scope.startswith(_CHANNEL) else None


def kind_of(scope: str) -> str:
    """One of person, channel and team."""
    return scope.partition(":")[0]


def scopes_for(tx: Transaction, audience: Audience) -> tuple[str, ...]:
    """Those that every reader may see, narrowest first."""
    if audience.alone:
        return personal(audience.alone.id), TEAM
    if len(audience.rooms) == 1:
        return (*map(of_channel, names_of_room(tx, audience.rooms[0])), TEAM)
    return (TEAM,)


def scope_words(tx: Transaction, scope: str) -> str:
    if owner := owner_of(scope):
        return f"{tx.people.need(owner).name} only, in direct chats"
    return f"the channel {room}" if (room := room_of(scope)) else "the whole team"
