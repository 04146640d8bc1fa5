"""A goal is proposed, confirmed, ended, and perhaps taken up again."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from core.approvals.cards import mentions
from core.base.audit import record, record_for_gateway
from core.base.errors import Missing, Refusal
from core.base.i18n import tr
from core.base.ids import unused_short_id
from core.base.screening import show_invisible
from core.base.wording import day, dollars, excerpt
from core.contracts.addresses import Thread
from core.contracts.cards import Button, Card, Fields, Line, Text, say, with_commands
from core.contracts.context import AppContext
from core.missions.deadlines import stop_chasing
from core.missions.ending import stop_mission
from core.outbox.queue import post, readable_threads, remove_buttons, settle_cards, thread_of
from core.people.identity import Actor, Scope, person_by_id, remember_person
from core.people.permissions import may_manage_goal, require_member, require_scope
from core.records.goals import (
    BY_RESUMING,
    GOAL_TURN,
    cancel_wake,
    goal_in,
    goal_subject,
    sleep_until,
    step_under_way,
    thread_of_goal,
    wake_goal,
)
from core.records.threads import missions_in
from core.schedules.goals.state import SET, text_of
from core.schedules.when import Impossible, Unreadable, next_after, parse_when
from storage.statuses import GoalStatus, InboxStatus, JobKind
from storage.tables.chat import InboxItem
from storage.tables.jobs import Goal
from storage.transaction import Transaction

LONGEST_GOAL = 2000
IF_NOTHING_ELSE = timedelta(days=1)
"""After this long a goal looks again, should its planner have failed."""
_UNTIL = re.compile(r"\b(?:until|till) ([\w ./-]{1,40})", re.IGNORECASE)
_ONLY_UNTIL = re.compile(r".{0,16}\b(?:until|till) .{1,30}", re.IGNORECASE)
_PROPOSAL_LIFE = timedelta(days=7)


def propose_goal(
    ctx: AppContext, tx: Transaction, actor: Actor, item: InboxItem, text: str
) -> None:
    require_member(ctx, tx, actor)
    thread, rules = thread_of(item), ctx.settings.goals
    if actor.person.handle in ctx.settings.bots.allow:
        raise Refusal(tr("Only a person can set a goal."))
    if readable_threads(ctx, tx, thread, actor.person) != [thread]:
        raise Refusal(tr("A goal needs a thread that lasts. Set it in a chat or in the browser."))
    if len(text) > LONGEST_GOAL:
        raise Refusal(
            tr("That can have at most {most:,} characters. Shorten it.", most=LONGEST_GOAL)
        )
    _check_room(ctx, tx, item.room, item.root, actor.person.id)
    goal = Goal(
        id=unused_short_id(tx.goals.get),
        owner=remember_person(tx, actor.person).id,
        inbox_id=item.id,
        last_turn=item.id,
        address=item.address,
        room=item.room,
        root=item.root,
        private=item.direct,
        status=GoalStatus.PROPOSED,
        created_at=tx.now,
        began_at=tx.now,
        waiting_since=tx.now,
        ends_at=_end_named(ctx, tx, actor, text) or tx.now + rules.lasts,
    )
    record(tx, item.id, SET, {"text": text}, seen=True)
    _post_proposal(ctx, tx, actor, tx.goals.add(goal))


def _post_proposal(ctx: AppContext, tx: Transaction, actor: Actor, goal: Goal) -> None:
    last_day = day(goal.ends_at.astimezone(actor.person.timezone or ctx.settings.zone).date())
    how = tr(
        "I take one step at a time, with the usual approvals, and wait for answers in between."
    )
    facts = ((tr("Until"), last_day), (tr("Budget"), dollars(ctx.settings.goals.budget)))
    other_end = with_commands(tr("For another end, reply like this: `until 20 March`"))
    card = Card(
        title=tr("Pursue this goal?"),
        blocks=(Text((show_invisible(text_of(tx, goal)),)), Fields(facts), Text((how,))),
        footer=((tr("Nothing has started yet."), " ", *other_end), (goal.id,)),
        buttons=(
            Button(f"goal_confirm:{goal.id}", tr("Confirm"), "primary"),
            Button(f"goal_cancel:{goal.id}", tr("Cancel")),
        ),
    )
    post(ctx, tx, thread_of_goal(goal), card, subject=goal_subject(goal.id))


def proposal_meant(tx: Transaction, thread: Thread, person_id: str, text: str) -> Goal | None:
    """Their goal that waits for Confirm here, if the words may give it another end."""
    if not _ONLY_UNTIL.fullmatch(text.strip()):
        return None
    place = {"room": thread.address.room, "root": thread.root}
    return tx.goals.first("-created_at", owner=person_id, status=GoalStatus.PROPOSED, **place)


def move_end(ctx: AppContext, tx: Transaction, actor: Actor, goal: Goal, text: str) -> None:
    """It becomes a new proposal, so that the old card's button cannot confirm the new date."""
    if (end := _end_named(ctx, tx, actor, text)) is None:
        raise Refusal(tr("For another end, reply like this: `until 20 March`"))
    _replace(ctx, tx, goal)
    moved = replace(goal, id=unused_short_id(tx.goals.get), ends_at=end)
    _post_proposal(ctx, tx, actor, tx.goals.add(moved))


def _replace(ctx: AppContext, tx: Transaction, proposal: Goal) -> None:
    tx.goals.update(proposal.id, status=GoalStatus.STOPPED)
    settle_cards(ctx, tx, goal_subject(proposal.id), tr("Replaced"))


def _check_room(ctx: AppContext, tx: Transaction, room: str, root: str, owner: str) -> None:
    if tx.goals.count(room=room, root=root, status=GoalStatus.OPEN):
        raise Refusal(
            tr("This thread has a goal already. Set the new one in a message of its own.")
        )
    if tx.goals.count(owner=owner, status=GoalStatus.OPEN) >= (
        most := ctx.settings.goals.per_person
    ):
        raise Refusal(tr("One person can keep {most} goals open. End one first.", most=most))


def _end_named(ctx: AppContext, tx: Transaction, actor: Actor, text: str) -> datetime | None:
    """Only "until" ends it. "By Friday" is when the chasing begins."""
    zone = actor.person.timezone or ctx.settings.zone
    found = _UNTIL.search(text)
    words = found[1].split() if found else []
    for count in range(len(words), 0, -1):
        with suppress(Unreadable, Impossible):
            when = parse_when(" ".join(words[:count]).rstrip(".") + " at 23:59", zone, tx.now)
            return next_after(when, tx.now)
    return None


def managed_goal(tx: Transaction, actor: Actor, goal_id: str) -> Goal:
    require_scope(actor, Scope.MANAGE)
    if (goal := tx.goals.get(goal_id.lower())) is None:
        raise Missing(tr("There is no goal {id}. `goals` lists the open ones.", id=goal_id))
    if not may_manage_goal(actor.person, goal):
        raise Refusal(tr("Only the requester or an approver can do that."))
    return goal


def _change(tx: Transaction, goal: Goal, status: GoalStatus, actor: Actor | None) -> None:
    tx.goals.update(goal.id, status=status)
    by = {"person": actor.person.id, "door": actor.door} if actor else {}
    record_for_gateway(tx, "goal.changed", {"goal": goal.id, "status": status} | by)


def confirm_goal(ctx: AppContext, tx: Transaction, actor: Actor, goal_id: str) -> None:
    goal = _proposal(tx, actor, goal_id)
    is_deleted = tx.inbox.need(goal.inbox_id).status == InboxStatus.WITHDRAWN
    if is_deleted or min(goal.ends_at, goal.created_at + _PROPOSAL_LIFE) < tx.now:
        raise Refusal(tr("This has expired, so nothing has changed. Ask me again."))
    _check_room(ctx, tx, goal.room, goal.root, goal.owner)
    _change(tx, goal, GoalStatus.OPEN, actor)
    settle_cards(ctx, tx, goal_subject(goal.id), tr("Confirmed by {name}", name=actor.person.name))
    for other in tx.goals.all(room=goal.room, root=goal.root, status=GoalStatus.PROPOSED):
        _replace(ctx, tx, other)
    sleep_until(tx, goal, tx.now + IF_NOTHING_ELSE)
    tx.inbox.update(goal.inbox_id, status=InboxStatus.NEW, crew=GOAL_TURN)
    tx.enqueue(JobKind.TRIAGE_INBOX, goal.inbox_id, person=goal.owner)


def cancel_goal(ctx: AppContext, tx: Transaction, actor: Actor, goal_id: str) -> None:
    goal = _proposal(tx, actor, goal_id)
    _change(tx, goal, GoalStatus.STOPPED, actor)
    settle_cards(ctx, tx, goal_subject(goal.id), tr("Cancelled by {name}", name=actor.person.name))


def _proposal(tx: Transaction, actor: Actor, goal_id: str) -> Goal:
    goal = managed_goal(tx, actor, goal_id)
    if goal.status != GoalStatus.PROPOSED:
        raise Refusal(tr("This was confirmed or withdrawn already."))
    return goal


def close_goal(ctx: AppContext, tx: Transaction, actor: Actor, goal_id: str, *, met: bool) -> None:
    """By a person. A step that still waits is stopped with it."""
    goal = managed_goal(tx, actor, goal_id)
    if goal.status != GoalStatus.OPEN:
        raise Refusal(tr("That has ended already."))
    _change(tx, goal, GoalStatus.MET if met else GoalStatus.STOPPED, actor)
    while step := step_under_way(tx, thread_of_goal(goal)):
        stop_mission(ctx, tx, actor, step.id)
    title = tr("{name} marked this goal as met") if met else tr("{name} stopped this goal")
    _wind_up(ctx, tx, goal, title.format(name=actor.person.name), "", can_go_on=False)


def end_goal(
    ctx: AppContext, tx: Transaction, goal: Goal, status: GoalStatus, why: str = ""
) -> None:
    """By the planner or by a limit. Either may be wrong, so one tap takes it up again."""
    titles = {
        GoalStatus.MET: tr("This goal is met"),
        GoalStatus.STOPPED: tr("I have stopped pursuing this goal"),
        GoalStatus.EXPIRED: tr("This goal has reached its end date, and is not met"),
        GoalStatus.OUT_OF_BUDGET: tr("This goal has used up its budget, and is not met"),
    }
    _change(tx, goal, status, None)
    _wind_up(ctx, tx, goal, titles[status], why, can_go_on=True)


def _wind_up(
    ctx: AppContext, tx: Transaction, goal: Goal, title: str, why: str, *, can_go_on: bool
) -> None:
    cancel_wake(tx, goal)
    thread = thread_of_goal(goal)
    if tx.goals.need(goal.id).status in (GoalStatus.MET, GoalStatus.STOPPED):
        stop_chasing(ctx, tx, missions_in(tx, thread), title)
    footer: list[Line] = [(excerpt(show_invisible(text_of(tx, goal)), 100) + f" · {goal.id}",)]
    owner = person_by_id(ctx, tx, goal.owner)
    if can_go_on and not goal.private and (calling := mentions([owner], thread)):
        footer.append((tr("For") + " ", *calling))
    card = Card(
        title=title,
        blocks=(Text((why,)),) if why else (),
        footer=tuple(footer),
        buttons=(Button(f"goal_resume:{goal.id}", tr("Keep going")),) if can_go_on else (),
    )
    post(ctx, tx, thread, card, subject=goal_subject(goal.id))


def resume_goal(ctx: AppContext, tx: Transaction, actor: Actor, goal_id: str) -> None:
    """With a new budget. If its time is up, it gets as long again."""
    goal = managed_goal(tx, actor, goal_id)
    thread = thread_of_goal(goal)
    if goal_in(tx, thread) or tx.inbox.need(goal.inbox_id).erased_at:
        raise Refusal(tr("This was confirmed or withdrawn already."))
    _check_room(ctx, tx, goal.room, goal.root, goal.owner)
    again = min(goal.ends_at - goal.created_at, ctx.settings.goals.lasts)
    ends_at = goal.ends_at if goal.ends_at > tx.now else tx.now + again
    tx.goals.update(goal.id, began_at=tx.now, ends_at=ends_at, steps_in_a_row=0)
    _change(tx, goal, GoalStatus.OPEN, actor)
    remove_buttons(ctx, tx, goal_subject(goal.id))
    last_day = ends_at.astimezone(actor.person.timezone or ctx.settings.zone).date()
    news = tr("{name} has me keep going, until {day}.", name=actor.person.name, day=day(last_day))
    post(ctx, tx, thread, say(news))
    wake_goal(tx, thread, BY_RESUMING)
