"""Who will read an answer. That decides which memories and which past work may go into it."""

from dataclasses import dataclass

from core.channels import current_address
from core.chat.addresses import Address
from core.desk import Desk
from core.missions.threads import CHILD, threads_of
from core.outbox.queue import UNOPENED
from core.people.identity import Actor, Person, person_by_id
from storage.tables.missions import Mission
from storage.transaction import Transaction


@dataclass(frozen=True)
class Audience:
    alone: Person | None = None
    """Set when nobody else reads along."""
    rooms: tuple[str, ...] = ()
    """Otherwise, the shared chats."""


def audience_of_actor(actor: Actor) -> Audience:
    if actor.direct:
        return Audience(alone=actor.person)
    return Audience(rooms=(actor.thread.address.room,) if actor.thread else ())


def audience_of_mission(desk: Desk, tx: Transaction, mission: Mission) -> Audience:
    """Where it was asked for does not count: a schedule made in private may report to a channel."""
    if mission.parent and mission.relation == CHILD:
        return audience_of_mission(desk, tx, tx.missions.need(mission.parent))
    person = person_by_id(desk, tx, mission.requester)
    places = [current_address(tx, thread.address) for thread in threads_of(tx, mission.id)]
    if mission.private and all(_is_direct(desk, tx, person, place) for place in places):
        return Audience(alone=person)
    return Audience(rooms=tuple(dict.fromkeys(place.room for place in places)))


def _is_direct(desk: Desk, tx: Transaction, person: Person, place: Address) -> bool:
    if desk.platforms[place.platform].reads_outbox:
        return True
    for account in person.accounts:
        platform, _, user = account.partition(":")
        known = tx.accounts.get(account)
        chats = (UNOPENED + user, known and known.direct_chat)
        if platform == place.platform and place.chat in chats:
            return True
    return False


def names_of_room(tx: Transaction, room: str) -> tuple[str, ...]:
    """Its present name, then those that it had before the platform moved it."""
    return (room, *(move.id for move in tx.chat_moves.all(new_room=room)))
