"""Telegram's updates as neutral events. Some make sense only beside the ones before them."""

import json
import mimetypes
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from adapters.recent import Recent
from core.base.codec import decode, encode
from core.contracts.addresses import Address
from core.contracts.events import (
    Attachment,
    Author,
    ChatEvent,
    ChatMoved,
    Message,
    MessageEdited,
    Quote,
    Tap,
)

Payload = Mapping[str, Any]

# The name and type of each kind of file, for when Telegram gives none.
_FILES = {
    "document": ("file", "application/octet-stream"),
    "photo": ("photo.jpg", "image/jpeg"),
    "voice": ("voice.ogg", "audio/ogg"),
    "audio": ("audio.mp3", "audio/mpeg"),
    "video": ("video.mp4", "video/mp4"),
    "video_note": ("video.mp4", "video/mp4"),
}
_COMMAND = re.compile(r"(/\w+)(?:@(\w+))?(?=$|[\s:])", re.ASCII)
_SENT_TOGETHER_SECONDS = 2
_LARGEST_ALBUM = 10
_ALBUM = "album "
_ALBUM_SECONDS = 30

Forwards = Sequence[Payload]


@dataclass(frozen=True)
class Identity:
    """The bot's own account."""

    id: int
    username: str


def parse_tap(query: Payload) -> Tap:
    # Telegram leaves out the message when it is too old.
    card = query.get("message") or {"chat": query["from"]}
    return Tap(
        address=_address(card),
        author=_author(query),
        button=query.get("data", ""),
        post=str(card.get("message_id", "")),
    )


def parse_move(raw: Payload) -> ChatMoved | None:
    """Both the old chat and the new one announce a move, and either may be heard first."""
    here = raw["chat"]["id"]
    old, new = raw.get("migrate_from_chat_id", here), raw.get("migrate_to_chat_id", here)
    if old == new:
        return None
    return ChatMoved(old=Address("telegram", str(old)), new=Address("telegram", str(new)))


def parse_message(raw: Payload, me: Identity, *, backlog: bool = False) -> Message | None:
    """None for the bot's own messages, and for notices such as a member joining."""
    text, attachments = _readable(raw, me), _attachments(raw)
    if _is_from(raw, me) or not (text or attachments):
        return None
    parent = _parent(raw)
    quotes = _replied_quotes(raw, parent, me)
    if origin := raw.get("forward_origin"):
        quotes += (Quote(_origin(origin), text),) if text else ()
        text, called, attachments = "", False, _attachments(raw, _writer(raw))
    else:
        text, called = _without_our_name(text, me)
    direct = raw["chat"].get("type") == "private"
    if (called or direct) and not _is_from(parent, me):
        # With no history to read, a reply is the only way to point at an earlier file.
        attachments += _attachments(parent, _writer(parent))
    return Message(
        address=_address(raw),
        id=str(raw["message_id"]),
        author=_author(raw),
        text=text,
        direct=direct,
        addressed=called or _is_from(parent, me),
        reply_to=str(parent.get("message_id", "")),
        quotes=quotes,
        attachments=attachments,
        album=str(raw.get("media_group_id", "")),
        link=message_link(_address(raw), raw["message_id"]),
        backlog=backlog,
        sent_at=datetime.fromtimestamp(raw["date"], UTC) if "date" in raw else None,
    )


def message_link(address: Address, message: int) -> str:
    """Only supergroups have links to their messages."""
    if not re.fullmatch(r"-100\d{10}", address.chat):
        return ""
    path = filter(None, [address.chat.removeprefix("-100"), address.topic, str(message)])
    return "https://t.me/c/" + "/".join(path)


def _address(raw: Payload) -> Address:
    # Replies outside a topic carry a thread id too, and Telegram refuses to post to it.
    topic = raw.get("message_thread_id", "") if raw.get("is_topic_message") else ""
    return Address("telegram", str(raw["chat"]["id"]), str(topic))


def _is_from(raw: Payload, me: Identity) -> bool:
    return bool(raw.get("from", {}).get("id") == me.id)


def _author(raw: Payload) -> Author:
    # All who post as a group or a channel share one stand-in user, which must carry no rights.
    account = raw.get("sender_chat") or raw.get("from") or raw.get("chat", {})
    return Author(
        id=str(account.get("id", "")), name=_name(account), is_bot=account.get("is_bot", False)
    )


def _name(account: Payload) -> str:
    full = " ".join(filter(None, [account.get("first_name"), account.get("last_name")]))
    return full or account.get("title") or account.get("username") or ""


def _origin(origin: Payload) -> str:
    account = origin.get("sender_user") or origin.get("sender_chat") or origin.get("chat") or {}
    return _name(account) or origin.get("sender_user_name") or "someone"


def _writer(raw: Payload) -> str:
    return _origin(raw["forward_origin"]) if raw.get("forward_origin") else _author(raw).name


def _parent(raw: Payload) -> Payload:
    parent: Payload = raw.get("reply_to_message", {})
    # A message in a topic that replies to nothing is sent as a reply to the topic's creation.
    opens_topic = str(parent.get("message_id")) == _address(raw).topic
    return {} if opens_topic or "forum_topic_created" in parent else parent


def _replied_quotes(raw: Payload, parent: Payload, me: Identity) -> tuple[Quote, ...]:
    whole = "" if _is_from(parent, me) else _readable(parent, me)
    text = raw.get("quote", {}).get("text") or whole
    origin = raw.get("external_reply", {}).get("origin")
    source = _origin(origin) if origin else _writer(parent)
    return (Quote(source, text),) if text else ()


def _readable(raw: Payload, me: Identity) -> str:
    text = raw.get("text") or raw.get("caption") or _described(raw)
    entities = raw.get("entities") or raw.get("caption_entities") or []
    # Offsets count UTF-16 units. Working from the end keeps the earlier ones true.
    units = text.encode("utf-16-le", "replace")
    for entity in sorted(entities, key=lambda entity: -entity["offset"]):
        start, end = 2 * entity["offset"], 2 * (entity["offset"] + entity["length"])
        label = units[start:end].decode("utf-16-le", "replace")
        if entity["type"] == "text_link" and entity["url"] != label:
            shown = f"{label} ({entity['url']})"
        elif entity["type"] == "text_mention" and entity["user"]["id"] == me.id:
            shown = f"@{me.username}"
        else:
            continue
        units = units[:start] + shown.encode("utf-16-le", "replace") + units[end:]
    return units.decode("utf-16-le", "replace")


def _described(raw: Payload) -> str:
    match raw:
        case {"venue": {"title": title, "address": street}}:
            return f"Place: {title}, {street}"
        case {"location": {"latitude": latitude, "longitude": longitude}}:
            return f"Location: {latitude}, {longitude}"
        case {"contact": {"phone_number": number} as contact}:
            return f"Contact: {_name(contact)}, {number}"
        case {"poll": {"question": question, "options": options}}:
            return "\n".join([f"Poll: {question}", *(f"- {option['text']}" for option in options)])
        case {"sticker": sticker}:
            return str(sticker.get("emoji", "(a sticker)"))
    return ""


def _without_our_name(text: str, me: Identity) -> tuple[str, bool]:
    """The text, and whether it calls on the bot."""
    command = _COMMAND.match(text)
    ours = command and (command[2] or me.username).lower() == me.username.lower()
    if command and ours:
        text = command[1] + text[command.end() :]
    name = rf"(?<![\w/])@{re.escape(me.username)}\b"
    text, mentions = re.subn(rf"^\s*{name}[,:]?| ?{name}", "", text, flags=re.IGNORECASE)
    text = text.strip()
    # Telegram's Start button sends this to open every direct chat.
    return "/help" if text == "/start" else text, bool(ours or mentions)


def _attachments(raw: Payload, source: str = "") -> tuple[Attachment, ...]:
    for kind, (name, media_type) in _FILES.items():
        if not (file := raw.get(kind)):
            continue
        if kind == "photo":
            file = max(file, key=lambda size: size.get("width", 0))
        guessed = mimetypes.guess_type(file.get("file_name", ""))[0]
        attachment = Attachment(
            name=file.get("file_name") or name,
            media_type=file.get("mime_type") or guessed or media_type,
            size=file.get("file_size"),
            handle=file["file_id"],
            source=source,
        )
        return (attachment,)
    return ()


@dataclass(frozen=True)
class _Received:
    raw: Payload
    """Who sent it, where and when."""
    message: Message
    bundle: str
    """The message that a forward sent right after this one would belong to."""


class Reader:
    def __init__(self, me: Identity, cursors: Mapping[str, str] | None = None) -> None:
        self._me = me
        self._cursors = cursors or {}
        self._recent: Recent[tuple[Address, int], _Received] = Recent(1000)
        self._albums = {name: time.monotonic() for name in self._cursors if name.startswith(_ALBUM)}

    def read(self, update: Payload, *, backlog: bool, forwards: Forwards = ()) -> ChatEvent | None:
        """`forwards` are those that came in the same batch, before or after this update."""
        raw = update.get("message") or update.get("edited_message")
        if not raw:
            return None
        message = parse_message(raw, self._me, backlog=backlog)
        if not message:
            return parse_move(raw)
        earlier = self._recent.get((message.address, int(message.id)))
        if "message" in update:
            message = self._grouped(message, raw, forwards)
        self._remember(message, raw)
        if "message" in update:
            return message
        # Adding a forgotten mention changes the message, though not its text as we hand it over.
        old = earlier.message if earlier else None
        unchanged = old and (old.text, old.addressed) == (message.text, message.addressed)
        # Telegram also reports an edit when a link preview loads or a live location moves.
        if "location" in raw or unchanged:
            return None
        return MessageEdited(message=message)

    def _grouped(self, message: Message, raw: Payload, forwards: Forwards) -> Message:
        """A comment and its forwards arrive apart, and only the comment mentions the bot."""
        if "forward_origin" in raw and (bundle := self._bundle_before(message, raw)):
            if message.direct:
                return replace(message, album=bundle)
            return replace(message, addressed=True, reply_to=bundle, album=bundle)
        if _is_for_us(message) and any(_follows(forward, raw) for forward in forwards):
            return replace(message, album=message.album or message.id)
        if message.album and message.addressed and not message.direct:
            return replace(
                message, attachments=self._earlier_in_album(message) + message.attachments
            )
        return message

    def _bundle_before(self, forward: Message, raw: Payload) -> str:
        if last := self._recent.get((forward.address, int(forward.id) - 1)):
            place, bundle = last.raw, last.bundle
        elif saved := self._cursors.get(forward.address.chat):
            place, bundle = json.loads(saved)
        else:
            return ""
        return bundle if _follows(raw, place) else ""

    def cursor(self, event: ChatEvent | None) -> tuple[str, str] | None:
        """Joins what was sent as one across a restart. In a group, half would pass for chatter."""
        if not isinstance(event, Message) or event.direct:
            return None
        if event.album and not event.addressed:
            self._albums[_album_cursor(event)] = time.monotonic()
            files = self._earlier_in_album(event) + event.attachments
            return _album_cursor(event), json.dumps([encode(file) for file in files])
        last = self._recent.get((event.address, int(event.id)))
        if last is None or not last.bundle:
            return None
        return event.address.chat, json.dumps([last.raw, last.bundle])

    def ended_albums(self) -> dict[str, None]:
        """Their cursors, to be forgotten: they name files that may never have been meant for us."""
        ended = [
            name for name, at in self._albums.items() if at < time.monotonic() - _ALBUM_SECONDS
        ]
        for name in ended:
            del self._albums[name]
        return dict.fromkeys(ended)

    def _earlier_in_album(self, caption: Message) -> tuple[Attachment, ...]:
        """Documents carry their caption on the last one, and core took the others for chatter."""
        numbers = range(int(caption.id) - _LARGEST_ALBUM, int(caption.id))
        received = (self._recent.get((caption.address, number)) for number in numbers)
        album = [one.message for one in received if one and one.message.album == caption.album]
        saved = json.loads(self._cursors.get(_album_cursor(caption), "[]"))
        files = [decode(Attachment, file) for file in saved]
        files += [file for one in album if not one.addressed for file in one.attachments]
        return tuple(dict.fromkeys(files))

    def _remember(self, message: Message, raw: Payload) -> None:
        bundle = (message.album or message.id) if message.direct else message.id
        if "forward_origin" in raw and not message.direct:
            bundle = message.reply_to
        place = {name: raw.get(name) for name in ("message_id", "date")}
        place |= {name: {"id": _id_of(raw, name)} for name in ("chat", "from")}
        received = _Received(place, message, bundle if _is_for_us(message) else "")
        self._recent.put((message.address, int(message.id)), received)


def forwards_in(updates: Iterable[Payload]) -> Forwards:
    messages = (update.get("message") for update in updates)
    return [raw for raw in messages if isinstance(raw, dict) and "forward_origin" in raw]


def _album_cursor(message: Message) -> str:
    return f"{_ALBUM}{message.address.chat} {message.album}"


def _is_for_us(message: Message) -> bool:
    return message.direct or message.addressed


def _id_of(raw: Payload, name: str) -> object:
    return (raw.get(name) or {}).get("id")


def _follows(raw: Payload, before: Payload) -> bool:
    return (
        all(_id_of(raw, name) == _id_of(before, name) for name in ("chat", "from"))
        and raw.get("message_id") == before["message_id"] + 1
        and (raw.get("date") or 0) - (before.get("date") or 0) <= _SENT_TOGETHER_SECONDS
    )
