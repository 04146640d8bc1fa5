"""Updates that make sense only beside the messages that came just before them."""

from collections import OrderedDict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from adapters.telegram.parse import Identity, Payload, parse_message, parse_move
from core.contracts.addresses import Address
from core.contracts.events import Attachment, ChatEvent, Message, MessageEdited

_REMEMBERED = 1000
_SENT_TOGETHER_SECONDS = 2
_LARGEST_ALBUM = 10

Forwards = Sequence[Payload]


@dataclass(frozen=True)
class _Heard:
    raw: Payload
    """Who sent it, where and when."""
    message: Message
    bundle: str
    """The message that a forward sent right after this one would belong to."""


class Reader:
    def __init__(self, me: Identity) -> None:
        self._me = me
        self._recent: OrderedDict[tuple[Address, int], _Heard] = OrderedDict()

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
            message = self._with_its_companions(message, raw, forwards)
        self._remember(message, raw)
        if "message" in update:
            return message
        # Telegram also reports an edit when a link preview loads or a live location moves.
        if "location" in raw or (earlier and _same_words(earlier.message, message)):
            return None
        return MessageEdited(message=message)

    def _with_its_companions(self, message: Message, raw: Payload, forwards: Forwards) -> Message:
        """A comment and its forwards arrive apart, and only the comment mentions the bot."""
        last = self._recent.get((message.address, int(message.id) - 1))
        if "forward_origin" in raw and last and last.bundle and _follows(raw, last.raw):
            if message.direct:
                return replace(message, album=last.bundle)
            return replace(message, addressed=True, reply_to=last.bundle, album=last.bundle)
        if _is_for_us(message) and any(_follows(forward, raw) for forward in forwards):
            return replace(message, album=message.album or message.id)
        if message.album and message.addressed and not message.direct:
            return replace(message, attachments=self._passed_over(message) + message.attachments)
        return message

    def _passed_over(self, caption: Message) -> tuple[Attachment, ...]:
        """Documents carry their caption on the last one, and core took the others for chatter."""
        numbers = range(int(caption.id) - _LARGEST_ALBUM, int(caption.id))
        heard = (self._recent.get((caption.address, number)) for number in numbers)
        album = [one.message for one in heard if one and one.message.album == caption.album]
        return tuple(file for one in album if not one.addressed for file in one.attachments)

    def _remember(self, message: Message, raw: Payload) -> None:
        bundle = (message.album or message.id) if message.direct else message.id
        if "forward_origin" in raw and not message.direct:
            bundle = message.reply_to
        place = {name: raw.get(name) for name in ("message_id", "date", "chat", "from")}
        heard = _Heard(place, message, bundle if _is_for_us(message) else "")
        self._recent[message.address, int(message.id)] = heard
        if len(self._recent) > _REMEMBERED:
            self._recent.popitem(last=False)


def forwards_in(updates: Iterable[Payload]) -> Forwards:
    messages = (update.get("message") for update in updates)
    return [raw for raw in messages if isinstance(raw, dict) and "forward_origin" in raw]


def _is_for_us(message: Message) -> bool:
    return message.direct or message.addressed


def _follows(raw: Payload, before: Payload) -> bool:
    return (
        all(raw.get(name) == before.get(name) for name in ("chat", "from"))
        and raw.get("message_id") == before["message_id"] + 1
        and (raw.get("date") or 0) - (before.get("date") or 0) <= _SENT_TOGETHER_SECONDS
    )


def _same_words(old: Message, new: Message) -> bool:
    # Adding a forgotten mention changes the message, though not its text as we hand it over.
    return (old.text, old.addressed) == (new.text, new.addressed)
