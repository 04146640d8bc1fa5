"""A deadline reminds its thread, and when it falls due it offers a follow-up."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from core.approvals.cards import mentions
from core.base.audit import record
from core.base.errors import Refusal
from core.base.i18n import ENGLISH, in_language, tr
from core.base.ids import random_id
from core.base.wording import excerpt, listing, moment
from core.contracts.addresses import Address, Thread
from core.contracts.cards import Button, Card, Text
from core.contracts.context import AppContext
from core.contracts.events import Quote
from core.knowledge.terms import terms_in
from core.missions.start import create_mission, find_crew, start_mission
from core.outbox.queue import post, readable_threads, remove_buttons, settle_cards
from core.people.identity import Actor, person_by_id
from core.people.language import language_at
from core.people.permissions import mission_to_control
from core.records.authors import lineage
from core.records.content import Brief, brief_of, latest_text
from core.records.goals import BY_TIME, wake_goal
from core.records.mail import WRITTEN, envelopes
from core.records.threads import missions_in, report_threads
from storage.rows import Above, Not
from storage.runner import cancel_jobs
from storage.statuses import ApprovalKind, JobKind, MissionStatus
from storage.tables.jobs import Job
from storage.tables.missions import AGAIN, CHILD, Deadline, Mission
from storage.transaction import Transaction

FOLLOW_UP_CREW = "life_admin"
DEADLINE_TOOL = "deadline_create"


def create_deadline(
    ctx: AppContext,
    tx: Transaction,
    mission: Mission,
    title: str,
    due: datetime,
    remind_at: datetime,
) -> str:
    """A mission has one deadline for each instant, however often it is revised."""
    key = str(due.timestamp())
    if known := tx.deadlines.first(mission_id=mission.id, key=key):
        return known.id
    deadline = Deadline(
        id=random_id(),
        mission_id=mission.id,
        key=key,
        title=tx.store(title),
        due_at=due,
        remind_at=remind_at,
        status="open",
    )
    tx.deadlines.add(deadline)
    record(tx, mission.id, "deadline.created", {"title": title, "due": due.isoformat()})
    tx.enqueue(JobKind.WATCH_DEADLINE, deadline.id, at=min(remind_at, due))
    return deadline.id


def _set_before(tx: Transaction, mission: Mission, title: str) -> list[Deadline]:
    """The open ones with the same title, which finished work in this thread has set."""
    here = (one for thread in report_threads(tx, mission) for one in missions_in(tx, thread))
    finished = (one for one in here if one.status == MissionStatus.COMPLETED)
    words = set(terms_in(title))
    return [
        deadline
        for deadline in deadlines_of(tx, finished)
        if words and words == set(terms_in(tx.load_text(deadline.title)))
    ]


def known_deadline(tx: Transaction, mission: Mission, title: str, due: datetime) -> str | None:
    return next((one.id for one in _set_before(tx, mission, title) if one.due_at == due), None)


def close_moved_deadlines(ctx: AppContext, tx: Transaction, mission: Mission) -> bool:
    """An approved letter that gives a new date replaces the earlier one's. Whether it did."""
    own = deadlines_of(tx, [mission])
    earlier = {
        old.id: old
        for new in own
        for old in _set_before(tx, mission, tx.load_text(new.title))
        if old not in own
    }
    for old in earlier.values():
        _close(ctx, tx, old, tr("Replaced"))
        record(tx, mission.id, "deadline.closed", {"due": old.due_at.isoformat()})
    return bool(earlier)


def watch_deadline(ctx: AppContext, tx: Transaction, job: Job) -> None:
    deadline = tx.deadlines.need(job.subject)
    due = deadline.due_at <= tx.now
    status, earlier = ("due", ("open", "reminded")) if due else ("reminded", "open")
    if not tx.deadlines.change({"status": status}, id=deadline.id, status=earlier):
        return
    if not due:
        tx.enqueue(JobKind.WATCH_DEADLINE, deadline.id, at=deadline.due_at)
    mission, subject = tx.missions.need(deadline.mission_id), f"deadline:{deadline.id}"
    remove_buttons(ctx, tx, subject)
    # A goal does its own chasing.
    if due and any(wake_goal(tx, thread, BY_TIME) for thread in report_threads(tx, mission)):
        return
    requester = person_by_id(ctx, tx, mission.requester)
    zone = requester.timezone or ctx.settings.zone
    # Without an approved letter there is nothing to follow up.
    can_chase = due and mission.status != MissionStatus.REJECTED
    chase = (Button(f"chase:{deadline.id}", tr("Draft a follow-up"), "primary"),)
    title = tr("Due now: {title}") if due else tr("Reminder: {title}")
    card = Card(
        title=title.format(title=excerpt(tx.load_text(deadline.title), 150)),
        footer=((tr("Deadline {when}", when=moment(deadline.due_at, zone)),), (mission.id,)),
        buttons=(*(chase if can_chase else ()), Button(f"done:{deadline.id}", tr("Mark as done"))),
    )
    if due and (letters := envelopes(tx, [mission.id], WRITTEN)):
        silence = tr("No answer has come from {who}.", who=listing(letters[-1].parties))
        card = replace(card, blocks=(Text((silence,)),))
    for thread in _reminder_threads(ctx, tx, mission):
        calling = [] if mission.private else mentions([requester], thread)
        footer = (*card.footer, *([(tr("For") + " ", *calling)] if calling else []))
        post(ctx, tx, thread, replace(card, footer=footer), subject=subject, mission=mission.id)


def rewind_deadlines(ctx: AppContext, tx: Transaction) -> None:
    """What a clock that was ahead announced too early is announced again at its time."""
    for deadline in tx.deadlines.all(status=("reminded", "due"), due_at=Above(tx.now)):
        reminder = min(deadline.remind_at, deadline.due_at)
        status, at = ("open", reminder) if reminder > tx.now else ("reminded", deadline.due_at)
        if status == "open":
            remove_buttons(ctx, tx, f"deadline:{deadline.id}")
        tx.deadlines.update(deadline.id, status=status)
        cancel_jobs(tx, deadline.id)
        tx.enqueue(JobKind.WATCH_DEADLINE, deadline.id, at=at)


def finish_deadline(ctx: AppContext, tx: Transaction, actor: Actor, deadline_id: str) -> None:
    _close_deadline(ctx, tx, actor, deadline_id, tr("Marked as done by {name}"))


def chase_deadline(ctx: AppContext, tx: Transaction, actor: Actor, deadline_id: str) -> None:
    deadline = _close_deadline(ctx, tx, actor, deadline_id, tr("Follow-up asked for by {name}"))
    parent = tx.missions.need(deadline.mission_id)
    old, letter = brief_of(tx, parent), latest_text(tx, parent)
    due = deadline.due_at.astimezone(actor.person.timezone or ctx.settings.zone)
    title, passed = tx.load_text(deadline.title), f"passed on {due:%Y-%m-%d}."
    language = language_at(ctx, tx, actor.thread.address) if actor.thread else ENGLISH
    ours = [
        Quote("the deadline", title),
        *([Quote("our earlier letter", letter)] if letter else []),
    ]
    brief = Brief(
        objective=in_language(tr("Write a follow-up: {title}", title=title), language),
        request=f"{old.request}\nThe deadline {passed} Follow up briefly, firmly and politely.",
        quotes=(*old.quotes, *ours),
        unvouched=(*old.unvouched, *(quote.source for quote in ours)),
        origin=old.origin,
        approval=ApprovalKind.FOLLOW_UP,
    )
    mission = create_mission(
        ctx,
        tx,
        find_crew(ctx, tx, FOLLOW_UP_CREW, Address.parse(old.origin) if old.origin else None),
        brief,
        actor.person,
        _reminder_threads(ctx, tx, parent),
        private=parent.private,
        parent=parent,
        relation="follow_up",
    )
    start_mission(ctx, tx, mission)


def deadlines_of(tx: Transaction, missions: Iterable[Mission]) -> list[Deadline]:
    """The open ones, soonest first. A retried or reopened mission has those of the one before."""
    ids = []
    for mission in missions:
        ids.append(mission.id)
        while mission.parent and mission.relation in AGAIN:
            mission = tx.missions.need(mission.parent)
            ids.append(mission.id)
    ids += [child.id for child in tx.missions.all(parent=tuple(ids), relation=CHILD)]
    return tx.deadlines.all("due_at id", mission_id=tuple(ids), status=Not("done"))


def close_deadlines(ctx: AppContext, tx: Transaction, mission: Mission, outcome: str) -> bool:
    """Whether any was open."""
    deadlines = deadlines_of(tx, [mission])
    for deadline in deadlines:
        _close(ctx, tx, deadline, outcome)
        record(tx, mission.id, "deadline.closed", {"due": deadline.due_at.isoformat()})
    return bool(deadlines)


def stop_chasing(ctx: AppContext, tx: Transaction, letters: list[Mission], outcome: str) -> bool:
    """Whether a deadline was open. The letters' logs are closed, so this is in none of them."""
    deadlines = deadlines_of(
        tx, {old.id: old for one in letters for old in lineage(tx, one)}.values()
    )
    for deadline in deadlines:
        _close(ctx, tx, deadline, outcome)
    return bool(deadlines)


def _close(ctx: AppContext, tx: Transaction, deadline: Deadline, outcome: str) -> None:
    tx.deadlines.update(deadline.id, status="done")
    cancel_jobs(tx, deadline.id)
    settle_cards(ctx, tx, f"deadline:{deadline.id}", outcome)


def _reminder_threads(ctx: AppContext, tx: Transaction, mission: Mission) -> list[Thread]:
    requester, threads = person_by_id(ctx, tx, mission.requester), report_threads(tx, mission)
    return [read for thread in threads for read in readable_threads(ctx, tx, thread, requester)]


def _close_deadline(
    ctx: AppContext, tx: Transaction, actor: Actor, deadline_id: str, outcome: str
) -> Deadline:
    deadline = tx.deadlines.need(deadline_id)
    mission_to_control(tx, actor, deadline.mission_id, "follow up")
    if deadline.status == "done":
        raise Refusal(tr("This deadline has been dealt with already."))
    _close(ctx, tx, deadline, outcome.format(name=actor.person.name))
    return deadline
