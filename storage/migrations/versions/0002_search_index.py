"""Search index"""

from alembic import op

from storage.migrations.search_index import create_search_index

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    create_search_index(op.get_bind())
