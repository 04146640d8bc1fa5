"""Single-use sign-in links, and the browser sessions that they open. Only hashes are stored."""

import hashlib
import secrets
from datetime import timedelta
from urllib.parse import urlencode

from core.base.audit import record_for_gateway
from core.base.errors import Refusal
from core.contracts.context import AppContext
from core.people.identity import Person, person_by_id, remember_person
from core.people.permissions import has_access
from storage.rows import AtLeast, Below
from storage.tables.people import SignIn
from storage.transaction import Transaction

LINK_LIFE = timedelta(minutes=30)
SESSION_LIFE = timedelta(days=14)


def hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _issue(tx: Transaction, kind: str, person: Person, life: timedelta) -> str:
    secret = secrets.token_urlsafe(24)
    tx.sign_ins.remove(expires_at=Below(tx.now))
    tx.sign_ins.add(
        SignIn(id=hash_secret(secret), kind=kind, person=person.id, expires_at=tx.now + life)
    )
    return secret


def _holder(ctx: AppContext, tx: Transaction, kind: str, secret: str) -> Person | None:
    row = tx.sign_ins.first(id=hash_secret(secret), kind=kind, expires_at=AtLeast(tx.now))
    person = person_by_id(ctx, tx, row.person) if row else None
    return person if person and has_access(person) else None


def sign_in_link(ctx: AppContext, tx: Transaction, person: Person, then: str = "") -> str:
    """`then` is the path to show after signing in."""
    secret = _issue(tx, "link", remember_person(tx, person), LINK_LIFE)
    return f"{ctx.settings.base_url}/login/{secret}" + (
        f"?{urlencode({'then': then})}" if then else ""
    )


def link_holder(ctx: AppContext, tx: Transaction, secret: str) -> Person | None:
    return _holder(ctx, tx, "link", secret)


def sign_in(ctx: AppContext, tx: Transaction, secret: str) -> str:
    """Use up a link, and return the new session's secret."""
    person = link_holder(ctx, tx, secret)
    if person is None or not tx.sign_ins.remove(id=hash_secret(secret)):
        raise Refusal(
            "This sign-in link was used already or has expired. "
            "Write login to the bot, or run countersign login, for a new one."
        )
    record_for_gateway(tx, "person.signed_in", {"person": person.id})
    return _issue(tx, "session", remember_person(tx, person), SESSION_LIFE)


def session_holder(ctx: AppContext, tx: Transaction, secret: str) -> Person | None:
    return _holder(ctx, tx, "session", secret)


def sign_out(ctx: AppContext, tx: Transaction, secret: str) -> None:
    tx.sign_ins.remove(id=hash_secret(secret), kind="session")
