"""What stands in for buttons, formatting and edits on a platform that has none."""

import re
from dataclasses import replace

from core.base.ids import SHORT_ID, short_id_for
from core.contracts.cards import Card, Text, Verbatim, code
from core.contracts.chat import Capabilities
from core.contracts.events import Message, Tap
from storage.transaction import Transaction

_REPLY = re.compile(rf"[\s`/]*([a-z]+)\s+({SHORT_ID})[\s`.!]*", re.IGNORECASE)


def reply_for(button_id: str) -> str:
    """The action's last word and a code for what it acts on, as in "approve 7k3f2a"."""
    action, _, subject = button_id.partition(":")
    return f"{action.rpartition('_')[2]} {short_id_for(subject)}"


def tap_by_reply(tx: Transaction, message: Message) -> Tap | None:
    """The tap that the message stands for, if all of it is a reply that this chat was offered."""
    typed = _REPLY.fullmatch(message.text)
    if not typed or message.author.is_bot:
        return None
    reply, posted = f"{typed[1]} {typed[2]}".lower(), tx.buttons.all(room=message.address.room)
    meant = [row.button for row in posted if reply_for(row.button) == reply]
    # A code that two cards happen to share must decide neither.
    if len(meant) != 1:
        return None
    return Tap(address=message.address, author=message.author, button=meant[0])


def as_shown(card: Card, platform: Capabilities) -> Card:
    """Applied to each message after splitting, which would otherwise shorten or cut the marks."""
    if not platform.has_buttons:
        replies = ((f"{one.label}: reply ", code(reply_for(one.id))) for one in card.buttons)
        card = replace(card, footer=(*card.footer, *replies), buttons=())
    if not platform.has_formatting:
        blocks = (_quoted(one) if isinstance(one, Verbatim) else one for one in card.blocks)
        card = replace(card, blocks=tuple(blocks))
    return card


def _quoted(content: Verbatim) -> Text:
    """Unmarked, a line of a draft could pass for the card's own words."""
    return Text(tuple(f"> {line}" for line in content.text.splitlines(keepends=True)))


def in_place_of_edit(old: Card, new: Card) -> Card | None:
    """A post with what an edit would have shown, or None if that is no news."""
    if (new.title, new.blocks) != (old.title, old.blocks):
        return new
    if not new.footer or new.footer[:1] == old.footer[:1]:
        return None
    outcome, *ids = new.footer
    about = [(f"About “{new.title}”",)] if new.title else []
    # The other buttons stay with the content that they decide on.
    added = tuple(button for button in new.buttons if button not in old.buttons)
    return Card(blocks=(Text(outcome),), footer=(*about, *ids), buttons=added)
