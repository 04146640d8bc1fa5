"""Points accounts to people. Until now a person was their key in the settings.

The settings are not known here. The first process that has them joins those who share an account.
"""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
_NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_people = sa.table(
    "people", sa.column("handle", sa.Text), *(sa.column(n, sa.Boolean) for n in ("listed", "local"))
)
_AUTHORS = sa.text("SELECT DISTINCT room, inbox.user, person FROM inbox")
_LINK = sa.text("INSERT INTO account_links (account, person) VALUES (:account, :person)")


def _create(name: str, *texts: str, **others: sa.DateTime) -> None:
    op.create_table(
        name,
        sa.Column("id", _NUMBER, primary_key=True),
        *(sa.Column(text, sa.Text(), nullable=False) for text in texts),
        *(sa.Column(other, kind, nullable=False) for other, kind in others.items()),
    )


def upgrade() -> None:
    connection = op.get_bind()
    op.drop_index("people_by_handle", "people")
    for flag in ("listed", "local"):
        op.add_column(
            "people", sa.Column(flag, sa.Boolean(), nullable=False, server_default=sa.false())
        )
        if connection.dialect.name == "postgresql":
            op.alter_column("people", flag, server_default=None)
    op.add_column("people", sa.Column("joined_to", _TEXT))
    op.add_column("sign_ins", sa.Column("made_by", _TEXT))
    _create("account_links", "account", "person")
    op.create_index(
        "account_links_by_account_person", "account_links", ["account", "person"], unique=True
    )
    _create("reassigned_rows", "person", "table_name", "row")
    op.create_index("reassigned_rows_by_person", "reassigned_rows", ["person"])
    _create("person_overlaps", "person", "other", until=sa.DateTime())
    op.create_index("person_overlaps_by_until", "person_overlaps", ["until"])

    handle = _people.c.handle
    flags = {"listed": ~handle.contains(":"), "local": handle == "operator"}
    connection.execute(sa.update(_people).values(flags))
    people = connection.execute(sa.text("SELECT handle, id FROM people")).all()
    links = {(handle, id) for handle, id in people if ":" in handle}
    for room, user, person in connection.execute(_AUTHORS):
        if (platform := room.partition(":")[0]) != "local":
            links.add((f"{platform}:{user}", person))
    for account, person in sorted(links):
        connection.execute(_LINK, {"account": account, "person": person})
    if people:
        connection.execute(sa.text("INSERT INTO facts VALUES ('people_from_keys', 'yes')"))
