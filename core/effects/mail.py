"""Sends an approved letter from the team's mailbox, or files it there under Drafts."""

from dataclasses import replace
from datetime import timedelta

from core.base.audit import record_blob
from core.base.errors import Refusal
from core.base.files import File
from core.base.i18n import joined, recalled, tr
from core.base.mail_addresses import address_header, addresses_in, recipients, recipients_header
from core.base.mime import mail_bytes
from core.base.wording import listing, moment
from core.contracts.cards import say
from core.contracts.content import MAIL_KINDS, Content, Effect
from core.contracts.context import AppContext, Attempt
from core.contracts.effects import FAILED, SENT, Outcome
from core.contracts.mail import Envelope
from core.contracts.mailbox import Mailbox
from core.effects.handler import EffectHandler
from core.outbox.admins import report_to_admins
from core.outbox.queue import MAIL_PREFIX, remove_buttons
from core.records.content import approval_behind, brief_of, current_content
from core.records.mail import keep_envelope, last_mail_with, log_by_id
from storage.statuses import JobKind
from storage.tables.approvals import Approval, Dispatch
from storage.tables.jobs import Job
from storage.transaction import Erased, Transaction

SEND, DRAFT = "mail", "mail_draft"
_PREFIX = "mail."
_SOURCE = "dispatch.mail"
_FILE_AGAIN_AFTER = (timedelta(seconds=10), timedelta(minutes=5), timedelta(hours=1))


def in_mail_thread(tx: Transaction, approval: Approval, content: Content) -> Content:
    """With the mails that it answers, which depend on whom it goes to."""
    mission, to = tx.missions.need(approval.mission_id), dict(content.fields).get("To", "")
    earlier = last_mail_with(tx, mission, addresses_in(to))
    return replace(content, references=earlier.chain if earlier else ())


def _route(
    ctx: AppContext, tx: Transaction, approval: Approval, content: Content
) -> tuple[str, str] | None:
    """The way and the mailbox's name. A reply leaves from the mailbox that was written to."""
    if not (boxes := ctx.settings.mail):
        return None
    mission, to = tx.missions.need(approval.mission_id), dict(content.fields).get("To", "")
    brief = brief_of(tx, mission)
    fitting = [name for name, box in boxes.items() if mission.crew in box.crews]
    if brief.mail_to:
        return SEND, (fitting or [*boxes])[0]
    if approval.kind not in MAIL_KINDS:
        return None
    for mail in filter(None, [last_mail_with(tx, mission, addresses_in(to)), brief.answers]):
        box = boxes.get(mail.mailbox)
        if box and (mail.mailbox in fitting or mission.crew == box.new_mail_crew):
            fitting.insert(0, mail.mailbox)
    if not fitting:
        return None
    return SEND if to and boxes[fitting[0]].on_approval == "send" else DRAFT, fitting[0]


def _mailbox(ctx: AppContext, row: Dispatch) -> Mailbox:
    return ctx.settings.mail[row.name.removeprefix(_PREFIX)]


def _message_id(row: Dispatch) -> str:
    """The same for every attempt."""
    return f"<{row.id}@{row.target.rpartition('@')[2]}>"


def _recipients(tx: Transaction, row: Dispatch) -> list[str]:
    fields = dict(current_content(tx, approval_behind(tx, row)).fields)
    named = (address for label in ("To", "Cc") for _, address in recipients(fields.get(label, "")))
    return list(dict.fromkeys(named))


def _written(ctx: AppContext, tx: Transaction, row: Dispatch) -> tuple[list[str], bytes]:
    source = tx.events.all(log=row.mission_id, kind=_SOURCE)[0]
    return _recipients(tx, row), tx.load(source.blob)


def sender_header(ctx: AppContext, box: Mailbox) -> str:
    return address_header(box.name or ctx.settings.team.name, box.address)


def letter_bytes(tx: Transaction, content: Content, headers: dict[str, str]) -> bytes:
    from email.utils import format_datetime

    threading = {
        "In-Reply-To": "".join(content.references[-1:]),
        "References": "\n ".join(content.references),
    }
    files = [File(file.name, file.media_type, tx.load(file.blob)) for file in content.files]
    headers = headers | threading | {"Date": format_datetime(tx.now)}
    return mail_bytes(headers, content.title, content.body, files)


def recipient_headers(content: Content) -> dict[str, str]:
    """Raises `Refusal`."""
    return {name: recipients_header(dict(content.fields).get(name, "")) for name in ("To", "Cc")}


class _Letter(EffectHandler):
    way: str

    def targets(
        self, ctx: AppContext, tx: Transaction, approval: Approval, content: Content
    ) -> dict[str, str]:
        way, name = _route(ctx, tx, approval, content) or ("", "")
        return {_PREFIX + name: ctx.settings.mail[name].address} if way == self.way else {}

    def start(self, ctx: AppContext, tx: Transaction, row: Dispatch) -> Outcome | None:
        """The mail is written once, so that the receipt covers the very bytes of every attempt."""
        if row.proof:
            return None
        content = current_content(tx, approval_behind(tx, row))
        try:
            headers = {"From": sender_header(ctx, _mailbox(ctx, row))} | recipient_headers(content)
        except Refusal as refusal:
            return Outcome(FAILED, str(refusal))
        source = letter_bytes(tx, content, headers | {"Message-ID": _message_id(row)})
        record_blob(tx, row.mission_id, _SOURCE, tx.store(source), seen=True)
        envelope = Envelope(
            mailbox=row.name.removeprefix(_PREFIX),
            message_id=_message_id(row),
            references=content.references,
            subject=content.title,
            parties=tuple(_recipients(tx, row)),
            is_ours=True,
        )
        keep_envelope(tx, row.mission_id, envelope)
        if answered := log_by_id(tx, content.references[-1:]):
            remove_buttons(ctx, tx, MAIL_PREFIX + answered)
        tx.dispatches.update(row.id, proof={"message_id": envelope.message_id})
        return None


class SendMail(_Letter):
    way = SEND

    def words(self, effect: Effect, *, in_full: bool) -> str:
        return tr("sent from {mailbox}", mailbox=effect.target)

    def doubt(self) -> str:
        return tr("Sent again, it may arrive twice. The recipient or your mail provider can tell.")

    async def send(self, ctx: AppContext, row: Dispatch) -> Outcome:
        return await ctx.services.mail.send(_mailbox(ctx, row), *await ctx.read(_written, row))

    def after_sent(self, tx: Transaction, row: Dispatch) -> None:
        # Apart from the sending, so that a slow or broken mailbox cannot put that in doubt.
        tx.enqueue(JobKind.FILE_SENT_MAIL, row.id)


class FileDraft(_Letter):
    way = DRAFT

    def words(self, effect: Effect, *, in_full: bool) -> str:
        if in_full:
            return tr("filed under Drafts in {mailbox}, and not sent", mailbox=effect.target)
        return tr("filed under Drafts in {mailbox}", mailbox=effect.target)

    async def send(self, ctx: AppContext, row: Dispatch) -> Outcome:
        _, source = await ctx.read(_written, row)
        return await ctx.services.mail.file(_mailbox(ctx, row), "Drafts", _message_id(row), source)


def mail_news(ctx: AppContext, tx: Transaction, row: Dispatch) -> str:
    """For the thread, once the letter has been sent or filed."""
    if row.way == DRAFT:
        return tr(
            "Nothing has been sent. It is under Drafts in {mailbox}. Once you send it from there, "
            "the answer will appear here.",
            mailbox=row.target,
        )
    refused = {address.lower() for address in addresses_in(row.detail)}
    named = _recipients(tx, row)
    reached = [address for address in named if address.lower() not in refused] or named
    sent = tr(
        "Sent to {to} on {time}.", to=listing(reached), time=moment(tx.now, ctx.settings.zone)
    )
    return joined(
        " ", filter(None, [sent, recalled(row.detail), tr("An answer will appear here.")])
    )


async def file_sent_copy(ctx: AppContext, job: Job) -> None:
    row = await ctx.db.read(lambda tx: tx.dispatches.need(job.subject))
    try:
        box, (_, source) = _mailbox(ctx, row), await ctx.read(_written, row)
    except (KeyError, Erased):
        return
    outcome = await ctx.services.mail.file(box, "Sent", _message_id(row), source)
    if outcome.status != SENT:
        await Attempt(ctx=ctx, job=job, person="", crew="").write(_file_later, job, row, outcome)


def _file_later(ctx: AppContext, tx: Transaction, job: Job, row: Dispatch, last: Outcome) -> None:
    tried = (job.details or {}).get("tried", 0)
    if tried < len(_FILE_AGAIN_AFTER):
        at = tx.now + _FILE_AGAIN_AFTER[tried]
        tx.enqueue(JobKind.FILE_SENT_MAIL, row.id, at=at, details={"tried": tried + 1})
        return
    news = tr(
        "The letter of {id} was sent, but no copy could be filed under Sent in {mailbox}.",
        id=row.mission_id,
        mailbox=row.target,
    )
    card = say(news + " " + ctx.services.masker.mask(last.detail))
    report_to_admins(ctx, tx, f"sent copy {row.target}", card, mission=row.mission_id)
