"""Finds the open proposals for memories without reading every open approval."""

from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    columns = ["kind", "status", "created_at"]
    op.create_index("approvals_by_kind_status_created_at", "approvals", columns)
