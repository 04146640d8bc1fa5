"""A message is edited or deleted after we stored it."""

from dataclasses import replace

from core.audit import record, record_blob
from core.chat.cards import say
from core.chat.events import Message, MessageDeleted
from core.codec import decode
from core.commands.dispatch import parse_command
from core.desk import Desk
from core.errors import Refusal
from core.inbox.items import Said, masked, parts_of, restate, said_in, thread_of
from core.inbox.joining import stop_triage, triage_again
from core.inbox.limits import check_size
from core.inbox.receiving import receive
from core.outbox.queue import post, react
from storage.statuses import LIVE, InboxStatus
from storage.tables.chat import InboxItem
from storage.transaction import Transaction

_NOT_TAKEN_UP = (InboxStatus.NEW, InboxStatus.IGNORED)


def _lead_of(tx: Transaction, item: InboxItem) -> InboxItem:
    return tx.inbox.need(item.joined_to or item.id)


def note_edit(desk: Desk, tx: Transaction, message: Message) -> None:
    """Until work starts, the new text counts. Afterwards an edit starts nothing twice."""
    item = tx.inbox.first(room=message.address.room, message=message.id)
    if item is None:
        # People forget the mention, and add it afterwards.
        if message.addressed and not message.direct:
            receive(desk, tx, message)
        return
    lead, said, text = _lead_of(tx, item), said_in(tx, item), masked(desk, message).text
    called = message.addressed and not item.addressed and lead.status in _NOT_TAKEN_UP
    if (text == said.text and not called) or item.user != message.author.id or item.erased_at:
        return
    try:
        check_size(desk, message, ())
    except Refusal as refusal:
        if lead.addressed:
            post(desk, tx, thread_of(lead), say(f"I have not read the edit. {refusal}"))
        return
    content = restate(tx, item.id, replace(said, text=text))
    record_blob(tx, lead.id, "request.edited", content, seen=True)
    if called:
        tx.inbox.update(lead.id, addressed=True, status=InboxStatus.NEW)
        react(desk, tx, thread_of(item), item.message)
    elif lead.status != InboxStatus.NEW:
        _tell(desk, tx, lead, "You edited the request after I had started, so I am using the first")
        return
    if item.id == lead.id:
        command = parse_command(desk, text)
        tx.inbox.update(lead.id, crew=command.target if command and command.name == "run" else None)
    triage_again(desk, tx, lead)


def note_deletion(desk: Desk, tx: Transaction, deleted: MessageDeleted) -> None:
    item = tx.inbox.first(room=deleted.address.room, message=deleted.id)
    if item is None or item.status == InboxStatus.WITHDRAWN:
        return
    lead = _lead_of(tx, item)
    tx.inbox.update(item.id, status=InboxStatus.WITHDRAWN)
    record(tx, lead.id, "request.deleted", {"message": item.message})
    if lead.status != InboxStatus.NEW:
        _tell(desk, tx, lead, "The request was deleted after I had started. I am still using its")
        return
    stop_triage(desk, tx, lead)
    tx.files.remove(log=lead.id)
    if heir := (lead if lead.id != item.id else _pass_on(tx, lead)):
        _want_files_again(tx, heir)
        triage_again(desk, tx, heir)


def _pass_on(tx: Transaction, lead: InboxItem) -> InboxItem | None:
    """Make the first of the messages that joined a withdrawn one the request."""
    joined = tx.inbox.all("received_at", joined_to=lead.id, status=InboxStatus.JOINED)
    if not joined:
        return None
    heir, *others = joined
    inherited = {"addressed": lead.addressed, "continues": lead.continues}
    tx.inbox.update(heir.id, status=InboxStatus.NEW, joined_to=None, **inherited)
    for other in others:
        tx.inbox.update(other.id, joined_to=heir.id)
        record_blob(tx, heir.id, "request.received", other.content, seen=True)
    return tx.inbox.need(heir.id)


def _want_files_again(tx: Transaction, lead: InboxItem) -> None:
    """Fetched files do not say which message they came with, so the rest are fetched afresh."""
    for part in parts_of(tx, replace(lead, continues=None)):
        arrival = tx.events.all("seq", 1, log=part.id)[0]
        attachments = decode(Said, tx.load_json(arrival.blob)).attachments
        if attachments:
            said = replace(said_in(tx, part), attachments=attachments)
            restate(tx, part.id, said)


def _tell(desk: Desk, tx: Transaction, item: InboxItem, beginning: str) -> None:
    if tx.missions.count(inbox_id=item.id, status=LIVE):
        remedy = "Use Request changes on the card, or write stop to end the work."
        post(desk, tx, thread_of(item), say(f"{beginning} wording. {remedy}"))
