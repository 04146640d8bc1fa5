"""Deciders"""

import json

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_approvals = sa.table(
    "approvals",
    sa.column("id"),
    sa.column("policy", sa.JSON),
    sa.column("escalated", sa.Boolean),
    sa.column("deciders"),
)


def upgrade() -> None:
    text = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.add_column("approvals", sa.Column("deciders", text, nullable=False, server_default=""))
    connection = op.get_bind()
    if connection.dialect.name == "postgresql":
        op.alter_column("approvals", "deciders", server_default=None)
    filled = []
    for id, policy, escalated, _ in connection.execute(sa.select(_approvals)):
        roles = json.dumps([sorted(policy["roles"]), policy["escalate_to"] if escalated else None])
        filled.append({"row": id, "deciders": f"={policy['only']}" if policy["only"] else roles})
    if filled:
        update = sa.update(_approvals).where(_approvals.c.id == sa.bindparam("row"))
        connection.execute(update, filled)
    op.create_index(
        "approvals_by_deciders_status_created_at", "approvals", ["deciders", "status", "created_at"]
    )
    op.create_index("missions_by_private", "missions", ["private"])
    op.create_index("inbox_by_direct", "inbox", ["direct"])
