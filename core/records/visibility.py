"""Who may see a mission, and who may stop, revise or restart it."""

import json
from functools import lru_cache

from core.base.errors import Refusal
from core.contracts.context import AppContext
from core.people.identity import ADMIN, APPROVER, Actor, Person
from core.records.policy import policy_of
from core.records.threads import report_threads
from storage.queries.visibility import Viewer
from storage.tables.approvals import Approval
from storage.tables.missions import Mission
from storage.transaction import Transaction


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


def visible_to(ctx: AppContext, tx: Transaction, actor: Actor, mission: Mission) -> bool:
    if actor.thread and shown_in(tx, actor.thread.address.room, mission):
        return True
    return actor.direct and may_see(tx, actor.person, mission)


def _reports_to(tx: Transaction, actor: Actor, mission: Mission) -> bool:
    rooms = {thread.address.room for thread in report_threads(tx, mission)}
    return actor.thread is not None and actor.thread.address.room in rooms


def task_is_open_to(tx: Transaction, actor: Actor, mission: Mission) -> bool:
    """A shared chat that got only a copy of the card does not learn what was asked for."""
    return _reports_to(tx, actor, mission) or (actor.direct and may_see(tx, actor.person, mission))


def record_is_open_to(tx: Transaction, actor: Actor, mission: Mission) -> bool:
    """The steps of what began in a direct chat may hold its quotes and personal memories."""
    own = actor.direct and actor.person.id == mission.requester
    return own if mission.private else task_is_open_to(tx, actor, mission)


def may_control(tx: Transaction, person: Person, mission: Mission) -> bool:
    """Stop it, revise it or start it again."""
    own = person.id == mission.requester
    return own or bool(person.roles & {APPROVER, ADMIN}) or decides_on(tx, person, mission)


def find_mission(ctx: AppContext, tx: Transaction, actor: Actor, mission_id: str) -> Mission:
    mission = tx.missions.get(mission_id.lower())
    if mission is None or not visible_to(ctx, tx, actor, mission):
        raise Refusal(f"I know of no mission {mission_id} here. Ask in the chat where it ran.")
    return mission


def mission_to_control(tx: Transaction, actor: Actor, mission_id: str, verb: str) -> Mission:
    """The mission, if the actor may do that to it."""
    mission = tx.missions.get(mission_id)
    if mission is None:
        raise Refusal(f"There is no mission {mission_id}.")
    if not may_control(tx, actor.person, mission):
        raise Refusal(f"Only the requester or an approver can {verb} this mission.")
    if mission.erased_at:
        raise Refusal(f"Mission {mission.id} has ended, and its content was erased. Ask afresh.")
    return mission


def viewer_of(person: Person) -> Viewer:
    return Viewer(
        person=person.id,
        roles=person.roles,
        sees_all=ADMIN in person.roles,
        sees_shared=APPROVER in person.roles,
    )


def viewers_key(mission: Mission, approvals: list[Approval]) -> str:
    roles: set[tuple[str, ...]] = set() if mission.private else {(APPROVER,)}
    people = set()
    for approval in approvals:
        policy = policy_of(approval)
        if policy.only:
            people.add(policy.only)
            continue
        roles.add(tuple(sorted(policy.roles)))
        if approval.escalated and policy.escalate_to:
            roles.add((policy.escalate_to,))
    return json.dumps([sorted(roles), sorted(people)], separators=(",", ":"))


@lru_cache(maxsize=1024)
def is_among_viewers(audience: str, person: Person) -> bool:
    roles, people = json.loads(audience)
    return ADMIN in person.roles or person.id in people or any(map(person.roles.issuperset, roles))
