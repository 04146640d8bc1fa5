"""Starts the draft of a reply to a mail, by itself or at a tap."""

from core.approvals.deciding import cast_vote
from core.base.errors import Refusal
from core.base.i18n import in_language, tr
from core.contracts.context import AppContext
from core.contracts.events import Quote
from core.missions.start import create_mission, find_crew, start_mission
from core.outbox.queue import MAIL_PREFIX, remove_buttons, thread_of
from core.people.identity import Actor, Person
from core.people.language import language_at
from core.people.permissions import require_member
from core.records.content import (
    Brief,
    current_revision,
    deliverable_approval,
    is_crew_work,
)
from core.records.goals import step_under_way
from core.records.mail import RECEIVED, WRITTEN, envelopes
from core.records.threads import body_of, missions_in
from storage.statuses import ApprovalStatus, Choice
from storage.tables.chat import InboxItem
from storage.transaction import Transaction

_SOURCE = "the mail to answer, from outside the team"
_OR_NOTHING = "If it needs no answer, as with plain thanks, leave the reply's body empty."


def crew_for_reply(ctx: AppContext, tx: Transaction, item: InboxItem, mailbox: str) -> str | None:
    """The crew that wrote the thread's last letter, or else the mailbox's."""
    letters = (one for one in missions_in(tx, thread_of(item))[::-1] if is_crew_work(one))
    wrote = (one.crew for one in letters if tx.events.count(log=one.id, kind=WRITTEN))
    box = ctx.settings.mail.get(mailbox)
    return next(filter(None, [*wrote, *((box.new_mail_crew, *box.crews) if box else ())]), None)


def start_reply(
    ctx: AppContext, tx: Transaction, item: InboxItem, crew: str, requester: Person, *, must: bool
) -> None:
    """Without `must`, the crew may find that no reply is needed. Raises `Refusal`."""
    thread, mail = thread_of(item), envelopes(tx, [item.id], RECEIVED)[0]
    task = tr("Answer the mail from {sender}", sender=", ".join(mail.parties))
    objective = in_language(task, language_at(ctx, tx, thread.address))
    brief = Brief(
        objective=objective,
        request=objective if must else f"{objective}. {_OR_NOTHING}",
        quotes=(Quote(_SOURCE, body_of(tx, item).text),),
        unvouched=(_SOURCE,),
        origin=item.address,
        answers=mail,
    )
    found = find_crew(ctx, tx, crew, thread.address)
    mission = create_mission(
        ctx, tx, found, brief, requester, [thread], private=item.direct, item=item
    )
    start_mission(ctx, tx, mission)


def draft_reply(ctx: AppContext, tx: Transaction, actor: Actor, item_id: str) -> None:
    require_member(ctx, tx, actor)
    item, mails = tx.inbox.need(item_id), envelopes(tx, [item_id], RECEIVED)
    crew = crew_for_reply(ctx, tx, item, mails[0].mailbox) if mails else None
    if crew is None:
        raise Refusal(tr("I cannot answer this one unasked. Tell me here what to write."))
    if tx.missions.count(inbox_id=item.id):
        raise Refusal(tr("A reply to this mail has been drafted already."))
    mission = step_under_way(tx, thread_of(item))
    approval = deliverable_approval(tx, mission.id) if mission else None
    if approval and approval.status == ApprovalStatus.PENDING:
        language = language_at(ctx, tx, thread_of(item).address)
        note = in_language(tr("Answer the newer mail too."), language)
        cast_vote(ctx, tx, actor, current_revision(tx, approval).id, Choice.REQUEST_CHANGES, note)
    elif mission:
        raise Refusal(tr("I am still working on that. Tell me again once the draft is here."))
    else:
        start_reply(ctx, tx, item, crew, actor.person, must=True)
    remove_buttons(ctx, tx, MAIL_PREFIX + item.id)
