"""The browser chat: the same messages, cards and buttons as on any platform."""

import hashlib
from dataclasses import replace

from starlette.datastructures import UploadFile

from adapters.local import own_chat
from core.base.errors import Refusal
from core.base.files import File
from core.base.ids import random_id
from core.commands.buttons import form_for
from core.contracts.context import AppContext
from core.contracts.events import Author, Form, Message, Tap, Toast
from core.inbox.limits import check_files
from core.inbox.receive import receive
from core.outbox.queue import card_of
from core.runtime.intake import answer_tap
from gateway.web.downloads import PICTURES, download
from gateway.web.transcript import conversations
from gateway.web.visit import DOOR, Answer, Page, Redirect, Visit, not_found, reading, row_number
from storage.queries.pages import chat_stamp
from storage.transaction import Transaction

SAMPLE = "acme charged us twice for order 4471, need that back by friday"
_POSTS, _MOST_POSTS = 40, 1000
_INPUT = "input-"


@reading
def show(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    room = own_chat(visit.person.id).room
    most = min(row_number(visit.asked("posts")) or _POSTS, _MOST_POSTS)
    has_more = most < _MOST_POSTS and tx.outbox.count(room=room) > most
    values = {
        "threads": conversations(tx, visit.person.id, room, most),
        "more": most * 3 if has_more else 0,
        "replying": visit.typed("root") or visit.asked("reply"),
        "stamp": chat_stamp(tx, room),
        "nonce": random_id(),
        "sample": SAMPLE,
        "pictures": PICTURES,
    }
    return Page("chat.html", values)


async def uploaded_files(visit: Visit) -> list[File]:
    sent = visit.form.getlist("files")
    uploads = [part for part in sent if isinstance(part, UploadFile) and part.filename]
    check_files(visit.ctx, [(str(upload.filename), upload.size or 0) for upload in uploads])
    return [File(str(u.filename), u.content_type or "", await u.read()) for u in uploads]


def message_from(visit: Visit, files: list[File]) -> Message:
    text, root = visit.typed("text").strip(), visit.typed("root")
    if not (text or files):
        raise Refusal("The message is empty. Write what you need, or attach a file.")
    # The same form sent twice, by a double click or a reload, is one message.
    sent = [visit.typed("nonce") or random_id(), root, text, *(file.name for file in files)]
    return Message(
        address=own_chat(visit.person.id),
        id=hashlib.sha256("\0".join(sent).encode(errors="replace")).hexdigest()[:20],
        author=Author(id=visit.person.id, name=visit.person.name),
        text=text,
        direct=True,
        root=root,
    )


async def send(visit: Visit) -> Answer:
    files = await uploaded_files(visit)
    await visit.ctx.write(_receive, message_from(visit, files), files)
    return Redirect("/chat#end")


def _receive(ctx: AppContext, tx: Transaction, message: Message, files: list[File]) -> None:
    if message.root and not tx.inbox.first(room=message.address.room, root=message.root):
        message = replace(message, root="")
    receive(ctx, tx, message, files, door=DOOR)


async def tap(visit: Visit) -> Answer:
    person, button = visit.person, visit.typed("button")
    names = [name for name in visit.form if name.startswith(_INPUT)]
    values = {name.removeprefix(_INPUT): visit.typed(name) for name in names}
    press = Tap(
        address=own_chat(person.id), author=Author(id=person.id, name=person.name), button=button
    )
    if not values:
        answer = await answer_tap(visit.ctx, press, DOOR)
        if isinstance(answer, Form):
            return Page("chat_form.html", {"form": answer})
        return Redirect("/chat#end", answer.text if answer else "")
    outcome = await answer_tap(visit.ctx, replace(press, values=values), DOOR)
    # A form that can still be opened was refused, and must not lose what was typed.
    if isinstance(outcome, Toast) and (form := await _still_open(visit, press)):
        return Page("chat_form.html", {"form": form, "mistake": outcome.text}, 422)
    return Redirect("/chat#end", outcome.text if isinstance(outcome, Toast) else "")


async def _still_open(visit: Visit, press: Tap) -> Form | None:
    try:
        return await visit.ctx.read(form_for, press, DOOR)
    except Refusal:
        return None


@reading
def posted_file(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    item = tx.outbox.first(id=row_number(visit.part("post")), room=own_chat(visit.person.id).room)
    files, number = card_of(tx, item).files if item else (), row_number(visit.part("number"))
    if not 0 < number <= len(files):
        raise not_found("such file")
    file = files[number - 1]
    return download(file.name, file.media_type, tx.load(file.blob))


@reading
def attached_file(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    file = tx.files.get(row_number(visit.part("file")))
    if file is None or not tx.inbox.first(id=file.log, room=own_chat(visit.person.id).room):
        raise not_found("such file")
    return download(file.name, file.media_type, tx.load(file.blob))
