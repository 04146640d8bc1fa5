"""Stores an outsider's mail as part of a thread, shows it there, and starts its reply.

New mail begins its thread, whose id is known only once the platform has taken the first post. The
rest of its text, its files, its draft and any mail that follows it wait for that.
"""

from dataclasses import dataclass, replace

from core.base.audit import notice, record, record_blob
from core.base.codec import decode, encode
from core.base.errors import Refusal
from core.base.files import File
from core.base.i18n import joined, recalled, tr
from core.base.ids import random_id
from core.base.screening import show_invisible
from core.base.wording import excerpt, listing
from core.contracts.addresses import Thread
from core.contracts.cards import Block, Button, Card, Fields, Text, Verbatim, say
from core.contracts.context import AppContext
from core.contracts.mail import Bounce, Envelope, IncomingMail
from core.missions.mail_replies import crew_for_reply, start_reply
from core.outbox.admins import explain_failure
from core.outbox.queue import MAIL_PREFIX, post, thread_of
from core.people.identity import Person, person_by_id
from core.records.files import keep_file, stored_file
from core.records.goals import BY_MAIL, goal_in, step_under_way, wake_goal
from core.records.mail import OUTSIDE, keep_envelope
from core.records.threads import MessageBody
from storage.statuses import InboxStatus
from storage.tables.chat import InboxItem
from storage.tables.jobs import Job
from storage.transaction import Erased, Transaction

_SHOWN = "mail.shown"
_OTHER_ADDRESS = tr("To send it to another address, tell me which.")
_AT_THE_TOP, _OF_A_PROGRAM = 1200, 300


@dataclass(frozen=True, kw_only=True)
class Plan:
    mailbox: str
    is_answer: bool
    drafts: bool
    follows: str | None
    """An item whose thread is still to begin."""
    remarks: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class _Showing:
    plan: Plan
    sender: str
    subject: str
    heads: tuple[tuple[str, str], ...]
    text: str
    bounces: tuple[Bounce, ...]
    automatic: bool
    can_be_answered: bool


def show_mail(
    ctx: AppContext,
    tx: Transaction,
    plan: Plan,
    mail: IncomingMail,
    identity: Person,
    threads: list[Thread],
    direct: bool,
) -> None:
    """The first of the threads keeps it as context."""
    item_id, mask = random_id(), ctx.services.masker.mask
    ours = {box.address.lower() for box in ctx.settings.mail.values()}
    parties = tuple(
        one for one in mail.reply_to or (mail.sender,) if one and one.lower() not in ours
    )
    files, left_out = _within_limits(ctx, mail.files)
    bounces = tuple(replace(one, reason=mask(one.reason)) for one in mail.bounces)
    text = "\n".join(map(_bounce_line, bounces)) or (mail.new_text if plan.is_answer else mail.text)
    if len(text) > (most := ctx.settings.limits.message_characters):
        left_out.append(tr("Only its first {most:,} characters were read.", most=most))
    text, subject = mask(text[:most]), mask(mail.subject)
    gaps = [*filter(None, [mail.problem]), *left_out, *map(mask, mail.notes)]
    sender = f"{mask(mail.sender_name)} <{mail.sender}>" if mail.sender_name else mail.sender
    elsewhere = [one for one in parties if one.lower() != mail.sender.lower()]
    others = [one for one in (*mail.to, *mail.cc) if one.lower() not in ours]
    heads = {"From": sender, "Reply-To": ", ".join(elsewhere), "Cc": ", ".join(others[:10])}
    lines = [f"{k}: {v}" for k, v in (heads | {"Subject": subject}).items() if v]
    lines += ["(Sent automatically)"] * mail.automatic + ["", text, *(f"[{gap}]" for gap in gaps)]
    thread = threads[0]
    if not thread.root and ctx.settings.platforms[thread.address.platform].is_local:
        thread = replace(thread, root=item_id)
    item = InboxItem(
        id=item_id,
        address=str(thread.address),
        room=thread.address.room,
        root=thread.root,
        message=item_id,
        user=OUTSIDE,
        person=identity.id,
        direct=direct,
        addressed=True,
        link="",
        album="",
        content=tx.store(encode(MessageBody(text="\n".join(lines)))),
        status=InboxStatus.HEARD,
        received_at=tx.now,
    )
    record_blob(tx, tx.inbox.add(item).id, "request.received", item.content, seen=True)
    for file in files:
        keep_file(tx, item.id, replace(file, name=mask(file.name)), attached=True, seen=True)
    if elsewhere:
        other = tr("The mail asks for the reply to go to an address other than its sender's.")
        notice(tx, item.id, "medium", other, on_card=True)
    if left_out:
        notice(tx, item.id, "medium", tr("A part of the mail was not read."), on_card=True)
    envelope = Envelope(
        mailbox=plan.mailbox,
        message_id=mail.message_id,
        references=mail.references,
        subject=subject,
        parties=parties,
        automatic=mail.automatic,
    )
    keep_envelope(tx, item.id, envelope)
    showing = _Showing(
        plan=replace(plan, remarks=(*gaps, *plan.remarks)),
        sender=mail.sender or "?",
        subject=subject,
        heads=tuple((k, v) for k, v in heads.items() if v),
        text="" if bounces else text,
        bounces=bounces,
        automatic=mail.automatic,
        can_be_answered=bool(parties) and not (mail.bounces or mail.problem),
    )
    record(tx, item.id, _SHOWN, encode(showing), seen=True)
    if not plan.follows:
        _post(ctx, tx, item, showing, threads[1:])


def _within_limits(ctx: AppContext, files: tuple[File, ...]) -> tuple[list[File], list[str]]:
    limits = ctx.settings.limits
    kept = [one for one in files if len(one.data) <= limits.file_megabytes << 20][: limits.files]
    if not (rest := [excerpt(one.name) for one in files if one not in kept]):
        return kept, []
    note = tr(
        "Left in the mailbox, because I take {most} files of up to {size} MB: {names}.",
        most=limits.files,
        size=limits.file_megabytes,
        names=excerpt(listing(rest), 500),
    )
    return kept, [note]


def _bounce_line(bounce: Bounce) -> str:
    line = (
        tr("A letter did not reach {address}.")
        if bounce.is_final
        else tr("A letter has not reached {address} yet. The mail server is still trying.")
    )
    return line.format(address=bounce.recipient) + f" {bounce.reason}".rstrip()


def _title(showing: _Showing) -> str:
    if not showing.plan.is_answer:
        subject = excerpt(show_invisible(showing.subject), 120) or tr("(no subject)")
        return tr("Mail from {sender}: {subject}", sender=showing.sender, subject=subject)
    if showing.automatic:
        return tr("Automatic reply from {sender}", sender=showing.sender)
    return tr("Answer from {sender}", sender=showing.sender)


def _beginning(showing: _Showing) -> str:
    """What the top of a chat shows. It ends with a whole word."""
    most, text = _OF_A_PROGRAM if showing.automatic else _AT_THE_TOP, showing.text
    return text if len(text) <= most else text[:most].rsplit(None, 1)[0] + " …"


def _post(
    ctx: AppContext, tx: Transaction, item: InboxItem, showing: _Showing, also: list[Thread]
) -> None:
    plan, remarks = showing.plan, [recalled(one) for one in showing.plan.remarks]
    waiting, goal = step_under_way(tx, thread_of(item)), goal_in(tx, thread_of(item))
    drafts = plan.drafts and showing.can_be_answered and not (waiting or goal)
    if goal and (any(one.is_final for one in showing.bounces) or not showing.automatic):
        wake_goal(tx, thread_of(item), BY_MAIL)
    if waiting and showing.can_be_answered and not showing.automatic:
        remarks.append(tr("The draft above was begun before this mail came."))
    offered = showing.can_be_answered and not (drafts or (plan.is_answer and showing.automatic))
    offered = offered and bool(waiting or not goal)
    offered = offered and crew_for_reply(ctx, tx, item, plan.mailbox) is not None
    in_title = {("From", showing.sender), *[("Subject", showing.subject)] * (not plan.is_answer)}
    heads = tuple(
        (recalled(k), show_invisible(v)) for k, v in showing.heads if (k, v) not in in_title
    )
    text = showing.text if item.root else _beginning(showing)
    blocks: list[Block] = [Fields(heads)] if heads else []
    blocks += [Verbatim(show_invisible(text))] if text else []
    box = ctx.settings.mail.get(plan.mailbox)
    card = Card(
        title=_title(showing),
        blocks=tuple(blocks),
        footer=(
            *((remark,) for remark in remarks),
            (tr("Came in by {name}", name=box.address if box else plan.mailbox),),
        ),
        buttons=(Button(f"reply:{item.id}", tr("Draft a reply")),) if offered else (),
        files=tuple(map(stored_file, tx.files.all(log=item.id))) if item.root else (),
    )
    if showing.bounces:
        card = say(joined("\n", map(_bounce_line, showing.bounces)))
        if any(one.is_final for one in showing.bounces) and not goal:
            card = replace(card, footer=((_OTHER_ADDRESS,),))
    for thread in (thread_of(item), *also):
        post(ctx, tx, thread, card, subject=MAIL_PREFIX + item.id)
    if drafts and item.root:
        _draft(ctx, tx, item, plan)


def _draft(ctx: AppContext, tx: Transaction, item: InboxItem, plan: Plan) -> None:
    box = ctx.settings.mail.get(plan.mailbox)
    if box is None or box.new_mail_crew is None:
        return
    try:
        with tx.savepoint():
            identity = person_by_id(ctx, tx, item.person)
            start_reply(ctx, tx, item, box.new_mail_crew, identity, must=not plan.is_answer)
    except Refusal as refusal:
        remedy = tr(
            "Correct {setting} in config.yaml.", setting=f"mail.{plan.mailbox}.new_mail_crew"
        )
        cause, advice = explain_failure(ctx, tx, str(refusal), remedy, item.person, private=False)
        lead = tr("I could not draft a reply: {cause}", cause=cause)
        post(ctx, tx, thread_of(item), say(lead + " " + advice))


def _showing(tx: Transaction, item: InboxItem) -> _Showing | None:
    try:
        return decode(_Showing, tx.load_json(tx.events.all(log=item.id, kind=_SHOWN)[0].blob))
    except Erased:
        return None


def continue_under_post(ctx: AppContext, tx: Transaction, job: Job) -> None:
    item = tx.inbox.need(job.subject)
    opening = tx.outbox.first(subject=MAIL_PREFIX + item.id)
    last = tx.posts.first("-part", outbox_id=opening.id) if opening else None
    if item.root or not (opening and last and last.message):
        return
    waiting = tx.inbox.all("received_at", room=item.room, root="", user=OUTSIDE)
    place = {"address": opening.address, "room": opening.room, "root": last.root, "link": last.link}
    placed = {item.id}
    for one in (item, *(other for other in waiting if other.id != item.id)):
        showing = _showing(tx, one)
        if showing and (one is item or showing.plan.follows in placed):
            placed.add(one.id)
            tx.inbox.change(place, id=one.id)
            if one is item:
                _post_the_rest(ctx, tx, tx.inbox.need(one.id), showing)
            else:
                _post(ctx, tx, tx.inbox.need(one.id), showing, [])


def _post_the_rest(ctx: AppContext, tx: Transaction, item: InboxItem, showing: _Showing) -> None:
    shown = _beginning(showing)
    rest = "" if shown == showing.text else showing.text[len(shown) - 2 :].strip()
    files = tuple(map(stored_file, tx.files.all(log=item.id)))
    if rest or files:
        block = (
            Verbatim("… " + show_invisible(rest)) if rest else Text((tr("Attached to the mail"),))
        )
        post(ctx, tx, thread_of(item), Card(blocks=(block,), files=files))
    if showing.plan.drafts and showing.can_be_answered:
        _draft(ctx, tx, item, showing.plan)
