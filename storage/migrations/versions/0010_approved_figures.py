"""Gives an approval a place for the figures that outlast its content."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("approvals", sa.Column("figures", sa.JSON(none_as_null=True), nullable=True))
