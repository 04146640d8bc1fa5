"""Moves the keys of approval requests into the table of idempotency keys."""

import hashlib
import json
from datetime import timedelta

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_keys = sa.table(
    "idempotency_keys",
    *map(sa.column, ["id", "fingerprint", "subject"]),
    sa.column("created_at", sa.DateTime),
    sa.column("expires_at", sa.DateTime),
)
_KEYED_REQUESTS = sa.text(
    "SELECT r.asker, r.key, r.fingerprint, a.id FROM external_requests r "
    "JOIN approvals a ON a.mission_id = r.id AND a.key = 'deliverable' WHERE r.key IS NOT NULL"
)


def _digest(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def upgrade() -> None:
    connection = op.get_bind()
    op.add_column("idempotency_keys", sa.Column("expires_at", sa.DateTime(), nullable=True))
    for id, created in connection.execute(sa.select(_keys.c.id, _keys.c.created_at)).all():
        expires = created + timedelta(days=7)
        connection.execute(sa.update(_keys).where(_keys.c.id == id).values(expires_at=expires))
    op.drop_index("idempotency_keys_by_created_at", "idempotency_keys")
    op.drop_column("idempotency_keys", "created_at")
    op.create_index("idempotency_keys_by_expires_at", "idempotency_keys", ["expires_at"])

    for asker, key, request, approval in connection.execute(_KEYED_REQUESTS).all():
        row = {"id": _digest(asker, key), "fingerprint": _digest(key, request), "subject": approval}
        connection.execute(sa.insert(_keys).values(row))
    op.drop_index("external_requests_by_asker_key", "external_requests")
    op.drop_column("external_requests", "key")
    op.drop_column("external_requests", "fingerprint")
