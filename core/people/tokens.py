"""Bearer tokens for other programs. Only their hashes are stored."""

import re
import secrets
from collections.abc import Collection

from core.base.audit import record_for_gateway
from core.base.errors import Refusal
from core.base.ids import random_id
from core.contracts.context import AppContext
from core.people.identity import Actor, Scope, person_by_id, remember_person
from core.people.permissions import has_access, require_admin
from core.people.sign_in import hash_secret, person_with_access
from storage.tables.approvals import ApiToken
from storage.transaction import Transaction

DEFAULT_SCOPES = (Scope.READ, Scope.ASK)
_NAME = re.compile(r"\w[\w .@-]{0,47}")


def create_token(
    ctx: AppContext,
    tx: Transaction,
    actor: Actor,
    name: str,
    scopes: Collection[Scope] = DEFAULT_SCOPES,
    handle: str | None = None,
) -> str:
    """Returns the secret, which cannot be shown again. `handle` names another person to act as."""
    require_admin(actor, "create a token")
    if not _NAME.fullmatch(name):
        raise Refusal("A token's name is up to 48 letters, digits, dots and dashes, as in deploy.")
    if Scope.ASK in scopes and Scope.APPROVE in scopes:
        raise Refusal("A token that may ask can never approve. Create one token for each.")
    person = actor.person if handle is None else person_with_access(ctx, tx, handle)
    if Scope.APPROVE in scopes and person.id != actor.person.id:
        raise Refusal("A token that may approve votes as you, so it cannot act as someone else.")
    if tx.api_tokens.first(name=name, revoked_at=None):
        raise Refusal(f"There is a token named {name} already. Revoke it, or choose another name.")
    secret = f"cs_{secrets.token_urlsafe(32)}"
    token = ApiToken(
        id=random_id(),
        hash=hash_secret(secret),
        name=name,
        scopes=[scope.value for scope in Scope if scope in scopes],
        person=remember_person(tx, person).id,
        created_at=tx.now,
    )
    tx.api_tokens.add(token)
    details = {"token": token.id, "name": name, "scopes": token.scopes, "person": person.id}
    record_for_gateway(tx, "token.created", details | {"by": actor.person.id, "door": actor.door})
    return secret


def revoke_token(ctx: AppContext, tx: Transaction, actor: Actor, name: str) -> None:
    require_admin(actor, "revoke a token")
    live = tx.api_tokens.all(revoked_at=None)
    token = next((token for token in live if name in (token.name, token.id)), None)
    if token is None:
        raise Refusal(f"No token in use is named {name}. `countersign tokens list` shows them.")
    tx.api_tokens.update(token.id, revoked_at=tx.now)
    details = {"token": token.id, "name": token.name, "by": actor.person.id, "door": actor.door}
    record_for_gateway(tx, "token.revoked", details)


def token_holder(ctx: AppContext, tx: Transaction, secret: str) -> Actor | None:
    """None if the token is unknown or revoked, or if its person has lost every role."""
    token = tx.api_tokens.first(hash=hash_secret(secret), revoked_at=None)
    if token is None or not has_access(person := person_by_id(ctx, tx, token.person)):
        return None
    scopes = frozenset(map(Scope, token.scopes))
    return Actor(
        person=person, door="api", token=token.name, scopes=scopes, token_owner=token.person
    )
