"""Fetches what a request points to: its files, and the thread that it stands in."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from dataclasses import replace
from typing import TypeVar

from tenacity import (
    RetryCallState,
    retry,
    retry_if_exception_type,
    retry_if_not_exception_type,
    stop_after_attempt,
)

from core.base.audit import note_omission, notice, record_blob
from core.base.files import File
from core.base.omissions import Omission
from core.contracts.cards import say
from core.contracts.chat import ChatAdapter, DeliveryError, TryLater, Undeliverable
from core.contracts.context import AppContext, Attempt
from core.contracts.events import Attachment, Quote
from core.inbox.limits import check_files
from core.outbox.queue import post, thread_of
from core.records.files import keep_file
from core.records.threads import body_of, missions_in, parts_of, update_body
from storage.runner import Superseded
from storage.tables.chat import InboxItem
from storage.transaction import Transaction

Result = TypeVar("Result")

MOST_THREAD_MESSAGES = 80
# More are asked for, to learn whether there are more: a platform also counts those without text.
_ASKED_FOR = 100
_LARGE_FILE = 3 << 20
_FETCH_ATTEMPTS = 4
_THREAD_READ = "request.thread_read"


async def fetch_context(attempt: Attempt, item: InboxItem) -> None:
    """Each result is stored as it comes, so a second attempt fetches only what is missing."""
    ctx = attempt.ctx
    wanted, unread_thread = await ctx.read(_missing, item)
    limit = ctx.settings.limits.file_megabytes << 20
    # A file is in memory from its first byte until it is stored.
    one_large_file = asyncio.Lock()

    async def download(part: InboxItem, attachment: Attachment) -> None:
        try:
            small = attachment.size and attachment.size < _LARGE_FILE
            async with nullcontext() if small else one_large_file:
                data = await _fetch(ctx, item, lambda chat: chat.download(attachment, limit))
                await attempt.write(_keep_attachment, item, part, attachment, data)
        except DeliveryError as error:
            await attempt.write(_note_unread, item, part, attachment, str(error))

    try:
        async with asyncio.TaskGroup() as downloads:
            for part, attachment in wanted:
                downloads.create_task(download(part, attachment))
    except* Superseded:
        raise Superseded from None
    if unread_thread:
        await _read_thread(attempt, item)


async def _read_thread(attempt: Attempt, item: InboxItem) -> None:
    ctx, thread, omission = attempt.ctx, thread_of(item), None
    try:
        quotes = await _fetch(
            ctx, item, lambda chat: chat.read_thread(thread, item.message, _ASKED_FOR)
        )
    except DeliveryError as error:
        omission = Omission.THREAD
        quotes = [Quote("the gateway", f"{omission.words()} {error}")]
    if len(quotes) > MOST_THREAD_MESSAGES + 1:
        omission = Omission.MIDDLE_OF_THREAD
        quotes[1:-MOST_THREAD_MESSAGES] = [
            Quote("the gateway", omission.words(MOST_THREAD_MESSAGES))
        ]
    mask = ctx.services.masker.mask
    quotes = await asyncio.to_thread(lambda: [replace(q, text=mask(q.text)) for q in quotes])
    await attempt.write(_keep_thread, item, quotes, omission)


def _missing(
    ctx: AppContext, tx: Transaction, item: InboxItem
) -> tuple[list[tuple[InboxItem, Attachment]], bool]:
    wanted = [(part, one) for part in parts_of(tx, item) for one in body_of(tx, part).attachments]
    kept = [(file.name, file.size) for file in tx.files.all(log=item.id, attached=True)]
    check_files(ctx, [*kept, *((one.name, one.size or 0) for one in {one for _, one in wanted})])
    return wanted, _has_unread_thread(ctx, tx, item)


def needs_fetching(ctx: AppContext, tx: Transaction, item: InboxItem) -> bool:
    attached = any(body_of(tx, part).attachments for part in parts_of(tx, item))
    return attached or _has_unread_thread(ctx, tx, item)


def _has_unread_thread(ctx: AppContext, tx: Transaction, item: InboxItem) -> bool:
    thread = thread_of(item)
    return (
        item.root != item.message
        and not item.continues
        and ctx.settings.platforms[thread.address.platform].reads_history
        and not missions_in(tx, thread)
        and not tx.events.first(log=item.id, kind=_THREAD_READ)
    )


def _wait_for_platform(state: RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    return min((isinstance(error, TryLater) and error.wait) or 1, 30)


@retry(
    retry=retry_if_exception_type(DeliveryError) & retry_if_not_exception_type(Undeliverable),
    stop=stop_after_attempt(_FETCH_ATTEMPTS),
    wait=_wait_for_platform,
    reraise=True,
)
async def _fetch(
    ctx: AppContext, item: InboxItem, fetch: Callable[[ChatAdapter], Awaitable[Result]]
) -> Result:
    platform = thread_of(item).address.platform
    while platform in ctx.live.outages:
        await asyncio.sleep(0.25)
    if platform not in ctx.live.connected:
        raise Undeliverable(f"{ctx.settings.platforms[platform].title} is not connected.")
    return await fetch(ctx.live.connected[platform])


def _remove_attachment(
    tx: Transaction, part: InboxItem, attachment: Attachment, *added: Quote
) -> None:
    said = body_of(tx, tx.inbox.need(part.id))
    left = tuple(other for other in said.attachments if other != attachment)
    now = replace(said, attachments=left, quotes=(*said.quotes, *added))
    update_body(tx, part.id, now)


def _keep_attachment(
    ctx: AppContext,
    tx: Transaction,
    item: InboxItem,
    part: InboxItem,
    file: Attachment,
    data: bytes,
) -> None:
    fetched = File(file.name, file.media_type, data)
    keep_file(tx, item.id, fetched, attached=True, seen=True, source=file.source)
    _remove_attachment(tx, part, file)


def _note_unread(
    ctx: AppContext,
    tx: Transaction,
    item: InboxItem,
    part: InboxItem,
    file: Attachment,
    reason: str,
) -> None:
    text = f"{file.name} was not read. {ctx.services.masker.mask(reason)}"
    _remove_attachment(tx, part, file, Quote("the gateway", text))
    notice(tx, item.id, "medium", "An attached file could not be read.", on_card=True)
    if item.addressed:
        post(ctx, tx, thread_of(item), say(text))


def _keep_thread(
    ctx: AppContext,
    tx: Transaction,
    item: InboxItem,
    quotes: list[Quote],
    omission: Omission | None,
) -> None:
    said = body_of(tx, tx.inbox.need(item.id))
    content = update_body(tx, item.id, replace(said, quotes=(*quotes, *said.quotes)))
    record_blob(tx, item.id, _THREAD_READ, content, seen=True)
    if omission:
        note_omission(tx, item.id, omission, MOST_THREAD_MESSAGES)
