"""The threads that a mission reports to, and the missions of a thread or a chat."""

from core.contracts.addresses import Address, Thread
from core.contracts.context import AppContext
from core.people.identity import Actor
from core.records.brief import is_memory_or_skill
from core.records.messages import thread_of
from storage.queries.search import live_in
from storage.statuses import LIVE
from storage.tables.chat import InboxItem
from storage.tables.missions import Mission
from storage.transaction import Transaction

CHILD = "child"
"""The relation of a mission to the one that delegated it."""

_MOST_LIVE = 100


def threads_of(tx: Transaction, mission_id: str, *, cards: bool = False) -> list[Thread]:
    """With `cards`, also those that get only copies of the approval cards."""
    rows = tx.destinations.all(mission_id=mission_id)
    return [Thread(Address.parse(r.address), r.root) for r in rows if cards or not r.cards_only]


def report_threads(tx: Transaction, mission: Mission) -> list[Thread]:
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


def recent_missions(ctx: AppContext, tx: Transaction, actor: Actor, limit: int) -> list[Mission]:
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


def current_mission(
    ctx: AppContext, tx: Transaction, actor: Actor, item: InboxItem
) -> Mission | None:
    """The thread's latest mission; in a direct chat, the chat's."""
    here = missions_in(tx, thread_of(item))
    latest = here[::-1] or (recent_missions(ctx, tx, actor, 10) if item.direct else [])
    return next((mission for mission in latest if not is_memory_or_skill(mission)), None)
