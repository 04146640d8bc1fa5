"""How much one person, or one bot, may send."""

from collections.abc import Sequence
from datetime import timedelta

from core.chat.events import Message
from core.desk import Desk
from core.errors import Refusal
from core.files import File
from storage.rows import AtLeast
from storage.statuses import InboxStatus
from storage.tables.chat import InboxItem
from storage.transaction import Transaction

_BOT_WINDOW = timedelta(hours=1)


def check_limits(
    desk: Desk, tx: Transaction, item: InboxItem, message: Message, files: Sequence[File]
) -> None:
    limits, minute = desk.rules.limits, AtLeast(tx.now - timedelta(minutes=1))
    if tx.inbox.count(person=item.person, received_at=minute) > limits.requests_per_minute:
        told = tx.inbox.count(person=item.person, received_at=minute, status=InboxStatus.REFUSED)
        # Answering every message of a flood would flood the chat as well.
        raise Refusal(
            ""
            if told
            else f"That is over {limits.requests_per_minute} requests in a minute, so I am not "
            "taking this one or further ones for now. Wait a minute, then send them again."
        )
    length = len(message.text) + sum(len(quote.text) for quote in message.quotes)
    if length > limits.message_characters:
        raise Refusal(
            f"That message has {length:,} characters, and I read {limits.message_characters:,} at "
            "most. Attach the text as a file instead."
        )
    sizes = [(a.name, a.size or 0) for a in message.attachments]
    check_files(desk, sizes + [(file.name, len(file.data)) for file in files])


def check_files(desk: Desk, sizes: Sequence[tuple[str, int]]) -> None:
    limits = desk.rules.limits
    if len(sizes) > limits.files:
        raise Refusal(
            f"That is {len(sizes)} files, and one request takes {limits.files} at most. "
            "Send them as several requests."
        )
    for name, size in sizes:
        if size > limits.file_megabytes << 20:
            raise Refusal(
                f"{name} is over {limits.file_megabytes} MB, the most that I read. "
                "Send a smaller file, or only the pages that matter."
            )


def heeds_bot(desk: Desk, tx: Transaction, message: Message) -> bool:
    """Two bots can answer each other for ever, so even an allowed one gets only so many turns."""
    if not message.author.is_bot:
        return True
    bots = desk.rules.bots
    if f"{message.address.platform}:{message.author.id}" not in bots.allow:
        return False
    since = AtLeast(tx.now - _BOT_WINDOW)
    recent = tx.inbox.all("-received_at", bots.turns, room=message.address.room, received_at=since)
    from_bots = [i for i in recent if f"{message.address.platform}:{i.user}" in bots.allow]
    return len(from_bots) < bots.turns
