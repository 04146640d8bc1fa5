"""Sends one outbox item: part by part, going on from wherever the last attempt stopped."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from core.chat.addresses import Thread
from core.chat.cards import Card
from core.chat.contract import ChatAdapter, Posted, Undeliverable
from core.desk import Desk
from core.files import File, StoredFile
from core.outbox import outcomes
from core.outbox.queue import UNOPENED, card_of, thread_of
from core.outbox.splitting import Part, split
from storage.tables.chat import OutboxItem, Post
from storage.transaction import Transaction


@dataclass(frozen=True)
class Parcel:
    item: OutboxItem
    card: Card
    posts: dict[int, Post]


def parcel_of(tx: Transaction, item: OutboxItem) -> Parcel:
    posts = {post.part: post for post in tx.posts.all(outbox_id=item.id)} if item.card else {}
    return Parcel(item, card_of(tx, item), posts)


async def deliver(
    desk: Desk, adapter: ChatAdapter, parcel: Parcel, pace: Callable[[], Awaitable[None]]
) -> None:
    """Raises `DeliveryError`."""
    item, thread = parcel.item, thread_of(parcel.item)
    if item.react_to:
        await adapter.react(thread, item.react_to)
        await desk.write(outcomes.finish_item, item)
    elif item.private_to or thread.address.chat.startswith(UNOPENED):
        await _deliver_privately(desk, adapter, parcel, thread)
    elif item.sent_version:
        last = (await _parts(adapter, parcel))[-1]
        message = parcel.posts[max(parcel.posts)].message
        if isinstance(last, Card) and message:
            await pace()
            await adapter.edit(thread, message, last)
        await desk.write(outcomes.finish_item, item)
    else:
        parts = await _parts(adapter, parcel)
        for number, part in enumerate(parts):
            await _post_part(desk, adapter, parcel, number, part, number == len(parts) - 1, pace)


async def _parts(adapter: ChatAdapter, parcel: Parcel) -> list[Part]:
    redrawn = parcel.item.subject is not None
    return await asyncio.to_thread(split, parcel.card, adapter.fits, redrawn=redrawn)


async def _post_part(
    desk: Desk,
    adapter: ChatAdapter,
    parcel: Parcel,
    number: int,
    part: Part,
    last: bool,
    pace: Callable[[], Awaitable[None]],
) -> None:
    item, thread, earlier = parcel.item, thread_of(parcel.item), parcel.posts.get(number)
    if earlier and earlier.message:
        return
    key = f"{item.key}p{number}"
    posted: Posted | None = None
    doubtful = earlier and (earlier.in_doubt or earlier.unknown_outcomes)
    if earlier and doubtful and desk.platforms[thread.address.platform].reads_history:
        posted = await _look_for(adapter, thread, key, earlier)
    if posted and isinstance(part, Card) and last and item.version > 1:
        # What got through may show an older state of the card.
        await adapter.edit(thread, posted.id, part)
    if posted is None:
        if isinstance(part, StoredFile):
            blob = part.blob
            part = File(part.name, part.media_type, await desk.db.read(lambda tx: tx.load(blob)))
        await pace()
        await desk.write(outcomes.begin_part, item, number)
        if isinstance(part, File):
            posted = await adapter.upload(thread, part, key)
        else:
            posted = await adapter.post(thread, part, key)
    await desk.write(outcomes.finish_part, item, number, posted, last)


async def _look_for(adapter: ChatAdapter, thread: Thread, key: str, earlier: Post) -> Posted | None:
    try:
        return await adapter.find(thread, key, earlier.started_at)
    except Undeliverable:
        # Without the right to read history, a duplicate is better than a loss.
        return None


async def _deliver_privately(
    desk: Desk, adapter: ChatAdapter, parcel: Parcel, thread: Thread
) -> None:
    item, platform = parcel.item, desk.platforms[thread.address.platform]
    user = item.private_to or thread.address.chat.removeprefix(UNOPENED)
    try:
        if item.private_to and platform.has_whispers and adapter.fits(parcel.card):
            await adapter.whisper(thread, user, parcel.card)
            await desk.write(outcomes.finish_item, item)
        elif item.private_to and adapter.fits(parcel.card):
            # Posting it from here keeps the thread at hand, in case the person cannot be reached.
            chat = await adapter.direct_chat(user)
            await adapter.post(Thread(chat), parcel.card, item.key)
            await desk.write(outcomes.finish_item, item)
        else:
            await desk.write(outcomes.send_directly, item, user, await adapter.direct_chat(user))
    except Undeliverable:
        if not item.private_to:
            raise
        await desk.write(outcomes.ask_for_direct_message, item)
