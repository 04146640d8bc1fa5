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
QUIET_FOR = timedelta(days=1)
CODES_AN_HOUR = 20


def greet_stranger(desk: Desk, tx: Transaction, actor: Actor, thread: Thread) -> None:
    """Say how to get access, once a day at most, and ask the admins."""
    platform, person = thread.address.platform, actor.person
    account = f"{platform}:{actor.user}"
    told = tx.pairings.all(account=account, created_at=AtLeast(tx.now - QUIET_FOR))
    # With no whispers, a code for someone who wrote in a group may never have reached them.
    unsure = actor.direct and not desk.platforms[platform].has_whispers
    reached = [pairing for pairing in told if pairing.direct or pairing.outcome or not unsure]
    if reached or tx.pairings.count(created_at=AtLeast(tx.now - CODE_LIFE)) >= CODES_AN_HOUR:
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
            f"That code has expired. Use `countersign access grant {pairing.account}` instead."
        )
    outcome = "Accepted" if accept else "Declined"
    values = {"outcome": outcome, "decided_by": actor.person.id}
    if not tx.pairings.change(values, id=pairing.id, outcome=None):
        raise Refusal(f"That request was {str(pairing.outcome).lower()} already.")
    settle_cards(desk, tx, f"pairing:{pairing.id}", f"{outcome} by {actor.person.name}")
    if not accept:
        details = {"account": pairing.account, "by": actor.person.id, "door": actor.door}
        record_for_gateway(tx, "access.declined", details)
        return f"{pairing.account} stays without access."
    thread = Thread(Address.parse(pairing.address), pairing.root)
    post(desk, tx, thread, say("You have access now. Send your request again, and I will start."))
    return grant_access(desk, tx, actor, pairing.account)


def grant_access(desk: Desk, tx: Transaction, actor: Actor, account: str) -> str:
    require_admin(actor, "let someone in")
    platform, _, user = account.partition(":")
    if not user or platform not in desk.platforms or desk.platforms[platform].reads_outbox:
        raise Refusal(f"{account!r} is not an account. Write PLATFORM:USER, as `whoami` shows it.")
    if not tx.grants.first(account=account, role=MEMBER):
        by = actor.person.id
        tx.grants.add(Grant(account=account, role=MEMBER, granted_by=by, granted_at=tx.now))
        details = {"account": account, "role": MEMBER, "by": by, "door": actor.door}
        record_for_gateway(tx, "access.granted", details)
    return f"{person_by_handle(desk, tx, account).name} ({account}) is a member now."


def withdraw_access(desk: Desk, tx: Transaction, actor: Actor, account: str) -> str:
    require_admin(actor, "withdraw access")
    removed = tx.grants.remove(account=account)
    still = person_by_handle(desk, tx, account).roles
    elsewhere = f"{account} has rights from config.yaml or an allow-list; remove them there."
    if not removed:
        raise Refusal(elsewhere if still else f"{account} has no access to withdraw.")
    details = {"account": account, "by": actor.person.id, "door": actor.door}
    record_for_gateway(tx, "access.withdrawn", details)
    return f"The grant is withdrawn. {elsewhere}" if still else f"{account} has no access now."
