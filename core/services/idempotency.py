"""A request that is sent again under its idempotency key is not carried out again."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from core.base.errors import Refusal
from core.people.identity import Actor
from storage.rows import Below
from storage.tables.idempotency import IdempotencyKey
from storage.transaction import Transaction

KEPT_FOR = timedelta(days=7)
LONGEST_KEY = 255
KEY_REUSED = "That idempotency key was used for a different request. Use a new one."


@dataclass(frozen=True)
class KeyedRequest:
    key: str
    request: str
    """All that tells one request from another."""


def once(
    tx: Transaction, actor: Actor, keyed: KeyedRequest | None, act: Callable[[], str]
) -> tuple[str, bool]:
    """The id that `act` returned, and whether that was earlier. Key and act commit together."""
    if keyed is None:
        return act(), False
    row_id = _digest(actor.person.id, actor.token, keyed.key)
    # The key is stored nowhere, so it salts the fingerprint of content that may be erased.
    fingerprint = _digest(keyed.key, keyed.request)
    tx.idempotency_keys.remove(created_at=Below(tx.now - KEPT_FOR))
    if earlier := tx.idempotency_keys.get(row_id):
        if earlier.fingerprint != fingerprint:
            raise Refusal(KEY_REUSED)
        return earlier.subject, True
    row = IdempotencyKey(id=row_id, fingerprint=fingerprint, subject=act(), created_at=tx.now)
    return tx.idempotency_keys.add(row).subject, False


def _digest(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
