"""A colleague's mail is a request like any other, once the team's own server has proved it."""

from collections.abc import Iterator
from datetime import timedelta

from core.base.i18n import joined, recalled, tr
from core.base.ids import random_id
from core.base.mail_subjects import is_forward
from core.contracts.addresses import EMAIL, Address, Thread
from core.contracts.cards import say
from core.contracts.context import AppContext
from core.contracts.events import Author, Message, Quote
from core.contracts.mail import Envelope, IncomingMail
from core.contracts.mailbox import Mailbox
from core.inbox.receive import receive
from core.outbox.admins import report_to_admins
from core.outbox.queue import direct_threads, post, where_to_decide
from core.people.identity import Person, person_at
from core.people.permissions import has_access
from core.records.mail import OUTSIDE, RECEIVED, envelopes, keep_envelope, log_by_id
from core.records.threads import body_of
from storage.rows import AtLeast, Not
from storage.transaction import Transaction

MOST_IN_AN_HOUR = 30
_ALIKE_IN_A_ROW = 3
_LOOP = tr(
    "Mail from your address keeps coming, as from an autoresponder, so I have not answered "
    "the latest. If it was you, ask me here."
)
_UNPROVED = tr("Nothing proves that a reply by mail was from you, so I left it. Ask me here.")


def colleague(ctx: AppContext, tx: Transaction, mail: IncomingMail) -> Person | None:
    """Whom it claims to be from."""
    return listed_person(ctx, tx, mail.sender)


def listed_person(ctx: AppContext, tx: Transaction, address: str) -> Person | None:
    person = person_at(ctx, tx, EMAIL, address.lower())
    return person if person.handle in ctx.settings.people and has_access(person) else None


def through_the_door(
    ctx: AppContext, tx: Transaction, mailbox: str, mail: IncomingMail, is_old: bool
) -> bool:
    """False if it is no colleague's request. `is_old` says that it came before a restore."""
    person, address = colleague(ctx, tx, mail), Address(EMAIL, mail.sender.lower())
    if person is None:
        return False
    root = next(_roots(tx, address, mail), "")
    if mail.automatic and root:
        return True
    if root and not mail.proved:
        # It quotes what we wrote to them alone, so it must not be shown as new mail.
        _tell_once(ctx, tx, person, "unproved", _UNPROVED)
        return True
    if not mail.proved or mail.automatic or not (root or _is_to_us(ctx, tx, mailbox, mail)):
        return False
    thread, quotes = Thread(address, root), [mail.passed_on] if mail.passed_on else []
    text = mail.own_words
    if root and not is_forward(mail.subject):
        text, quotes = mail.new_text, []
    elif mail.subject and not is_forward(mail.subject):
        quotes += [Quote("the subject of the mail", mail.subject)] if text else []
        text = text or mail.subject
    if _is_a_loop(tx, address, text, bool(quotes or mail.files)):
        _tell_once(ctx, tx, person, "flood", _LOOP)
        return True
    if is_old or mail.problem:
        why = recalled(mail.problem) or tr(
            "It came before I was restored from a backup, and may be answered already."
        )
        lead = tr("I have started nothing for your mail “{subject}”.", subject=mail.subject)
        post(ctx, tx, thread, say(ctx.services.masker.mask(joined(" ", [lead, why]))))
        return True
    message = Message(
        address=address,
        id=random_id(),
        author=Author(id=address.chat),
        text=text,
        direct=True,
        root=root,
        quotes=(*quotes, *(Quote("what was not read", note) for note in mail.notes)),
    )
    if item := receive(ctx, tx, message, mail.files, alone=not root):
        envelope = Envelope(
            mailbox=mailbox,
            message_id=mail.message_id,
            references=mail.references,
            subject=ctx.services.masker.mask(mail.subject),
            parties=(address.chat,),
        )
        keep_envelope(tx, item.id, envelope)
    return True


def _roots(tx: Transaction, address: Address, mail: IncomingMail) -> Iterator[str]:
    for reference in reversed(mail.references):
        ours = tx.posts.first(room=address.room, message=reference)
        if known := ours or tx.inbox.first(id=log_by_id(tx, [reference]), room=address.room):
            yield known.root


def _is_a_loop(tx: Transaction, address: Address, text: str, brings_more: bool) -> bool:
    """Not every autoresponder says that it is one. Left unanswered once, it stops."""
    theirs = {"room": address.room, "user": Not(OUTSIDE)}
    if (
        tx.inbox.count(received_at=AtLeast(tx.now - timedelta(hours=1)), **theirs)
        >= MOST_IN_AN_HOUR
    ):
        return True
    today = AtLeast(tx.now - timedelta(days=1))
    last = tx.inbox.all("-received_at", _ALIKE_IN_A_ROW - 1, received_at=today, **theirs)
    alike = [item for item in last if body_of(tx, item).text == text and item.root != item.message]
    return len(alike) == _ALIKE_IN_A_ROW - 1 and not brings_more


def _is_to_us(ctx: AppContext, tx: Transaction, mailbox: str, mail: IncomingMail) -> bool:
    """A copy of a mail to somebody else asks nothing of us. The mailbox may have an alias."""
    own, to = ctx.settings.mail[mailbox].address.lower(), [one.lower() for one in mail.to]
    is_alias = len(to) == 1 and to[0].endswith("@" + own.rpartition("@")[2])
    is_copy = own in map(str.lower, mail.cc)
    return own in to or (is_alias and not is_copy and listed_person(ctx, tx, to[0]) is None)


def _tell_once(ctx: AppContext, tx: Transaction, person: Person, kind: str, news: str) -> None:
    subject = f"{kind}:{person.id}:{EMAIL}"
    if not tx.outbox.first(subject=subject, created_at=AtLeast(tx.now - timedelta(hours=1))):
        for thread in direct_threads(ctx, tx, person):
            post(ctx, tx, thread, say(news), subject=subject)


def report_bounce(ctx: AppContext, tx: Transaction, mail: IncomingMail) -> bool:
    """True if it is a report or an answer of ours that did not reach a colleague."""
    for bounce in mail.bounces:
        room = Address(EMAIL, bounce.recipient.lower()).room
        if tx.posts.first(room=room, message=mail.references):
            if bounce.is_final:
                news = tr("A message could not be delivered to {chat}.", chat=room)
                card = say(news + " " + ctx.services.masker.mask(bounce.reason))
                report_to_admins(ctx, tx, f"bounce {room}", card)
            return True
    return False


def mail_to_answer(
    ctx: AppContext, tx: Transaction, thread: Thread
) -> tuple[Mailbox, Envelope | None] | None:
    """The mailbox for a post to a colleague, and their last mail in its thread. None for others."""
    boxes = ctx.settings.mail
    if listed_person(ctx, tx, thread.address.chat) is None:
        return None
    theirs = tx.inbox.all(room=thread.address.room, root=thread.root, user=Not(OUTSIDE))
    last = next(reversed(envelopes(tx, [item.id for item in theirs], RECEIVED)), None)
    # A reply to a report should come in where it is heard.
    first = next((box for box in boxes.values() if box.trusted_server), next(iter(boxes.values())))
    return boxes.get(last.mailbox, first) if last else first, last


def way_to_decide(ctx: AppContext, tx: Transaction, thread: Thread) -> str:
    return where_to_decide(ctx, tx, person_at(ctx, tx, EMAIL, thread.address.chat))
