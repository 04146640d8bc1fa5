"""A voice note becomes text, which the thread sees and triage reads as the person's own words."""

import asyncio
import json
import time
from dataclasses import replace
from decimal import Decimal

from core.attempt import Attempt
from core.audit import record
from core.chat.cards import Card, Text, Verbatim, say
from core.desk import Desk
from core.errors import Refusal
from core.files import File
from core.inbox.items import parts_of, said_in, thread_of
from core.models.contract import ModelBusy, ModelError, Transcriber, Usage
from core.models.ledger import Closing, Opening, close_call, open_call
from core.outbox.queue import post
from core.screening import show_invisible
from storage.tables.chat import InboxItem
from storage.tables.missions import FileRow, ModelCall
from storage.transaction import Transaction

_HEARD = "request.transcribed"
_ATTEMPTS = 3
_NOT_SET_UP = (
    "I cannot listen to voice notes, because no transcription is set up. Write it out, or ask an "
    "admin to set COUNTERSIGN_TRANSCRIPTION_URL or COUNTERSIGN_WHISPER."
)


def transcripts(tx: Transaction, item: InboxItem) -> list[str]:
    heard = (tx.load_json(event.blob) for event in tx.events.all(log=item.id, kind=_HEARD))
    return [one["text"] for one in heard if one["text"]]


async def listen(attempt: Attempt, item: InboxItem) -> None:
    """Raises `Refusal` if that leaves nothing to work on, and `ModelError`."""
    desk = attempt.desk
    unheard, has_text = await desk.read(_unheard, item)
    for row in unheard:
        if desk.transcriber is None:
            if not has_text:
                raise Refusal(_NOT_SET_UP)
            await attempt.write(_keep, item, row, "", _NOT_SET_UP)
        else:
            has_text = await _transcribe(attempt, desk.transcriber, item, row) or has_text
    if unheard and not has_text:
        raise Refusal("I heard no words in that voice note. Record it again, or write it out.")


def _unheard(desk: Desk, tx: Transaction, item: InboxItem) -> tuple[list[FileRow], bool]:
    audio = [row for row in tx.files.all(log=item.id) if row.media_type.startswith("audio/")]
    if not audio:
        return [], True
    done = {tx.load_json(e.blob)["file"] for e in tx.events.all(log=item.id, kind=_HEARD)}
    said = [said_in(tx, part) for part in parts_of(tx, item)]
    has_text = any(one.text or one.quotes for one in said) or bool(transcripts(tx, item))
    return [row for row in audio if row.name not in done], has_text


async def _transcribe(
    attempt: Attempt, transcriber: Transcriber, item: InboxItem, row: FileRow, tries: int = 1
) -> bool:
    desk = attempt.desk
    file = File(row.name, row.media_type, await desk.db.read(lambda tx: tx.load(row.blob)))
    opening = Opening(
        key=f"voice/{row.id}",
        step="transcription",
        model=transcriber.name,
        body=json.dumps({"model": transcriber.name, "file": row.blob}).encode(),
        most_cost=Decimal(0),
        most_tokens=0,
    )
    call, began = await open_call(attempt, opening), time.monotonic()

    def closing(raw: str) -> Closing:
        latency = round((time.monotonic() - began) * 1000)
        return Closing(raw=raw.encode(), usage=None, cost=Decimal(0), latency_ms=latency)

    try:
        heard = await transcriber.transcribe(file)
    except ModelError as error:
        failed = replace(closing(""), error=desk.masker.mask(str(error)))
        await attempt.write(close_call, call, failed)
        if not isinstance(error, ModelBusy) or tries == _ATTEMPTS:
            raise
        await asyncio.sleep(min(tries if error.wait is None else error.wait, 30))
        return await _transcribe(attempt, transcriber, item, row, tries + 1)
    text = desk.masker.mask(heard.text.strip())[: desk.rules.limits.message_characters]
    finished = closing(text)
    if transcriber.is_billed:
        usage = heard.usage or Usage(output_tokens=len(text) // 3, estimated=True)
        cost = (
            await asyncio.to_thread(desk.price_of, transcriber.name, usage) if heard.usage else None
        )
        finished = replace(finished, usage=usage, cost=cost)
    await attempt.write(_finish, item, row, call, finished, text)
    return bool(text)


def _finish(
    desk: Desk,
    tx: Transaction,
    item: InboxItem,
    row: FileRow,
    call: ModelCall,
    closing: Closing,
    text: str,
) -> None:
    close_call(desk, tx, call, closing)
    _keep(desk, tx, item, row, text)


def _keep(
    desk: Desk, tx: Transaction, item: InboxItem, row: FileRow, text: str, excuse: str = ""
) -> None:
    record(tx, item.id, _HEARD, {"file": row.name, "text": text}, seen=True)
    if text:
        card = Card(blocks=(Text(("I heard:",)), Verbatim(show_invisible(text))))
        post(desk, tx, thread_of(item), card)
    elif excuse:
        post(desk, tx, thread_of(item), say(excuse))
