"""Fetches what a request points to: its files, and the thread that it stands in."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

from core.attempt import Attempt
from core.audit import notice, record_blob
from core.chat.cards import say
from core.chat.contract import ChatAdapter, DeliveryError, TryLater, Undeliverable
from core.chat.events import Attachment, Quote
from core.desk import Desk
from core.files import File
from core.inbox.items import parts_of, restate, said_in, thread_of
from core.inbox.limits import check_files
from core.missions.files import keep_file
from core.missions.threads import missions_in
from core.outbox.queue import post
from storage.runner import Superseded
from storage.tables.chat import InboxItem
from storage.transaction import Transaction

Result = TypeVar("Result")

MOST_THREAD_MESSAGES = 50
_TRIES = 4
_THREAD_READ = "request.thread_read"


async def collect(attempt: Attempt, item: InboxItem) -> None:
    """Each result is stored as it comes, so a second attempt fetches only what is missing."""
    desk, thread = attempt.desk, thread_of(item)
    wanted, unread_thread = await desk.read(_missing, item)
    limit = desk.rules.limits.file_megabytes << 20

    async def download(part: InboxItem, attachment: Attachment) -> None:
        try:
            data = await _patiently(desk, item, lambda chat: chat.download(attachment, limit))
            await attempt.write(_keep, item, part, attachment, data)
        except DeliveryError as error:
            await attempt.write(_give_up_on, item, part, attachment, str(error))

    try:
        async with asyncio.TaskGroup() as downloads:
            for part, attachment in wanted:
                downloads.create_task(download(part, attachment))
    except* Superseded:
        raise Superseded from None
    if unread_thread:
        try:
            quotes = await _patiently(
                desk,
                item,
                lambda chat: chat.read_thread(thread, item.message, MOST_THREAD_MESSAGES),
            )
        except DeliveryError as error:
            quotes = [Quote("the gateway", f"The thread above could not be read. {error}")]
        await attempt.write(_keep_thread, item, quotes)


def _missing(
    desk: Desk, tx: Transaction, item: InboxItem
) -> tuple[list[tuple[InboxItem, Attachment]], bool]:
    wanted = [(part, one) for part in parts_of(tx, item) for one in said_in(tx, part).attachments]
    kept = [(file.name, file.size) for file in tx.files.all(log=item.id, attached=True)]
    check_files(desk, [*kept, *((one.name, one.size or 0) for one in {one for _, one in wanted})])
    return wanted, _has_unread_thread(desk, tx, item)


def needs_collecting(desk: Desk, tx: Transaction, item: InboxItem) -> bool:
    attached = any(said_in(tx, part).attachments for part in parts_of(tx, item))
    return attached or _has_unread_thread(desk, tx, item)


def _has_unread_thread(desk: Desk, tx: Transaction, item: InboxItem) -> bool:
    thread = thread_of(item)
    return (
        item.root != item.message
        and not item.continues
        and desk.platforms[thread.address.platform].reads_history
        and not missions_in(tx, thread)
        and not tx.events.first(log=item.id, kind=_THREAD_READ)
    )


async def _patiently(
    desk: Desk, item: InboxItem, fetch: Callable[[ChatAdapter], Awaitable[Result]]
) -> Result:
    platform = thread_of(item).address.platform
    for tries_left in reversed(range(_TRIES)):
        while platform in desk.outages:
            await asyncio.sleep(0.25)
        if platform not in desk.connected:
            break
        try:
            return await fetch(desk.connected[platform])
        except DeliveryError as error:
            if isinstance(error, Undeliverable) or not tries_left:
                raise
            await asyncio.sleep(min((isinstance(error, TryLater) and error.wait) or 1, 30))
    raise Undeliverable(f"{desk.platforms[platform].title} is not connected.")


def _tick_off(tx: Transaction, part: InboxItem, attachment: Attachment, *added: Quote) -> None:
    said = said_in(tx, tx.inbox.need(part.id))
    left = tuple(other for other in said.attachments if other != attachment)
    now = replace(said, attachments=left, quotes=(*said.quotes, *added))
    restate(tx, part.id, now)


def _keep(
    desk: Desk, tx: Transaction, item: InboxItem, part: InboxItem, file: Attachment, data: bytes
) -> None:
    keep_file(tx, item.id, File(file.name, file.media_type, data), attached=True, seen=True)
    _tick_off(tx, part, file)


def _give_up_on(
    desk: Desk, tx: Transaction, item: InboxItem, part: InboxItem, file: Attachment, reason: str
) -> None:
    text = f"{file.name} was not read. {desk.masker.mask(reason)}"
    _tick_off(tx, part, file, Quote("the gateway", text))
    notice(tx, item.id, "medium", "An attached file could not be read.", on_card=True)
    if item.addressed:
        post(desk, tx, thread_of(item), say(text))


def _keep_thread(desk: Desk, tx: Transaction, item: InboxItem, quotes: list[Quote]) -> None:
    said = said_in(tx, tx.inbox.need(item.id))
    room = desk.rules.limits.message_characters // max(1, len(quotes))
    history = (
        replace(quote, text=desk.masker.mask(quote.text)[: max(room, 2000)]) for quote in quotes
    )
    content = restate(tx, item.id, replace(said, quotes=(*history, *said.quotes)))
    record_blob(tx, item.id, _THREAD_READ, content, seen=True)
