"""Where a mission is heard, and who may see it."""

from core.approvals.policy import policy_of
from core.chat.addresses import Address, Thread
from core.desk import Desk
from core.people.identity import ADMIN, APPROVER, Actor, Person
from storage.tables.missions import Mission
from storage.transaction import Transaction

CHILD = "child"
"""The relation of a mission to the one that delegated it."""


def threads_of(tx: Transaction, mission_id: str, *, cards: bool = False) -> list[Thread]:
    """With `cards`, also those that get only copies of the approval cards."""
    rows = tx.destinations.all(mission_id=mission_id)
    return [Thread(Address.parse(r.address), r.root) for r in rows if cards or not r.cards_only]


def heard_in(tx: Transaction, mission: Mission) -> list[Thread]:
    """Where its files and reminders go. A child has only its parent's threads for those."""
    return threads_of(tx, str(mission.parent) if mission.relation == CHILD else mission.id)


def thread_link(tx: Transaction, mission_id: str) -> str:
    return next((row.link for row in tx.destinations.all(mission_id=mission_id) if row.link), "")


def missions_in(tx: Transaction, thread: Thread) -> list[Mission]:
    """Oldest first."""
    if not thread.root:
        return []
    room = thread.address.room
    ids = [row.mission_id for row in tx.destinations.all(room=room, root=thread.root)]
    if not ids and (post := tx.posts.first(room=room, message=thread.root)):
        ids = list(filter(None, [tx.outbox.need(post.outbox_id).mission_id]))
    missions = (tx.missions.need(mission_id) for mission_id in dict.fromkeys(ids))
    return [mission for mission in missions if mission.relation != CHILD]


def decides_on(tx: Transaction, person: Person, mission: Mission) -> bool:
    approvals = tx.approvals.all(mission_id=mission.id)
    return any(policy_of(approval).admits(person, approval.escalated) for approval in approvals)


def may_see(tx: Transaction, person: Person, mission: Mission) -> bool:
    """For a place that only this person sees. We cannot tell who is in which channel."""
    if person.id == mission.requester or ADMIN in person.roles:
        return True
    return decides_on(tx, person, mission) or (not mission.private and APPROVER in person.roles)


def shown_in(tx: Transaction, room: str, mission: Mission) -> bool:
    return tx.destinations.first(mission_id=mission.id, room=room) is not None


def visible_to(desk: Desk, tx: Transaction, actor: Actor, mission: Mission) -> bool:
    if actor.thread and shown_in(tx, actor.thread.address.room, mission):
        return True
    return actor.direct and may_see(tx, actor.person, mission)


def _reports_to(tx: Transaction, actor: Actor, mission: Mission) -> bool:
    rooms = {thread.address.room for thread in heard_in(tx, mission)}
    return actor.thread is not None and actor.thread.address.room in rooms


def task_is_open_to(tx: Transaction, actor: Actor, mission: Mission) -> bool:
    """A shared chat that got only a copy of the card does not learn what was asked for."""
    return _reports_to(tx, actor, mission) or (actor.direct and may_see(tx, actor.person, mission))


def record_is_open_to(tx: Transaction, actor: Actor, mission: Mission) -> bool:
    """The steps of what began in a direct chat may hold its quotes and personal memories."""
    own = actor.direct and actor.person.id == mission.requester
    return own if mission.private else task_is_open_to(tx, actor, mission)


def may_steer(tx: Transaction, person: Person, mission: Mission) -> bool:
    """Stop it, revise it or start it again."""
    own = person.id == mission.requester
    return own or bool(person.roles & {APPROVER, ADMIN}) or decides_on(tx, person, mission)
