"""Finding missions for someone, and saying how they stand."""

from core.desk import Desk
from core.errors import Refusal
from core.missions.threads import CHILD, visible_to
from core.people.identity import Actor
from storage.queries.missions import live_in
from storage.statuses import LIVE, MissionStatus
from storage.tables.missions import Mission
from storage.transaction import Transaction

_MOST_LIVE = 100
_WORDS = {
    MissionStatus.DRAFT: "not started",
    MissionStatus.RUNNING: "running",
    MissionStatus.WAITING_APPROVAL: "waiting for a decision",
    MissionStatus.COMPLETED: "finished",
    MissionStatus.REJECTED: "rejected",
    MissionStatus.CANCELLED: "cancelled",
    MissionStatus.FAILED: "failed",
}


def status_words(mission: Mission) -> str:
    return _WORDS[mission.status]


def recent_missions(desk: Desk, tx: Transaction, actor: Actor, limit: int) -> list[Mission]:
    """This chat's, newest first. A direct chat with none gets the person's own."""
    room = actor.thread.address.room if actor.thread else ""
    rows = tx.destinations.all("-id", limit, room=room, cards_only=False)
    here = [tx.missions.need(row.mission_id) for row in rows]
    if here or not actor.direct:
        return here
    own = tx.missions.all("-created_at", limit, requester=actor.person.id)
    return [mission for mission in own if mission.relation != CHILD]


def live_missions(tx: Transaction, actor: Actor, *, own: bool = False) -> list[Mission]:
    """Those of `recent_missions` that have not ended, however old they are. A hundred at most."""
    room = actor.thread.address.room if actor.thread else ""
    if not actor.direct or tx.destinations.first(room=room, cards_only=False):
        return live_in(tx, room, actor.person.id if own else None, _MOST_LIVE)
    theirs = tx.missions.all("-created_at", _MOST_LIVE, requester=actor.person.id, status=LIVE)
    return [mission for mission in theirs if mission.relation != CHILD]


def find_mission(desk: Desk, tx: Transaction, actor: Actor, mission_id: str) -> Mission:
    mission = tx.missions.get(mission_id.lower())
    if mission is None or not visible_to(desk, tx, actor, mission):
        raise Refusal(f"I know of no mission {mission_id} here. Ask in the chat where it ran.")
    return mission
