"""The commands about crews, missions and receipts."""

from core.approvals.cards import NOUNS
from core.approvals.content import current_content, current_revision
from core.approvals.policy import awaited
from core.chat.cards import Card, Line, Link, Span, Text, code, say
from core.commands.command import Asking
from core.desk import Desk
from core.errors import Refusal
from core.health import health_problems
from core.missions.brief import brief_of
from core.missions.ending import stop_mission
from core.missions.starting import crews_for
from core.missions.status import find_mission, live_missions, recent_missions, status_words
from core.missions.threads import may_steer, missions_in, task_is_open_to, thread_link, visible_to
from core.missions.viewing import viewer_of
from core.models.budgets import drop_hold
from core.models.ledger import close_lost_calls
from core.models.offline import OFFLINE_LABEL
from core.outbox.queue import post
from core.people.identity import Actor
from core.receipts.issuing import latest_receipt
from core.receipts.posting import with_receipt
from core.wording import counted, excerpt, moment
from storage.queries import keyset
from storage.runner import cancel_jobs
from storage.statuses import LIVE, InboxStatus
from storage.tables.missions import Mission
from storage.transaction import Transaction

_MOST_LISTED = 10


def _lines(rows: list[Line]) -> Text:
    return Text(tuple(span for row in rows for span in (*row, "\n"))[:-1])


def _meant(asking: Asking) -> list[Mission]:
    """The mission that was named, or else this thread's."""
    if asking.command.target:
        return [find_mission(asking.desk, asking.tx, asking.actor, asking.command.target)]
    return missions_in(asking.tx, asking.thread)


def linked(tx: Transaction, mission: Mission) -> Span:
    link = thread_link(tx, mission.id)
    return Link(mission.id, link) if link else mission.id


def _task(asking: Asking, mission: Mission) -> str:
    if not task_is_open_to(asking.tx, asking.actor, mission):
        return "A request from another chat"
    return excerpt(brief_of(asking.tx, mission).objective)


def crews(asking: Asking) -> Card:
    here = crews_for(asking.desk, asking.tx, asking.thread.address)
    rows: list[Line] = [(code(n), f"  {excerpt(c.description, 200)}") for n, c in here.items()]
    broken = asking.desk.crews.problems()
    rows += [(code(name), "  Switched off: its file has a mistake.") for name in broken]
    return Card(title="Crews", blocks=(_lines(rows),), footer=(("Start one with run CREW TEXT.",),))


def status(asking: Asking) -> Card:
    desk, tx, actor = asking.desk, asking.tx, asking.actor
    shown = _meant(asking) or live_missions(tx, actor) or recent_missions(desk, tx, actor, 1)
    rows: list[Line] = [
        (
            "Mission ",
            linked(tx, mission),
            f" ({mission.crew}) is {status_words(mission)}: ".replace("is failed", "has failed"),
            _task(asking, mission),
        )
        for mission in shown[:_MOST_LISTED]
    ]
    if len(shown) > _MOST_LISTED:
        rows.append((f"…and {len(shown) - _MOST_LISTED} more.",))
    problems = health_problems(desk)
    if failed := tx.outbox.count(status="FAILED"):
        problems.append(f"{counted(failed, 'post')} could not be delivered.")
    footer = [(problem,) for problem in problems or ["Every connection is up."]]
    footer += [] if desk.models.configured else [(OFFLINE_LABEL.capitalize(),)]
    return Card(blocks=(_lines(rows or [("Nothing is running here.",)]),), footer=tuple(footer))


def _withdraw_request(asking: Asking, top_level: bool) -> bool:
    """The asker's latest that triage has not finished with."""
    desk, tx, thread = asking.desk, asking.tx, asking.thread
    unread = (InboxStatus.NEW, InboxStatus.HELD)
    where = {"room": thread.address.room} | ({} if top_level else {"root": thread.root})
    item = tx.inbox.first("-received_at", status=unread, person=asking.actor.person.id, **where)
    if item is None:
        return False
    if not tx.inbox.change({"status": InboxStatus.WITHDRAWN}, id=item.id, status=unread):
        return False
    cancel_jobs(tx, item.id)
    close_lost_calls(desk, tx, item.id)
    drop_hold(desk, tx, item.id)
    return True


def stop(asking: Asking) -> Card | None:
    desk, tx, actor, thread = asking.desk, asking.tx, asking.actor, asking.thread
    top_level = thread.root == asking.item.message and not asking.command.target
    withdrawn = not asking.command.target and _withdraw_request(asking, top_level)
    meant = live_missions(tx, actor, own=True) if top_level else _meant(asking)
    live = [mission for mission in meant if mission.status in LIVE]
    if withdrawn and (top_level or not any(may_steer(tx, actor.person, m) for m in live)):
        return say("Stopped. I had not started on that yet.")
    if not live:
        return say("Nothing is running here, so there is nothing to stop.")
    if top_level and len(live) > 1:
        ids = ", ".join(mission.id for mission in live[:_MOST_LISTED])
        raise Refusal(
            f"Several missions are under way ({ids}). "
            f"Write `stop` in the thread of one, or name it, as in `stop {live[0].id}`."
        )
    for mission in live:
        stop_mission(desk, tx, actor, mission.id)
    heard = {mission.id for mission in missions_in(tx, thread)}
    return None if live[0].id in heard else say(f"Mission {live[0].id} is stopped.")


def pending(asking: Asking) -> Card:
    return waiting_for(asking.desk, asking.tx, asking.actor)


def waiting_for(desk: Desk, tx: Transaction, actor: Actor) -> Card:
    rows: list[Line] = []
    viewer = viewer_of(actor.person)
    room = actor.thread.address.room if actor.thread and not actor.direct else None
    elsewhere = keyset.count_open_to(tx, viewer)
    for approval in keyset.open_to(tx, viewer, room):
        if len(rows) == _MOST_LISTED:
            break
        mission = tx.missions.need(approval.mission_id)
        if not visible_to(desk, tx, actor, mission):
            continue
        elsewhere -= 1
        if actor.person in awaited(desk, tx, approval, current_revision(tx, approval)):
            content = current_content(tx, approval)
            what = f"{NOUNS[approval.kind].capitalize()}: {excerpt(content.title or content.text)}"
            expires = f" · expires {moment(approval.expires_at, desk.zone)}"
            rows.append((f"{what} · mission ", linked(tx, mission), expires))
    hint = "" if actor.direct else " Message me directly to see them."
    footer = ((f"{elsewhere} more not shown here.{hint}",),) if elsewhere > 0 else ()
    if not rows:
        return Card(blocks=(Text(("Nothing here waits for your decision.",)),), footer=footer)
    return Card(title="Waiting for your decision", blocks=(_lines(rows),), footer=footer)


def receipt(asking: Asking) -> Card | None:
    desk, tx = asking.desk, asking.tx
    recent = recent_missions(desk, tx, asking.actor, 20)
    latest = [m for m in recent if m.requester == asking.actor.person.id] or recent
    missions = _meant(asking)[-_MOST_LISTED:] or latest[:1]
    if not missions:
        return say("There is no receipt yet, because no mission has run here.")
    # A mission that was retried or followed up is not the one that people mean.
    replaced = {mission.parent for mission in missions if mission.relation != "proposal"}
    for mission in (mission for mission in missions if mission.id not in replaced):
        about = f"{_task(asking, mission)} ({status_words(mission)})"
        if issued := latest_receipt(tx, mission.id):
            card = with_receipt(desk, tx, say(about), mission, issued, asking.thread)
        else:
            card = say(f"{about}\nMission {mission.id} gets its receipt when it waits or ends.")
        post(desk, tx, asking.thread, card)
    return None
