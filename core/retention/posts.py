"""Our own copies of what was posted. What a chat platform holds is beyond our reach."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress

from core.chat.cards import say
from core.codec import encode
from core.ids import SHORT_ID
from core.outbox.queue import card_of
from core.schedules.finding import id_in, subject_of
from core.wording import ERASED
from storage.rows import AtLeast
from storage.statuses import OutboxStatus, ScheduleStatus
from storage.tables.chat import InboxItem, OutboxItem
from storage.transaction import Erased, Transaction

_PAGE = 500
_OVER = (ScheduleStatus.DELETED, ScheduleStatus.FINISHED)


def blobs_of_posts(tx: Transaction, posts: Iterable[OutboxItem]) -> set[str]:
    blobs = set()
    for post in posts:
        if post.card:
            blobs.add(post.card)
            with suppress(Erased):
                blobs.update(file.blob for file in card_of(tx, post).files)
    return blobs


def blank_posts(tx: Transaction, posts: Iterable[OutboxItem]) -> set[str]:
    """They are never sent or redrawn again. Returns the blobs that they held."""
    cards = list({post.id: post for post in posts if post.card}.values())
    held = blobs_of_posts(tx, cards)
    for post in cards:
        tx.outbox.update(
            post.id,
            card=tx.store(encode(say(ERASED))),
            subject=None,
            version=post.version + 1,
            status=post.status if post.status == OutboxStatus.SENT else OutboxStatus.DROPPED,
        )
    _forget_taps(tx, cards)
    return held


def delete_posts(tx: Transaction, posts: Collection[OutboxItem]) -> set[str]:
    """Returns the blobs that they held."""
    held, ids = blobs_of_posts(tx, posts), tuple(post.id for post in posts)
    _forget_taps(tx, posts)
    tx.posts.remove(outbox_id=ids)
    tx.outbox.remove(id=ids)
    return held


def _forget_taps(tx: Transaction, posts: Collection[OutboxItem]) -> None:
    if ids := tuple(post.id for post in posts):
        tx.buttons.remove(outbox_id=ids)
        tx.questions.remove(outbox_id=ids)


def shows_a_schedule(tx: Transaction, post: OutboxItem) -> bool:
    """Of one that is still there to be paused or changed by its card."""
    if not (post.subject or "").startswith(subject_of("")):
        return False
    schedule = tx.schedules.get(id_in(str(post.subject)))
    return schedule is not None and schedule.status not in _OVER


def answers_to(tx: Transaction, item: InboxItem) -> list[OutboxItem]:
    """What the thread was told, outside any mission, until the next message that is kept."""
    thread = {"room": item.room, "root": item.root}
    since = AtLeast(item.received_at)
    following = tx.inbox.first("received_at", erased_at=None, received_at=since, **thread)
    return [
        post
        for post in tx.outbox.all("id", None, mission_id=None, created_at=since, **thread)
        if (following is None or post.created_at <= following.received_at)
        and not shows_a_schedule(tx, post)
    ]


def posts_naming(tx: Transaction, missions: Collection[str]) -> list[int]:
    """Listings, receipts and copies in other threads name the mission that they quote."""
    wanted, found, start = set(missions), [], 0
    while page := tx.outbox.all("id", _PAGE, mission_id=None, id=AtLeast(start)):
        for blob in tx.blobs.all(id=tuple(post.card for post in page if post.card)):
            if not wanted.isdisjoint(re.findall(rf"\b{SHORT_ID}\b", blob.data.decode())):
                found += [post for post in page if post.card == blob.id]
        start = page[-1].id + 1
    return [post.id for post in found if not shows_a_schedule(tx, post)]
