"""Joining: a stranger gets a code, an admin accepts it, and access can be withdrawn again."""

from datetime import timedelta

from core.audit import record_for_gateway
from core.chat.addresses import Address, Thread
from core.chat.cards import Button, Card, Text, code, say
from core.desk import Desk
from core.errors import Refusal
from core.ids import random_id
from core.outbox.queue import direct_threads, post, post_privately, settle_cards
from core.people.identity import ADMIN, MEMBER, Actor, everyone, person_by_handle, require_admin
from storage.rows import AtLeast
from storage.tables.people import Grant, Pairing
from storage.transaction import Transaction

CODE_LIFE = timedelta(hours=1)
CODES_A_DAY = 3
"""For one account."""
CODES_AN_HOUR = 20
_ACCEPTED, _DECLINED = "Accepted", "Declined"


def greet_stranger(desk: Desk, tx: Transaction, actor: Actor, thread: Thread) -> None:
    """Say how to get access, and ask the admins. A stranger who keeps writing hears nothing."""
    platform, person = thread.address.platform, actor.person
    account = f"{platform}:{actor.user}"
    told = tx.pairings.all(account=account, created_at=AtLeast(tx.now - timedelta(days=1)))
    # With no whispers, a code for someone who wrote in a group may never have reached them.
    unsure = actor.direct and not desk.platforms[platform].has_whispers
    live = [old for old in told if old.expires_at > tx.now and not old.outcome]
    if (
        any(old.direct or not unsure for old in live)
        or any(old.outcome == _DECLINED for old in told)
        or len(told) >= CODES_A_DAY
        or tx.pairings.count(created_at=AtLeast(tx.now - CODE_LIFE)) >= CODES_AN_HOUR
    ):
        return
    pairing = tx.pairings.add(
        Pairing(
            id=random_id(8).upper(),
            account=account,
            address=str(thread.address),
            root=thread.root,
            direct=actor.direct,
            created_at=tx.now,
            expires_at=tx.now + CODE_LIFE,
        )
    )
    record_for_gateway(tx, "access.requested", {"account": account})
    admins = [
        where
        for admin in everyone(desk, tx)
        if ADMIN in admin.roles
        for where in direct_threads(desk, tx, admin, prefer=platform)
    ]
    request = Card(
        title=f"Let {person.name} ask for work?",
        blocks=(Text((code(account), " wrote to me and has no access yet.")),),
        footer=((f"Code {pairing.id} · valid for an hour",),),
        buttons=(
            Button(f"admit:{pairing.id}", "Accept", "primary"),
            Button(f"decline:{pairing.id}", "Decline"),
        ),
    )
    for where in admins:
        post(desk, tx, where, request, subject=f"pairing:{pairing.id}")
    in_chat = any(not desk.platforms[where.address.platform].reads_outbox for where in admins)
    how = (
        ("I have asked the admins to let you in. Your pairing code is ", code(pairing.id))
        if in_chat
        else ("Ask whoever runs me to enter ", code(f"countersign access accept {pairing.id}"))
    )
    after = f" The code is valid for an hour. Your user id is {actor.user}."
    card = say("You do not have access yet, so I have not read your message. ", *how, "." + after)
    post_privately(desk, tx, actor, card)


def decide_pairing(desk: Desk, tx: Transaction, actor: Actor, typed: str, accept: bool) -> str:
    require_admin(actor, "let someone in")
    pairing = tx.pairings.get(typed.strip().upper())
    if pairing is None:
        raise Refusal("There is no such pairing code. `countersign access list` shows open ones.")
    if pairing.expires_at < tx.now and not pairing.outcome:
        raise Refusal(
            "That code has expired. They get a new one by writing to me again, or use "
            f"`countersign access grant {pairing.account}`."
        )
    if not _settle(desk, tx, actor, pairing.account, accept, id=pairing.id):
        raise Refusal(f"That request was {(pairing.outcome or 'decided').lower()} already.")
    if not accept:
        _settle(desk, tx, actor, pairing.account, accept)
        details = {"account": pairing.account, "by": actor.person.id, "door": actor.door}
        record_for_gateway(tx, "access.declined", details)
        return f"{pairing.account} stays without access."
    thread = Thread(Address.parse(pairing.address), pairing.root)
    post(desk, tx, thread, say("You have access now. Send your request again, and I will start."))
    return grant_access(desk, tx, actor, pairing.account)


def _settle(
    desk: Desk, tx: Transaction, actor: Actor, account: str, accept: bool, **which: str
) -> int:
    """Close the account's open codes, so that none is left to undo a later decision."""
    outcome = _ACCEPTED if accept else _DECLINED
    where = {"account": account, "outcome": None, **which}
    for pairing in tx.pairings.all("id", None, **where):
        settle_cards(desk, tx, f"pairing:{pairing.id}", f"{outcome} by {actor.person.name}")
    return tx.pairings.change({"outcome": outcome, "decided_by": actor.person.id}, **where)


def grant_access(desk: Desk, tx: Transaction, actor: Actor, account: str) -> str:
    require_admin(actor, "let someone in")
    platform, _, user = account.partition(":")
    in_chat = platform in desk.platforms and not desk.platforms[platform].reads_outbox
    if not (in_chat and user.isascii() and user.isalnum()):
        raise Refusal(f"{account!r} is not an account. Write PLATFORM:USER, as `whoami` shows it.")
    _settle(desk, tx, actor, account, True)
    if not tx.grants.first(account=account, role=MEMBER):
        by = actor.person.id
        tx.grants.add(Grant(account=account, role=MEMBER, granted_by=by, granted_at=tx.now))
        details = {"account": account, "role": MEMBER, "by": by, "door": actor.door}
        record_for_gateway(tx, "access.granted", details)
    return f"{person_by_handle(desk, tx, account).name} ({account}) is a member now."


def withdraw_access(desk: Desk, tx: Transaction, actor: Actor, account: str) -> str:
    require_admin(actor, "withdraw access")
    # Rights belong to the person, so a grant to any of their accounts would keep them in.
    accounts = person_by_handle(desk, tx, account).accounts
    removed = tx.grants.remove(account=(account, *accounts))
    still = person_by_handle(desk, tx, account).roles
    elsewhere = f"{account} has rights from config.yaml or an allow-list; remove them there."
    if not removed:
        raise Refusal(elsewhere if still else f"{account} has no access to withdraw.")
    details = {"account": account, "by": actor.person.id, "door": actor.door}
    record_for_gateway(tx, "access.withdrawn", details)
    return f"The grant is withdrawn. {elsewhere}" if still else f"{account} has no access now."
