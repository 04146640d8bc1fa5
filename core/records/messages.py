"""What an inbox item says, alone or with the messages that belong to it."""

from dataclasses import dataclass, replace

from core.base.codec import decode, encode
from core.base.wording import ERASED
from core.contracts.addresses import Address, Thread
from core.contracts.context import AppContext
from core.contracts.events import Attachment, Message, Quote
from core.people.identity import Actor, person_by_id
from storage.statuses import InboxStatus
from storage.tables.chat import InboxItem
from storage.transaction import Transaction


@dataclass(frozen=True, kw_only=True)
class MessageBody:
    text: str
    quotes: tuple[Quote, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    question: str = ""
    """What the bot asked in return."""


def masked(ctx: AppContext, message: Message) -> Message:
    """The message as we keep it: without secrets, and cut off where it is too long to be taken."""
    mask, most = ctx.services.masker.mask, ctx.settings.limits.message_characters
    return replace(
        message,
        text=mask(message.text[:most]),
        quotes=tuple(Quote(mask(q.source), mask(q.text[:most])) for q in message.quotes),
        attachments=tuple(replace(file, name=mask(file.name)) for file in message.attachments),
    )


def body_of(tx: Transaction, item: InboxItem) -> MessageBody:
    return (
        MessageBody(text=ERASED)
        if item.erased_at
        else decode(MessageBody, tx.load_json(item.content))
    )


def update_body(tx: Transaction, item_id: str, said: MessageBody) -> str:
    """Returns the new blob. An old one that no log points to could never be erased, so it goes."""
    old, content = tx.inbox.need(item_id).content, tx.store(encode(said))
    tx.inbox.update(item_id, content=content)
    if not tx.events.first(blob=old):
        tx.blobs.remove(id=old)
    return content


def parts_of(tx: Transaction, item: InboxItem) -> list[InboxItem]:
    """The item, the ones that it continues, and those that joined any of them. Oldest first."""
    earlier = parts_of(tx, tx.inbox.need(item.continues)) if item.continues else []
    joined = tx.inbox.all("received_at", joined_to=item.id, status=InboxStatus.JOINED)
    return [*earlier, item, *joined]


def thread_of(item: InboxItem) -> Thread:
    return Thread(Address.parse(item.address), item.root)


def author_of(ctx: AppContext, tx: Transaction, item: InboxItem) -> Actor:
    thread = thread_of(item)
    return Actor(
        person=person_by_id(ctx, tx, item.person),
        door=thread.address.platform,
        user=item.user,
        thread=thread,
        direct=item.direct,
    )
