"""A code from the terminal that makes an admin of the first person to send it to the bot."""

import hashlib
import re
from datetime import datetime, timedelta

from core.audit import record_for_gateway
from core.chat.cards import say
from core.chat.events import Message
from core.desk import Desk
from core.ids import random_id
from core.outbox.queue import post_privately
from core.people.identity import ADMIN, APPROVER, MEMBER, Actor, local_person
from storage.tables.people import Grant
from storage.tables.record import Fact
from storage.transaction import Transaction

ADMIN_ROLES = (MEMBER, APPROVER, ADMIN)
_CODE = re.compile(r"\badmin(?:-[0-9a-z]{4}){3}\b", re.IGNORECASE)


def _fact(state: str, code: str) -> str:
    return f"admin_code.{state}.{hashlib.sha256(code.lower().encode()).hexdigest()}"


def offer_code(desk: Desk, tx: Transaction, life: timedelta) -> str:
    code = "-".join(["admin", *(random_id(4) for _ in range(3))])
    tx.facts.add(Fact(id=_fact("open", code), value=(tx.now + life).isoformat()))
    return code


def withdraw_code(desk: Desk, tx: Transaction, code: str) -> None:
    tx.facts.remove(id=_fact("open", code))


def sender_of(desk: Desk, tx: Transaction, code: str) -> str | None:
    """The account that used the code."""
    used = tx.facts.get(_fact("used", code))
    return used.value if used else None


def redeem_code(desk: Desk, tx: Transaction, actor: Actor, message: Message) -> bool:
    """True if the message was a code, and so is no request."""
    found = _CODE.search(message.text)
    if not found or message.author.is_bot or desk.platforms[message.address.platform].reads_outbox:
        return False
    code, account = found[0], f"{message.address.platform}:{message.author.id}"
    if sender := sender_of(desk, tx, code):
        # A platform may deliver the message again.
        return sender == account
    offer = tx.facts.get(_fact("open", code))
    if offer is None or datetime.fromisoformat(offer.value) < tx.now:
        return False
    withdraw_code(desk, tx, code)
    tx.facts.add(Fact(id=_fact("used", code), value=account))
    grant_admin(desk, tx, account)
    post_privately(desk, tx, actor, say("You are an admin now. The terminal says what comes next."))
    return True


def grant_admin(desk: Desk, tx: Transaction, account: str) -> None:
    """A grant counts at once, where config.yaml would wait for the gateway's next start."""
    by = local_person(desk, tx).id
    for role in ADMIN_ROLES:
        if not tx.grants.first(account=account, role=role):
            tx.grants.add(Grant(account=account, role=role, granted_by=by, granted_at=tx.now))
    details = {"account": account, "role": ADMIN, "by": by, "door": "terminal"}
    record_for_gateway(tx, "access.granted", details)
