"""The table of commands, as the platforms' menus offer it."""

from core.chat.events import Message
from core.chat.menus import MenuEntry
from core.commands.dispatch import COMMANDS
from core.desk import Desk
from core.people.identity import person_at
from storage.transaction import Transaction

MENU = tuple(MenuEntry(name, entry.summary, entry.usage) for name, entry in COMMANDS.items())


def was_admitted(desk: Desk, tx: Transaction, message: Message) -> bool:
    """For a message that has been received. A stranger's is not kept."""
    if tx.inbox.first(room=message.address.room, message=message.id):
        return True
    return bool(person_at(desk, tx, message.address.platform, message.author.id).roles)
