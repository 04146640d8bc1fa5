"""Lets a failed request or mission be dismissed."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    for table in ("inbox", "missions"):
        op.add_column(table, sa.Column("dismissed_at", sa.DateTime(), nullable=True))
