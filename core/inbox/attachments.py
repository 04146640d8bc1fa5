"""Fetches a request's files and the thread above it, and transcribes its voice notes.

The thread sees a transcript, and triage reads it as the person's own words.
"""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from decimal import Decimal
from typing import TypeVar

from tenacity import (
    RetryCallState,
    retry,
    retry_if_exception_type,
    retry_if_not_exception_type,
    stop_after_attempt,
)

from core.base.audit import notice, record, record_blob
from core.base.errors import Refusal
from core.base.files import File
from core.base.screening import show_invisible
from core.contracts.cards import Card, Text, Verbatim, say
from core.contracts.chat import ChatAdapter, DeliveryError, TryLater, Undeliverable
from core.contracts.context import AppContext, Attempt
from core.contracts.events import Attachment, Quote
from core.contracts.models import ModelBusy, ModelError, Transcriber, Usage
from core.inbox.receive import check_files
from core.models.calls import CallResult, CallStart, close_call, open_call
from core.outbox.queue import post, thread_of
from core.records.files import keep_file
from core.records.threads import body_of, missions_in, parts_of, update_body
from storage.runner import Superseded
from storage.tables.chat import InboxItem
from storage.tables.missions import FileRow
from storage.transaction import Transaction

Result = TypeVar("Result")

MOST_THREAD_MESSAGES = 50
_FETCH_ATTEMPTS = 4
_THREAD_READ = "request.thread_read"
_TRANSCRIBED = "request.transcribed"
_TRANSCRIPTION_ATTEMPTS = 3
_NOT_SET_UP = (
    "I cannot listen to voice notes, because no transcription is set up. Write it out, or ask an "
    "admin to set COUNTERSIGN_TRANSCRIPTION_URL or COUNTERSIGN_WHISPER."
)


async def fetch_context(attempt: Attempt, item: InboxItem) -> None:
    """Each result is stored as it comes, so a second attempt fetches only what is missing."""
    ctx, thread = attempt.ctx, thread_of(item)
    wanted, unread_thread = await ctx.read(_missing, item)
    limit = ctx.settings.limits.file_megabytes << 20

    async def download(part: InboxItem, attachment: Attachment) -> None:
        try:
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
        try:
            quotes = await _fetch(
                ctx, item, lambda chat: chat.read_thread(thread, item.message, MOST_THREAD_MESSAGES)
            )
        except DeliveryError as error:
            quotes = [Quote("the gateway", f"The thread above could not be read. {error}")]
        await attempt.write(_keep_thread, item, quotes)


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
    keep_file(tx, item.id, File(file.name, file.media_type, data), attached=True, seen=True)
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


def _keep_thread(ctx: AppContext, tx: Transaction, item: InboxItem, quotes: list[Quote]) -> None:
    said = body_of(tx, tx.inbox.need(item.id))
    room = ctx.settings.limits.message_characters // max(1, len(quotes))
    history = (
        replace(quote, text=ctx.services.masker.mask(quote.text)[: max(room, 2000)])
        for quote in quotes
    )
    content = update_body(tx, item.id, replace(said, quotes=(*history, *said.quotes)))
    record_blob(tx, item.id, _THREAD_READ, content, seen=True)


def transcripts(tx: Transaction, item: InboxItem) -> list[str]:
    heard = (tx.load_json(event.blob) for event in tx.events.all(log=item.id, kind=_TRANSCRIBED))
    return [one["text"] for one in heard if one["text"]]


async def transcribe_voice_notes(attempt: Attempt, item: InboxItem) -> None:
    """Raises `Refusal` if that leaves nothing to work on, and `ModelError`."""
    ctx = attempt.ctx
    untranscribed, has_text = await ctx.read(_untranscribed, item)
    for row in untranscribed:
        if ctx.services.transcriber is None:
            if not has_text:
                raise Refusal(_NOT_SET_UP)
            await attempt.write(_keep_transcript, item, row, "")
        else:
            has_text = await _transcribe(attempt, ctx.services.transcriber, item, row) or has_text
    if untranscribed and not has_text:
        raise Refusal("I heard no words in that voice note. Record it again, or write it out.")


def _untranscribed(ctx: AppContext, tx: Transaction, item: InboxItem) -> tuple[list[FileRow], bool]:
    audio = [row for row in tx.files.all(log=item.id) if row.media_type.startswith("audio/")]
    if not audio:
        return [], True
    done = {tx.load_json(e.blob)["file"] for e in tx.events.all(log=item.id, kind=_TRANSCRIBED)}
    said = [body_of(tx, part) for part in parts_of(tx, item)]
    has_text = any(one.text or one.quotes for one in said) or bool(transcripts(tx, item))
    return [row for row in audio if row.name not in done], has_text


def _wait_for_transcriber(state: RetryCallState) -> float:
    asked = getattr(state.outcome and state.outcome.exception(), "wait", None)
    return min(state.attempt_number if asked is None else asked, 30)


@retry(
    retry=retry_if_exception_type(ModelBusy),
    stop=stop_after_attempt(_TRANSCRIPTION_ATTEMPTS),
    wait=_wait_for_transcriber,
    reraise=True,
)
async def _transcribe(
    attempt: Attempt, transcriber: Transcriber, item: InboxItem, row: FileRow
) -> bool:
    ctx = attempt.ctx
    file = File(row.name, row.media_type, await ctx.db.read(lambda tx: tx.load(row.blob)))
    start = CallStart(
        key=f"voice/{row.id}",
        step="transcription",
        model=transcriber.name,
        body=json.dumps({"model": transcriber.name, "file": row.blob}).encode(),
        most_cost=Decimal(0),
        most_tokens=0,
    )
    call, began = await open_call(attempt, start), time.monotonic()

    def result(raw: str) -> CallResult:
        latency = round((time.monotonic() - began) * 1000)
        return CallResult(raw=raw.encode(), usage=None, cost=Decimal(0), latency_ms=latency)

    try:
        heard = await transcriber.transcribe(file)
    except ModelError as error:
        failed = replace(result(""), error=ctx.services.masker.mask(str(error)))
        await attempt.write(close_call, call, failed)
        raise
    text = ctx.services.masker.mask(heard.text.strip())[: ctx.settings.limits.message_characters]
    finished = result(text)
    if transcriber.is_billed:
        usage = heard.usage or Usage(output_tokens=len(text) // 3, estimated=True)
        cost = (
            await asyncio.to_thread(ctx.services.price_of, transcriber.name, usage)
            if heard.usage
            else None
        )
        finished = replace(finished, usage=usage, cost=cost)

    def finish(ctx: AppContext, tx: Transaction) -> None:
        close_call(ctx, tx, call, finished)
        _keep_transcript(ctx, tx, item, row, text)

    await attempt.write(finish)
    return bool(text)


def _keep_transcript(
    ctx: AppContext, tx: Transaction, item: InboxItem, row: FileRow, text: str
) -> None:
    record(tx, item.id, _TRANSCRIBED, {"file": row.name, "text": text}, seen=True)
    if text:
        card = Card(blocks=(Text(("I heard:",)), Verbatim(show_invisible(text))))
        post(ctx, tx, thread_of(item), card)
    elif ctx.services.transcriber is None:
        post(ctx, tx, thread_of(item), say(_NOT_SET_UP))
