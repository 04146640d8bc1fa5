"""A post whose answer was lost has no id on record, until somebody taps it."""

from dataclasses import replace

from core.chat.events import Tap
from core.desk import Desk
from core.ids import random_id
from storage.statuses import OutboxStatus
from storage.tables.chat import OutboxItem, Post
from storage.transaction import Transaction


def original_of_copy(desk: Desk, tx: Transaction, tap: Tap) -> OutboxItem | None:
    """The item behind the tapped post, if that is a copy which no edit would reach."""
    room = tap.address.room
    if not tap.post or tx.posts.first(room=room, message=tap.post):
        return None
    button = tx.buttons.first(button=tap.button, room=room)
    item = tx.outbox.get(button.outbox_id) if button else None
    return item if item and item.subject and tx.blobs.count(id=item.card) else None


def adopt_copy(desk: Desk, tx: Transaction, tap: Tap) -> None:
    """Give the copy an item of its own, which is redrawn now and with the original from here on."""
    original = original_of_copy(desk, tx, tap)
    if original is None or original.card is None:
        return
    twin = replace(
        original,
        id=0,
        key=random_id(),
        card=tx.store(tx.load(original.card)),
        status=OutboxStatus.PENDING,
        version=2,
        sent_version=1,
        attempts=0,
        not_before=None,
        error=None,
    )
    post = Post(
        outbox_id=tx.outbox.add(twin).id,
        part=0,
        room=original.room,
        root=original.root or tap.post,
        message=tap.post,
        started_at=tx.now,
        in_doubt=False,
    )
    tx.posts.add(post)
