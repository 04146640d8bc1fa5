"""A message is edited or deleted after we stored it."""

from dataclasses import replace

from core.audit import record, record_blob
from core.chat.cards import say
from core.chat.events import Message, MessageDeleted
from core.codec import encode
from core.commands.dispatch import parse_command
from core.desk import Desk
from core.inbox.items import said_in, thread_of
from core.inbox.receiving import receive, triage_again
from core.models.ledger import close_lost_calls
from core.outbox.queue import post
from storage.runner import cancel_jobs
from storage.statuses import LIVE, InboxStatus
from storage.tables.chat import InboxItem
from storage.transaction import Transaction


def _lead_of(tx: Transaction, item: InboxItem) -> InboxItem:
    tx.lock(item.joined_to or item.id)
    return tx.inbox.need(item.joined_to or item.id)


def note_edit(desk: Desk, tx: Transaction, message: Message) -> None:
    """Until work starts, the new text counts. Afterwards an edit starts nothing twice."""
    item = tx.inbox.first(room=message.address.room, message=message.id)
    if item is None:
        # People forget the mention, and add it afterwards.
        if message.addressed and not message.direct:
            receive(desk, tx, message)
        return
    said, lead = said_in(tx, item), _lead_of(tx, item)
    text = desk.masker.mask(message.text[: desk.rules.limits.message_characters])
    if text == said.text or item.user != message.author.id:
        return
    content = tx.store(encode(replace(said, text=text)))
    tx.inbox.update(item.id, content=content)
    record_blob(tx, lead.id, "request.edited", content, seen=True)
    if lead.status == InboxStatus.NEW and (lead.crew is None or parse_command(desk, text)):
        triage_again(desk, tx, replace(lead, album=""))
    else:
        _tell(desk, tx, lead, "You edited the request after I had started, so I am using the first")


def note_deletion(desk: Desk, tx: Transaction, deleted: MessageDeleted) -> None:
    item = tx.inbox.first(room=deleted.address.room, message=deleted.id)
    if item is None or item.status == InboxStatus.WITHDRAWN:
        return
    lead = _lead_of(tx, item)
    tx.inbox.update(item.id, status=InboxStatus.WITHDRAWN)
    record(tx, lead.id, "request.deleted", {"message": item.message})
    if lead.status != InboxStatus.NEW:
        _tell(desk, tx, lead, "The request was deleted after I had started. I am still using its")
    elif lead.id != item.id:
        triage_again(desk, tx, replace(lead, album=""))
    else:
        cancel_jobs(tx, item.id)
        close_lost_calls(desk, tx, item.id)
        if heir := tx.inbox.first("received_at", joined_to=item.id, status=InboxStatus.JOINED):
            tx.inbox.change({"joined_to": heir.id}, joined_to=item.id)
            tx.inbox.update(heir.id, status=InboxStatus.NEW, joined_to=None)
            triage_again(desk, tx, heir)


def _tell(desk: Desk, tx: Transaction, item: InboxItem, beginning: str) -> None:
    if tx.missions.count(inbox_id=item.id, status=LIVE):
        remedy = "Use Request changes on the card, or write stop to end the work."
        post(desk, tx, thread_of(item), say(f"{beginning} wording. {remedy}"))
