"""Updates that make sense only beside the messages that came just before them."""

from collections import OrderedDict
from dataclasses import dataclass, replace

from adapters.telegram.parse import Identity, Payload, parse_message, parse_move
from core.chat.addresses import Address
from core.chat.events import ChatEvent, Message, MessageEdited

_REMEMBERED = 2000
_SENT_TOGETHER_SECONDS = 2


@dataclass(frozen=True)
class _Heard:
    author: str
    date: int
    fingerprint: int
    comment: str
    """The message to the bot that a forward sent right after this one would belong to."""


class Reader:
    def __init__(self, me: Identity) -> None:
        self._me = me
        self._recent: OrderedDict[tuple[Address, int], _Heard] = OrderedDict()

    def read(self, update: Payload, *, backlog: bool) -> ChatEvent | None:
        raw = update.get("message") or update.get("edited_message")
        if not raw:
            return None
        message = parse_message(raw, self._me, backlog=backlog)
        if not message:
            return parse_move(raw)
        if "forward_origin" in raw and not message.direct:
            message = self._joined_to_its_comment(message, raw.get("date", 0))
        earlier = self._recent.get((message.address, int(message.id)))
        self._remember(message, raw)
        if "message" in update:
            return message
        # Telegram also reports an edit when a link preview loads or a live location moves.
        if "location" in raw or (earlier and earlier.fingerprint == _fingerprint(message)):
            return None
        return MessageEdited(message=message)

    def _joined_to_its_comment(self, forward: Message, date: int) -> Message:
        """A comment and its forwards arrive apart, and only the comment mentions the bot."""
        last = self._recent.get((forward.address, int(forward.id) - 1))
        if (
            last
            and last.comment
            and last.author == forward.author.id
            and date - last.date <= _SENT_TOGETHER_SECONDS
        ):
            return replace(forward, addressed=True, reply_to=last.comment)
        return forward

    def _remember(self, message: Message, raw: Payload) -> None:
        comment = message.reply_to if "forward_origin" in raw else message.id
        self._recent[message.address, int(message.id)] = _Heard(
            author=message.author.id,
            date=raw.get("date", 0),
            fingerprint=_fingerprint(message),
            comment=comment if message.addressed else "",
        )
        if len(self._recent) > _REMEMBERED:
            self._recent.popitem(last=False)


def _fingerprint(message: Message) -> int:
    # Adding a forgotten mention changes the message, though not its text as we hand it over.
    return hash((message.text, message.addressed))
