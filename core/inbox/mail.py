"""A mail becomes a row, once, and goes to the thread that it belongs in.

An answer goes under our letter, a colleague's request through the door, and the rest is new mail.
"""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from core.base.i18n import tr
from core.base.mail_subjects import is_forward, is_reply
from core.contracts.addresses import EMAIL, Address, Thread
from core.contracts.cards import say
from core.contracts.channels import current_address, top_of
from core.contracts.context import AppContext
from core.contracts.mail import IncomingMail
from core.inbox.limits import outsider_may_start
from core.inbox.mail_door import colleague, report_bounce, through_the_door
from core.inbox.mail_threads import Plan, show_mail
from core.missions.deadlines import stop_chasing
from core.outbox.queue import post, readable_threads, thread_of
from core.people.identity import person_by_id
from core.people.outsiders import service_identity
from core.records.goals import goal_in
from core.records.mail import (
    OUTSIDE,
    WRITTEN,
    envelopes,
    is_known,
    log_by_id,
    log_by_subject,
    mails_in,
    note_once,
)
from core.records.threads import missions_in, report_threads
from storage.restored import last_restore
from storage.rows import AtLeast
from storage.tables.chat import Cursor, InboxItem
from storage.tables.missions import Mission
from storage.transaction import Transaction

SHOWN_PER_DRAFT = 5
"""So many times more mails are shown in an hour than are answered."""
_ALWAYS_SHOWN = 20
_HOUR = timedelta(hours=1)


@dataclass(frozen=True, kw_only=True)
class Arrival:
    mailbox: str
    fingerprint: str
    """The same for a mail wherever and under whichever number a server keeps it."""
    at: datetime
    """By the mail server's clock."""


def position_in(ctx: AppContext, tx: Transaction, mailbox: str) -> str | None:
    row = tx.cursors.first(platform=EMAIL, name=mailbox)
    return row.position if row else None


def move_on(
    ctx: AppContext, tx: Transaction, mailbox: str, position: str, passed: list[str]
) -> None:
    """`passed` are the fingerprints of mails that are never to be handled."""
    for fingerprint in passed:
        note_once(tx, "seen", mailbox, fingerprint)
    if not tx.cursors.change({"position": position}, platform=EMAIL, name=mailbox):
        tx.cursors.add(Cursor(platform=EMAIL, name=mailbox, position=position))


def was_seen(ctx: AppContext, tx: Transaction, arrival: Arrival) -> bool:
    return is_known(tx, "seen", arrival.mailbox, arrival.fingerprint)


def receive_mail(ctx: AppContext, tx: Transaction, arrival: Arrival, mail: IncomingMail) -> None:
    name, box = arrival.mailbox, ctx.settings.mail[arrival.mailbox]
    if not note_once(tx, "seen", name, arrival.fingerprint) or _is_our_own(ctx, tx, mail):
        return
    log = log_by_id(tx, reversed(mail.references))
    if log is None and (mail.references or is_reply(mail.subject) or "[" in mail.subject):
        log = log_by_subject(tx, mail.sender, mail.subject)
    letter, earlier = (tx.missions.get(log), tx.inbox.get(log)) if log else (None, None)
    earlier = earlier if earlier and earlier.user == OUTSIDE else None
    restore = last_restore(tx)
    is_old = restore is not None and arrival.at < restore.at
    is_passed_on = mail.proved and is_forward(mail.subject)
    if (is_passed_on or not (letter or earlier)) and (
        report_bounce(ctx, tx, mail) or through_the_door(ctx, tx, name, mail, is_old)
    ):
        return
    threads = (
        _threads_of(ctx, tx, letter) if letter else [_thread_now(tx, earlier)] if earlier else []
    )
    if not threads and box.new_mail_to:
        threads = [top_of(ctx, current_address(tx, Address.parse(box.new_mail_to)))]
    # One mail to two of our mailboxes is one mail.
    if not threads or not note_once(tx, "shown", arrival.fingerprint):
        return
    identity = service_identity(ctx, tx, f"mail.{name}", box.address)
    # Other people's mail must not crowd out the answer to our letter.
    is_awaited = letter is not None and len(mails_in(tx, threads[0])) < _ALWAYS_SHOWN
    if not is_awaited and _is_flooded(ctx, tx, identity.id, name, threads[0]):
        return
    is_colleague = colleague(ctx, tx, mail) is not None
    by_a_person = not (mail.automatic or mail.bounces or is_colleague)
    remarks = [*_doubts(ctx, tx, mail, letter)]
    if is_old:
        remarks.append(
            tr("It came before I was restored from a backup, and may be answered already.")
        )
    wanted = box.new_mail_crew and by_a_person and not (mail.problem or is_old)
    if (letter or earlier) and not _began_with_mail(tx, threads[0], earlier):
        wanted = False
    if wanted and not outsider_may_start(ctx, tx, identity.id):
        wanted = False
        remarks.append(tr("So much mail has come this hour that I draft no more replies unasked."))
    plan = Plan(
        mailbox=name,
        is_answer=bool(letter or earlier),
        drafts=bool(wanted),
        follows=earlier.id if earlier and not earlier.root else None,
    )
    if by_a_person and plan.is_answer:
        ours = [*filter(None, [letter]), *missions_in(tx, threads[0])]
        outcome = tr("Answered by {sender}", sender=mail.sender)
        stopped = stop_chasing(ctx, tx, _letters_to(tx, ours, mail, letter), outcome)
        if stopped and not goal_in(tx, threads[0]):
            remarks.append(tr("They have answered, so I no longer watch the deadline."))
    direct = letter.private if letter else bool(earlier and earlier.direct)
    show_mail(ctx, tx, replace(plan, remarks=tuple(remarks)), mail, identity, threads, direct)


def _is_our_own(ctx: AppContext, tx: Transaction, mail: IncomingMail) -> bool:
    """As when a letter is copied to the mailbox that sends it."""
    if mail.sender.lower() not in {box.address.lower() for box in ctx.settings.mail.values()}:
        return False
    log = log_by_id(tx, [mail.message_id])
    return bool(log and tx.missions.count(id=log))


def _thread_now(tx: Transaction, item: InboxItem) -> Thread:
    thread = thread_of(item)
    address = current_address(tx, thread.address)
    return thread if address.room == thread.address.room else Thread(address)


def _threads_of(ctx: AppContext, tx: Transaction, letter: Mission) -> list[Thread]:
    requester = person_by_id(ctx, tx, letter.requester)
    threads = report_threads(tx, letter) or [*map(thread_of, tx.inbox.all(id=letter.inbox_id))]
    return [read for one in threads for read in readable_threads(ctx, tx, one, requester)]


def _began_with_mail(tx: Transaction, thread: Thread, earlier: InboxItem | None) -> bool:
    """There, each further mail gets a draft as the first did. Under our own letter it does not."""
    if earlier and not earlier.root:
        return True
    opened = tx.posts.first(room=thread.address.room, message=thread.root)
    return bool(opened and mails_in(tx, thread) and not tx.outbox.need(opened.outbox_id).mission_id)


def _letters_to(
    tx: Transaction, missions: list[Mission], mail: IncomingMail, answered: Mission | None
) -> list[Mission]:
    """A thread may hold letters to others, which are still unanswered."""
    return [
        mission
        for mission in missions
        for letter in envelopes(tx, [mission.id], WRITTEN)
        if (answered and mission.id == answered.id) or letter.is_with([mail.sender])
    ]


def _doubts(
    ctx: AppContext, tx: Transaction, mail: IncomingMail, letter: Mission | None
) -> list[str]:
    doubts = []
    if colleague(ctx, tx, mail) and not mail.proved:
        doubts.append(tr("Nothing proves that this mail is from the colleague whom it names."))
    written = envelopes(tx, [letter.id], WRITTEN) if letter else []
    domains = {party.lower().rpartition("@")[2] for one in written for party in one.parties}
    is_other = domains and mail.sender.lower().rpartition("@")[2] not in domains
    if is_other and not (mail.automatic or mail.bounces or colleague(ctx, tx, mail)):
        doubts.append(tr("Our letter did not go to this sender."))
    return doubts


def _is_flooded(
    ctx: AppContext, tx: Transaction, identity: str, mailbox: str, thread: Thread
) -> bool:
    most, hour = SHOWN_PER_DRAFT * ctx.settings.limits.outsider_requests_per_hour, tx.now - _HOUR
    if tx.inbox.count(person=identity, received_at=AtLeast(hour)) < most:
        return False
    subject = f"flood:{identity}:{thread.address.room}"
    if not tx.outbox.first(subject=subject, created_at=AtLeast(hour)):
        news = tr(
            "Over {most} mails have come to {mailbox} in an hour. I am not showing further ones "
            "for now. They are in the mailbox, unread.",
            most=most,
            mailbox=ctx.settings.mail[mailbox].address,
        )
        post(ctx, tx, top_of(ctx, thread.address), say(news), subject=subject)
    return True
