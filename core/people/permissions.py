"""What a person's roles and a token's scopes allow."""

from core.base.errors import Refusal
from core.contracts.addresses import Thread
from core.contracts.channels import channel_settings
from core.contracts.context import AppContext
from core.people.identity import ADMIN, MEMBER, Actor, Person, Scope
from storage.transaction import Transaction


def may_ask(ctx: AppContext, tx: Transaction, person: Person, thread: Thread | None) -> bool:
    if MEMBER in person.roles:
        return True
    if thread is None or channel_settings(ctx, tx, thread.address).members != "everyone":
        return False
    return not tx.accounts.count(id=person.accounts, is_guest=True)


def require_member(ctx: AppContext, tx: Transaction, actor: Actor) -> None:
    if not may_ask(ctx, tx, actor.person, actor.thread):
        raise Refusal("Only someone with the member role can ask for work. An admin can grant it.")


def require_scope(actor: Actor, scope: Scope) -> None:
    if scope not in actor.scopes:
        raise Refusal(
            f"The token {actor.token} may not {scope}. That needs one made with "
            f"`countersign tokens create NAME --scope {scope}`."
        )


def require_admin(actor: Actor, act: str) -> None:
    if ADMIN not in actor.person.roles:
        raise Refusal(f"Only an admin can {act}.")
