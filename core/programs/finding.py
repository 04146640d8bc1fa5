"""What a token can reach: what it asked for, and with `read` what its person may see."""

import hashlib

from core.chat.addresses import Address
from core.desk import Desk
from core.missions.threads import may_see, shown_in
from core.people.identity import ADMIN, APPROVER, Actor, Scope
from core.programs.refusals import Missing
from core.schedules.finding import CONFIRMED, may_manage
from storage.tables.chat import InboxItem
from storage.tables.missions import Mission
from storage.tables.schedules import Schedule
from storage.transaction import Transaction


def token_chat(desk: Desk, actor: Actor) -> Address:
    """Not the person's own chat: that holds their sign-in links and the questions put to them."""
    platform = next(name for name, can in desk.platforms.items() if can.reads_outbox)
    name = hashlib.sha256(f"{actor.person.id}:{actor.token}".encode()).hexdigest()
    return Address(platform, f"token-{name[:16]}")


def asked_for(desk: Desk, tx: Transaction, actor: Actor, mission: Mission) -> bool:
    return Scope.ASK in actor.scopes and shown_in(tx, token_chat(desk, actor).room, mission)


def reachable_mission(
    desk: Desk, tx: Transaction, actor: Actor, mission_id: str, scope: Scope = Scope.READ
) -> Mission:
    """`scope` is what reaches the missions that the token did not ask for."""
    mission = tx.missions.get(mission_id)
    if mission and (
        asked_for(desk, tx, actor, mission)
        or (scope in actor.scopes and may_see(tx, actor.person, mission))
    ):
        return mission
    raise Missing(
        f"There is no mission with that id that this token may {scope}. "
        "GET /api/v1/missions lists them."
    )


def reachable_item(tx: Transaction, actor: Actor, item_id: str) -> InboxItem:
    item, roles = tx.inbox.get(item_id), actor.person.roles
    if item and (
        item.person == actor.person.id or ADMIN in roles or (APPROVER in roles and not item.direct)
    ):
        return item
    raise Missing(
        "There is no request with that id that this token may read. GET /api/v1/inbox lists them."
    )


def reachable_schedule(tx: Transaction, actor: Actor, schedule_id: str) -> Schedule:
    schedule = tx.schedules.first(id=schedule_id, status=CONFIRMED)
    if schedule and may_manage(actor, schedule):
        return schedule
    raise Missing(
        "There is no schedule with that id that this token may see. "
        "GET /api/v1/schedules lists them."
    )
