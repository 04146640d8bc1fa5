"""Fetches what a request points to: its files, and the thread that it stands in."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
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
from core.base.i18n import tr
from core.base.omissions import Omission
from core.contracts.cards import say
from core.contracts.chat import ChatAdapter, DeliveryError, TryLater, Undeliverable, UnusableFile
from core.contracts.context import AppContext, Attempt
from core.contracts.documents import ADD_DOCUMENTS
from core.contracts.events import Attachment, PastMessage, Quote
from core.inbox.limits import check_files
from core.outbox.admins import report_to_admins
from core.outbox.queue import post, thread_of
from core.records.files import keep_file
from core.records.thread_record import MOST_MESSAGES, THREAD_READ
from core.records.threads import body_of, parts_of, update_body
from storage.runner import Superseded
from storage.statuses import InboxStatus
from storage.tables.chat import InboxItem
from storage.transaction import Transaction

Result = TypeVar("Result")

_REMARKS_SEARCHED = 200
_LARGE_FILE = 3 << 20
_FETCH_ATTEMPTS = 4


async def fetch_context(attempt: Attempt, item: InboxItem) -> None:
    """Each result is stored as it comes, so a second attempt fetches only what is missing."""
    wanted, unread_thread = await attempt.ctx.read(_missing, item)
    await _download(attempt, [(item, part, file) for part, file in wanted])
    if item.root != item.message:
        await fetch_files_of_remarks(attempt, item)
    if unread_thread:
        await _read_thread(attempt, item)


async def fetch_files_of_remarks(attempt: Attempt, item: InboxItem) -> None:
    wanted = await attempt.ctx.read(_files_of_remarks, item)
    await _download(attempt, [(remark, remark, file) for remark, file in wanted])


async def _download(
    attempt: Attempt, wanted: list[tuple[InboxItem, InboxItem, Attachment]]
) -> None:
    """Each with the request that gets it, and the message that it came with."""
    ctx = attempt.ctx
    # A file is in memory from its first byte until it is stored.
    one_large_file = asyncio.Lock()

    async def download(item: InboxItem, part: InboxItem, attachment: Attachment) -> None:
        try:
            small = attachment.size and attachment.size < _LARGE_FILE
            async with nullcontext() if small else one_large_file:
                data = await _fetch_file(ctx, item, attachment)
                await attempt.write(_keep_attachment, item, part, attachment, data)
        except DeliveryError as error:
            await attempt.write(_note_unread, item, part, attachment, error)

    try:
        async with asyncio.TaskGroup() as downloads:
            for one in wanted:
                downloads.create_task(download(*one))
    except* Superseded:
        raise Superseded from None


async def _fetch_file(ctx: AppContext, item: InboxItem, file: Attachment) -> bytes:
    limit = ctx.settings.limits.file_megabytes << 20
    return await _fetch(ctx, item, lambda chat: chat.download(file, limit))


async def _read_thread(attempt: Attempt, item: InboxItem) -> None:
    """Once for a thread. From then on, its messages are kept as they come."""
    ctx, thread, omission = attempt.ctx, thread_of(item), None
    try:
        found = await _fetch(
            ctx, item, lambda chat: chat.read_thread(thread, item.message, MOST_MESSAGES + 2)
        )
    except DeliveryError as error:
        # Where the bot was there from the first message, little or nothing is missing.
        if await ctx.db.read(lambda tx: _knows_root(tx, item)):
            found = []
        else:
            omission, found = Omission.THREAD, [_gap(item, f"{Omission.THREAD.words()} {error}")]
    if len(found) > MOST_MESSAGES + 1:
        omission = Omission.MIDDLE_OF_THREAD
        found[1:-MOST_MESSAGES] = [
            replace(_gap(item, omission.words(MOST_MESSAGES)), at=found[0].at)
        ]
    history = await ctx.read(_unknown, item, found)
    files = [(at, file) for at, past in enumerate(history) for file in past.attachments]
    first_fetched = len(files) - ctx.settings.limits.files
    # "Dispute this" under a bill is about that bill, unless other files have come since.
    attached = (
        item.crew != ADD_DOCUMENTS
        and all(history[at].id == item.root for at, _ in files)
        and not await ctx.db.read(lambda tx: tx.files.count(log=item.id, attached=True))
    )
    for number, (at, file) in enumerate(files):
        past, name = history[at], ""
        with suppress(DeliveryError):
            if number >= first_fetched:
                fetched = File(file.name, file.media_type, await _fetch_file(ctx, item, file))
                name = await attempt.write(_keep_past_file, item, fetched, past.source, attached)
        unread = "" if name else f"\n[file, not read: {file.name}]"
        history[at] = replace(past, text=past.text + unread, files=(*past.files, name))
    mask = ctx.services.masker.mask
    history = await asyncio.to_thread(
        lambda: [replace(past, text=mask(past.text), attachments=()) for past in history]
    )
    await attempt.write(_keep_thread, item, history, omission)


def _gap(item: InboxItem, text: str) -> PastMessage:
    return PastMessage(id="", source="the gateway", text=text, at=item.received_at.timestamp())


def _knows_root(tx: Transaction, item: InboxItem) -> bool:
    root = {"room": item.room, "message": item.root}
    return bool(tx.inbox.first(**root) or tx.posts.first(**root))


def _unknown(
    ctx: AppContext, tx: Transaction, item: InboxItem, found: list[PastMessage]
) -> list[PastMessage]:
    """Without what is stored or was erased, and without our own posts, which vouch for nothing."""
    ids = tuple(past.id for past in found)
    known = {row.message for row in tx.posts.all(room=item.room, message=ids)}
    known |= {row.message for row in tx.inbox.all(room=item.room, message=ids)}
    return [past for past in found if past.id not in known and (past.text or past.attachments)]


def _missing(
    ctx: AppContext, tx: Transaction, item: InboxItem
) -> tuple[list[tuple[InboxItem, Attachment]], bool]:
    wanted = [(part, one) for part in parts_of(tx, item) for one in body_of(tx, part).attachments]
    kept = [(file.name, file.size) for file in tx.files.all(log=item.id, attached=True)]
    check_files(ctx, [*kept, *((one.name, one.size or 0) for one in {one for _, one in wanted})])
    return wanted, _has_unread_thread(ctx, tx, item)


def _files_of_remarks(
    ctx: AppContext, tx: Transaction, item: InboxItem
) -> list[tuple[InboxItem, Attachment]]:
    """The latest of those in its thread that are not fetched yet."""
    where = {"room": item.room, "root": item.root, "status": InboxStatus.HEARD}
    remarks = tx.inbox.all("-received_at", _REMARKS_SEARCHED, **where)
    wanted = [(remark, file) for remark in remarks for file in body_of(tx, remark).attachments]
    return wanted[: ctx.settings.limits.files]


def needs_fetching(ctx: AppContext, tx: Transaction, item: InboxItem) -> bool:
    attached = any(body_of(tx, part).attachments for part in parts_of(tx, item))
    return attached or (
        item.root != item.message
        and bool(_has_unread_thread(ctx, tx, item) or _files_of_remarks(ctx, tx, item))
    )


def _has_unread_thread(ctx: AppContext, tx: Transaction, item: InboxItem) -> bool:
    platform = ctx.settings.platforms[thread_of(item).address.platform]
    # A goal's own turn is no message on the platform, and so has its own id for one.
    if item.message in (item.root, item.id) or not platform.reads_history:
        return False
    if item.direct and _knows_root(tx, item):
        return False
    asked = tx.inbox.all(room=item.room, root=item.root, addressed=True, erased_at=None)
    requests = (item.id, *(other.id for other in asked))
    return not tx.events.first(log=requests, kind=THREAD_READ)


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
    error: DeliveryError,
) -> None:
    unread = tr("I could not read {name}.", name=file.name)
    reason = ctx.services.masker.mask(str(error))
    if not isinstance(error, UnusableFile):
        # The admins' card is not erased with the request, so it must not name the file.
        cause = reason.replace(file.name, "…")
        card = say(tr("An attached file could not be read."), " ", cause)
        if report_to_admins(ctx, tx, cause, card):
            reason = tr("An admin has been told why. You can paste its text instead.")
    text = unread + " " + reason
    _remove_attachment(tx, part, file, Quote("the gateway", text))
    notice(tx, item.id, "medium", tr("An attached file could not be read."), on_card=True)
    if item.addressed:
        post(ctx, tx, thread_of(item), say(text))


def _keep_past_file(
    ctx: AppContext, tx: Transaction, item: InboxItem, file: File, source: str, attached: bool
) -> str:
    named = replace(file, name=ctx.services.masker.mask(file.name))
    return keep_file(tx, item.id, named, attached=attached, seen=attached, source=source)[0].name


def _keep_thread(
    ctx: AppContext,
    tx: Transaction,
    item: InboxItem,
    history: list[PastMessage],
    omission: Omission | None,
) -> None:
    said = body_of(tx, tx.inbox.need(item.id))
    content = update_body(tx, item.id, replace(said, history=tuple(history)))
    record_blob(tx, item.id, THREAD_READ, content)
    if omission:
        note_omission(tx, item.id, omission, MOST_MESSAGES)
