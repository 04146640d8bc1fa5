"""Records what came of each attempt to send."""

import logging
from datetime import timedelta

from core.audit import record_for_gateway
from core.chat.addresses import Address
from core.chat.cards import say
from core.chat.contract import DeliveryError, OutcomeUnknown, Posted, TryLater
from core.desk import Desk
from core.external.records import note_delivery
from core.outbox.queue import card_of, direct_threads, post, thread_of
from core.people.identity import person_by_id
from storage.rows import Not
from storage.statuses import OutboxStatus
from storage.tables.chat import ChatMove, OutboxItem, Post
from storage.tables.people import Account
from storage.transaction import Transaction

log = logging.getLogger(__name__)

MOST_UNKNOWN_OUTCOMES = 5
GIVE_UP_AFTER = timedelta(hours=24)
_FAILURES_BEFORE_GIVING_UP = 20
_LONGEST_BACKOFF = 60


def begin_part(desk: Desk, tx: Transaction, item: OutboxItem, number: int) -> None:
    """Until `finish_part`, a restart must assume that the part may have been posted."""
    earlier = tx.posts.first(outbox_id=item.id, part=number)
    if earlier is None:
        tx.posts.add(
            Post(outbox_id=item.id, part=number, room=item.room, root=item.root, started_at=tx.now)
        )
    else:
        unknown = earlier.unknown_outcomes + earlier.in_doubt
        tx.posts.update(earlier.id, in_doubt=True, unknown_outcomes=unknown)


def finish_part(
    desk: Desk, tx: Transaction, item: OutboxItem, number: int, posted: Posted, last: bool
) -> None:
    root = item.root or posted.id
    values = {"message": posted.id, "link": posted.link, "in_doubt": False, "root": root}
    tx.posts.change(values, outbox_id=item.id, part=number)
    if not last:
        return
    if not item.root and item.mission_id:
        # A mission that began at a chat's top level goes on under its first post.
        thread = {"root": root, "link": posted.link}
        tx.destinations.change(thread, mission_id=item.mission_id, address=item.address, root="")
    finish_item(desk, tx, item)


def finish_item(desk: Desk, tx: Transaction, item: OutboxItem) -> None:
    sent = {"sent_version": item.version, "attempts": 0, "not_before": None, "error": None}
    if not tx.outbox.change(sent | {"status": OutboxStatus.SENT}, id=item.id, version=item.version):
        tx.outbox.change(sent, id=item.id)
    note_delivery(tx, item)


def note_failure(desk: Desk, tx: Transaction, item: OutboxItem, error: DeliveryError) -> None:
    reason = desk.masker.mask(str(error))
    if not isinstance(error, OutcomeUnknown):
        tx.posts.change({"in_doubt": False}, outbox_id=item.id, message=None)
    part = tx.posts.first(outbox_id=item.id, message=None)
    attempts = item.attempts + 1
    hopeless = (
        not isinstance(error, TryLater | OutcomeUnknown)
        or (part is not None and part.unknown_outcomes >= MOST_UNKNOWN_OUTCOMES)
        or (attempts >= _FAILURES_BEFORE_GIVING_UP and tx.now - item.created_at > GIVE_UP_AFTER)
    )
    dropped = item.droppable and (hopeless or not item.sent_version)
    if dropped:
        tx.outbox.update(item.id, status=OutboxStatus.DROPPED, error=reason)
    elif hopeless:
        tx.outbox.update(item.id, status=OutboxStatus.FAILED, attempts=attempts, error=reason)
        _report(desk, tx, item, reason)
        note_delivery(tx, item)
    else:
        tx.outbox.update(item.id, attempts=attempts, error=reason)
    wait = error.wait if isinstance(error, TryLater) else None
    if wait is None and not (hopeless or dropped):
        wait = min(0.5 * 2 ** min(item.attempts, 8), _LONGEST_BACKOFF)
    if wait:
        tx.outbox.update(item.id, not_before=tx.now + timedelta(seconds=wait))


def _report(desk: Desk, tx: Transaction, item: OutboxItem, reason: str) -> None:
    """Tell the requester by another route. A report has no mission, so it is never reported."""
    log.warning("A post to %s could not be delivered. %s", item.address, reason)
    record_for_gateway(tx, "delivery.failed", {"to": item.address, "reason": reason})
    if item.mission_id is None or item.sent_version:
        return
    requester = person_by_id(desk, tx, tx.missions.need(item.mission_id).requester)
    what = "An approval card" if card_of(tx, item).buttons else "A post"
    card = say(
        f"{what} of mission {item.mission_id} could not be delivered to {item.address}. {reason}\n"
        f"Nothing is lost: `countersign missions show {item.mission_id}` has it, and "
        "`countersign outbox retry` sends it again."
    )
    routes = direct_threads(desk, tx, requester, prefer=thread_of(item).address.platform)
    for route in {thread_of(item), *routes}:
        post(desk, tx, route, card)


def retry_failed(desk: Desk, tx: Transaction) -> int:
    tx.posts.change({"unknown_outcomes": 0}, message=None)
    again = {"status": OutboxStatus.PENDING, "attempts": 0, "not_before": None}
    return tx.outbox.change(again, status=OutboxStatus.FAILED, mission_id=Not(None))


def send_directly(desk: Desk, tx: Transaction, item: OutboxItem, user: str, chat: Address) -> None:
    """Move a private post, or one to a direct chat that was not open yet, into that chat."""
    account = f"{chat.platform}:{user}"
    if not tx.accounts.change({"direct_chat": chat.chat}, id=account):
        tx.accounts.add(Account(id=account, name="", direct_chat=chat.chat))
    tx.buttons.remove(room=chat.room, button=tuple(b.id for b in card_of(tx, item).buttons))
    tx.buttons.change({"room": chat.room}, outbox_id=item.id, room=item.room)
    tx.outbox.update(item.id, address=str(chat), room=chat.room, root="", private_to=None)


def ask_for_direct_message(desk: Desk, tx: Transaction, item: OutboxItem) -> None:
    """No private route reached the person, so the thread hears only that there is an answer."""
    tx.outbox.update(item.id, status=OutboxStatus.DROPPED, error="No private route.")
    card = say("That answer is private, and I cannot reach you. Please message me directly.")
    post(desk, tx, thread_of(item), card)


def move_chat(desk: Desk, tx: Transaction, old: Address, new: Address) -> None:
    """Take everything that points at a chat along to its new id, and post open cards again."""
    if old.room == new.room or tx.chat_moves.get(old.room):
        return
    tx.chat_moves.add(ChatMove(id=old.room, new_room=new.room))
    record_for_gateway(tx, "chat.moved", {"from": old.room, "to": new.room})
    there = {"address": str(new), "room": new.room, "root": ""}
    tx.destinations.change(there | {"link": ""}, room=old.room)
    tx.schedules.change({"room": new.room, "root": ""}, room=old.room)
    tx.buttons.change({"room": new.room}, room=old.room)
    tx.questions.change({"room": new.room}, room=old.room)
    tx.outbox.change({"status": OutboxStatus.DROPPED}, room=old.room, droppable=True)
    live = (OutboxStatus.PENDING, OutboxStatus.SENT)
    for item in tx.outbox.all(room=old.room, status=live):
        if not item.sent_version or (item.subject and card_of(tx, item).buttons):
            tx.posts.remove(outbox_id=item.id)
            tx.outbox.change(
                there | {"status": OutboxStatus.PENDING, "sent_version": 0}, id=item.id
            )
        else:
            tx.outbox.update(item.id, status=OutboxStatus.SENT, subject=None)
