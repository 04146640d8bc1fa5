"""The browser chat: the same messages, cards and buttons as on any platform."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

from starlette.datastructures import UploadFile

from adapters.local import own_chat
from core.approvals.deciding import refusals
from core.base.errors import Refusal
from core.base.files import File
from core.base.ids import random_id
from core.commands.buttons import form_for, press
from core.contracts.cards import Card, say
from core.contracts.context import AppContext
from core.contracts.events import Author, Form, Message, Tap, TapAnswer, Toast
from core.inbox.limits import check_files
from core.inbox.receive import receive
from core.missions.start import find_crew
from core.outbox.file_links import LIFE, linked_file
from core.outbox.queue import card_of
from core.people.identity import Actor
from core.records.mail import OUTSIDE
from core.records.threads import body_of
from core.runtime.intake import answer_tap
from gateway.web.downloads import download, download_numbered, download_stored
from gateway.web.handlers import DOOR, Answer, Page, PageError, PageRequest, Redirect, int_or_zero
from gateway.web.kept_text import inputs_for, missed, newest_revision, typed_values
from gateway.web.pages.approvals import is_report
from storage.queries.pages import chat_stamp
from storage.rows import Not
from storage.statuses import InboxStatus, MissionStatus
from storage.tables.chat import InboxItem, OutboxItem
from storage.tables.missions import FileRow
from storage.transaction import Erased, Transaction

ERASED = "This content was erased."
SAMPLE = "acme charged us twice for order 4471, need that back by friday"
_POSTS, _MOST_POSTS = 40, 1000
_VERBS = {
    "approve": "approve",
    "reject": "reject",
    "changes": "revise",
    "edit": "edit",
    "standing": "reject",
    "widen": "reject",
}


@dataclass(frozen=True)
class UserMessage:
    key: str
    at: datetime
    text: str
    files: list[FileRow]
    unread: bool


@dataclass(frozen=True)
class BotPost:
    key: str
    at: datetime
    id: int
    card: Card
    kind: str
    """What the card is about: "progress", "revision" and so on, or nothing."""
    mission: str | None
    state: MissionStatus | None
    """For a progress message, how its mission stands."""
    formatted: bool = False


@dataclass
class Conversation:
    key: str
    root: str
    posts: list[UserMessage | BotPost] = field(default_factory=list)


def _conversations(
    tx: Transaction, request: PageRequest, room: str, most: int
) -> list[Conversation]:
    """The threads of the latest posts, each whole. The one with the newest post comes last."""
    latest = tx.outbox.all("-id", most, room=room)
    mine = tx.inbox.all("-received_at", most, person=request.person.id, room=room)
    roots = tuple(({item.root for item in latest} | {item.root for item in mine}) - {""})
    cards = [*tx.outbox.all(room=room, root=roots), *(i for i in reversed(latest) if not i.root)]
    asked = tx.inbox.all(room=room, root=roots, user=Not(OUTSIDE))
    said = [(item.root, _user_message(tx, item)) for item in asked]
    posts: list[tuple[str, UserMessage | BotPost]] = [
        # A goal's turn is a message without words.
        *((root, message) for root, message in said if message.text or message.files),
        *((item.root, _bot_post(tx, request, item)) for item in cards),
    ]
    threads: dict[str, Conversation] = {}
    for root, post in sorted(posts, key=lambda pair: pair[1].at):
        key = root or (isinstance(post, BotPost) and post.mission) or post.key
        thread = threads[key] = threads.pop(key, Conversation(key, root))
        thread.posts.append(post)
    return list(threads.values())


def _user_message(tx: Transaction, item: InboxItem) -> UserMessage:
    try:
        text = body_of(tx, item).text
    except Erased:
        text = ERASED
    files = tx.files.all(log=item.id, attached=True)
    return UserMessage(item.id, item.received_at, text, files, item.status == InboxStatus.NEW)


def _bot_post(tx: Transaction, request: PageRequest, item: OutboxItem) -> BotPost:
    try:
        card = card_of(tx, item)
    except Erased:
        card = say(ERASED)
    (kind, _, about), mission = (item.subject or "").partition(":"), item.mission_id
    state = tx.missions.need(mission).status if mission and kind == "progress" else None
    post = BotPost(item.key, item.created_at, item.id, card, kind, mission, state)
    if kind != "revision" or not (revision := tx.revisions.get(about)):
        return post
    formatted = is_report(tx, tx.approvals.need(revision.approval_id))
    return replace(
        post, card=as_allowed(request.ctx, tx, request.actor, card, about), formatted=formatted
    )


def as_allowed(
    ctx: AppContext, tx: Transaction, actor: Actor, card: Card, revision_id: str
) -> Card:
    """Only one person reads this chat, so its cards offer only what that person may do."""
    verbs = [_VERBS.get(button.id.partition(":")[0]) for button in card.buttons]
    if not any(verbs):
        return card
    refused = refusals(ctx, tx, actor, revision_id)
    buttons = tuple(b for b, verb in zip(card.buttons, verbs, strict=True) if verb not in refused)
    why = [(refused["approve"],)] if "approve" in refused else []
    return replace(card, buttons=buttons, footer=(*why, *card.footer))


def show(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    room = own_chat(request.person.id).room
    most = min(int_or_zero(request.query("posts")) or _POSTS, _MOST_POSTS)
    has_more = most < _MOST_POSTS and tx.outbox.count(room=room) > most
    values = {
        "threads": _conversations(tx, request, room, most),
        "more": most * 3 if has_more else 0,
        "replying": request.posted("root") or request.query("reply"),
        "stamp": chat_stamp(tx, room),
        "nonce": random_id(),
        "sample": SAMPLE,
    }
    return Page("chat.html", values)


async def uploaded_files(request: PageRequest) -> list[File]:
    sent = request.form.getlist("files")
    uploads = [part for part in sent if isinstance(part, UploadFile) and part.filename]
    check_files(request.ctx, [(str(upload.filename), upload.size or 0) for upload in uploads])
    return [File(str(u.filename), u.content_type or "", await u.read()) for u in uploads]


def message_from(request: PageRequest, files: list[File], crew: str = "") -> Message:
    text, root = request.posted("text").strip(), request.posted("root")
    if not (text or files):
        raise Refusal("The message is empty. Write what you need, or attach a file.")
    text = f"run {crew} {text}" if crew else text
    # The same form sent twice, by a double click or a reload, is one message.
    sent = [request.posted("nonce") or random_id(), root, text, *(file.name for file in files)]
    return Message(
        address=own_chat(request.person.id),
        id=hashlib.sha256("\0".join(sent).encode(errors="replace")).hexdigest()[:20],
        author=Author(id=request.person.id, name=request.person.name),
        text=text,
        direct=True,
        root=root,
    )


def message_for_crew(
    ctx: AppContext, tx: Transaction, request: PageRequest, files: list[File], crew: str
) -> Message:
    """With no crew, triage chooses one."""
    chosen = crew and find_crew(ctx, tx, crew, own_chat(request.person.id)).name
    return message_from(request, files, chosen)


async def send(request: PageRequest) -> Answer:
    files = await uploaded_files(request)
    await request.ctx.write_about(request.person.id, _receive, message_from(request, files), files)
    return Redirect("/chat#end")


def _receive(ctx: AppContext, tx: Transaction, message: Message, files: list[File]) -> None:
    if message.root and not tx.inbox.first(room=message.address.room, root=message.root):
        message = replace(message, root="")
    receive(ctx, tx, message, files, door=DOOR)


async def tap(request: PageRequest) -> Answer:
    person, button = request.person, request.posted("button")
    author = Author(id=person.id, name=person.name)
    tapped = Tap(address=own_chat(person.id), author=author, button=button)
    if values := typed_values(request):
        try:
            answer: TapAnswer = await request.ctx.write(press, replace(tapped, values=values), DOOR)
        except Refusal as refusal:
            return await request.ctx.read(_refused_form, tapped, values, str(refusal))
    else:
        answer = await answer_tap(request.ctx, tapped, DOOR)
    if isinstance(answer, Form):
        return await request.ctx.read(_form_page, answer)
    return Redirect("/chat#end", answer.text if isinstance(answer, Toast) else "")


def _form_page(ctx: AppContext, tx: Transaction, form: Form) -> Page:
    action, _, subject = form.id.partition(":")
    revision = tx.revisions.get(subject)
    matter = f"{action}:{revision.approval_id}" if revision else form.id
    return Page("chat_form.html", {"form": form, "matter": matter, "changes": []})


def _refused_form(
    ctx: AppContext, tx: Transaction, tapped: Tap, values: dict[str, str], error: str
) -> Page:
    action, _, opened = tapped.button.partition(":")
    newest, changes = newest_revision(tx, opened), []
    form = Form(id=tapped.button, title="Not saved", submit="", inputs=inputs_for(values))
    with suppress(Refusal):
        if still_open := form_for(ctx, tx, replace(tapped, button=f"{action}:{newest}"), DOOR):
            form, changes = still_open, missed(tx, opened, newest)
    page = _form_page(ctx, tx, form)
    return replace(page, values={**page.values, "error": error, "changes": changes}, status=422)


def posted_file(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    item = tx.outbox.first(
        id=int_or_zero(request.path("post")), room=own_chat(request.person.id).room
    )
    files = card_of(tx, item).files if item else ()
    return download_numbered(tx, files, int_or_zero(request.path("number")))


def file_of_link(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    post, number = (int_or_zero(request.path(name)) for name in ("post", "number"))
    if file := linked_file(ctx, tx, post, request.path("key"), number):
        return download(file.name, file.media_type, file.data)
    advice = f"A file's link works for {LIFE.days} days. After that, find it in the control room."
    raise PageError(404, "No such file", advice)


def attached_file(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    file = tx.files.get(int_or_zero(request.path("file")))
    is_theirs = file and tx.inbox.first(id=file.log, room=own_chat(request.person.id).room)
    return download_stored(tx, file if is_theirs else None)
