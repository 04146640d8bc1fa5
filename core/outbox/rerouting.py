"""Posts that are sent elsewhere: to a direct chat, or to the new id of a chat that moved."""

from dataclasses import replace

from core.base.audit import record_for_gateway
from core.contracts.addresses import Address
from core.contracts.cards import say
from core.contracts.context import AppContext
from core.outbox.queue import card_of, post, thread_of
from storage.rows import Not
from storage.statuses import OutboxStatus
from storage.tables.chat import ChatMove, OutboxItem
from storage.tables.people import Account
from storage.transaction import Erased, Transaction


def in_direct_chat(item: OutboxItem, chat: Address) -> OutboxItem:
    return replace(item, address=str(chat), room=chat.room, root="")


def send_directly(ctx: AppContext, tx: Transaction, moved: OutboxItem, user: str) -> None:
    """Store what `in_direct_chat` made of an item."""
    chat = thread_of(moved).address
    account = f"{chat.platform}:{user}"
    if not tx.accounts.change({"direct_chat": chat.chat}, id=account):
        tx.accounts.add(Account(id=account, name="", direct_chat=chat.chat))
    buttons = tuple(button.id for button in card_of(tx, tx.outbox.need(moved.id)).buttons)
    _move_buttons(tx, tx.outbox.need(moved.id).room, chat.room, button=buttons)
    tx.outbox.update(moved.id, address=moved.address, room=moved.room, root="", private_to=None)


def _move_buttons(tx: Transaction, old: str, new: str, **which: object) -> None:
    for row in tx.buttons.all("id", None, room=old, **which):
        tx.buttons.remove(button=row.button, room=new, id=Not(row.id))
        tx.buttons.update(row.id, room=new)


def ask_for_direct_message(ctx: AppContext, tx: Transaction, item: OutboxItem) -> None:
    """No private route reached the person, so the thread hears only that there is an answer."""
    tx.outbox.update(item.id, status=OutboxStatus.DROPPED, error="No private route.")
    card = say("That answer is private, and I cannot reach you. Please message me directly.")
    post(ctx, tx, thread_of(item), card)


def move_chat(ctx: AppContext, tx: Transaction, old: Address, new: Address) -> None:
    """Take everything that points at a chat along to its new id, and post open cards again.

    A move is heard more than once, and each time takes along whatever is left.
    """
    if old.room == new.room:
        return
    if not tx.chat_moves.get(old.room):
        tx.chat_moves.add(ChatMove(id=old.room, new_room=new.room))
        record_for_gateway(tx, "chat.moved", {"from": old.room, "to": new.room})
    there = {"address": str(new), "room": new.room, "root": ""}
    tx.destinations.change(there | {"link": ""}, room=old.room)
    tx.schedules.change({"room": new.room, "root": ""}, room=old.room)
    tx.questions.remove(room=old.room)
    _move_buttons(tx, old.room, new.room)
    tx.outbox.change({"status": OutboxStatus.DROPPED}, room=old.room, droppable=True)
    unsent = (OutboxStatus.PENDING, OutboxStatus.FAILED)
    items = [
        *tx.outbox.all(room=old.room, status=unsent),
        *tx.outbox.all(room=old.room, status=OutboxStatus.SENT, subject=Not(None)),
    ]
    for item in items:
        if not item.sent_version or _has_buttons(tx, item):
            tx.posts.remove(outbox_id=item.id)
            tx.outbox.update(item.id, **there, status=OutboxStatus.PENDING, sent_version=0)
        else:
            # What stands in the old chat can no longer be edited.
            tx.outbox.update(item.id, status=OutboxStatus.SENT, subject=None)


def _has_buttons(tx: Transaction, item: OutboxItem) -> bool:
    try:
        return bool(card_of(tx, item).buttons)
    except Erased:
        return False
