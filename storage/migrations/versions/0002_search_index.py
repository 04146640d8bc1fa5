"""Search index"""

from alembic import op

revision = "0002"
down_revision = "0001"

_ADD = "INSERT INTO search_index(rowid, terms) VALUES (new.id, new.terms);"
_REMOVE = (
    "INSERT INTO search_index(search_index, rowid, terms) VALUES ('delete', old.id, old.terms);"
)


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        # Stored, because a plan that walks the newest rows would work each vector out again.
        op.execute(
            "ALTER TABLE search_entries ADD COLUMN search_index tsvector "
            "GENERATED ALWAYS AS (array_to_tsvector(string_to_array(terms, ' '))) STORED"
        )
        op.execute("CREATE INDEX search_index ON search_entries USING gin (search_index)")
        return
    # The terms arrive prepared, and the ascii tokenizer is the one that leaves them alone.
    op.execute(
        "CREATE VIRTUAL TABLE search_index USING fts5(terms, content=search_entries, "
        "content_rowid=id, tokenize=ascii, detail=none, columnsize=0)"
    )
    for change, steps in {"INSERT": _ADD, "DELETE": _REMOVE, "UPDATE": _REMOVE + _ADD}.items():
        op.execute(
            f"CREATE TRIGGER search_index_{change.lower()} AFTER {change} ON search_entries "
            f"BEGIN {steps} END"
        )
    op.execute("INSERT INTO search_index(search_index) VALUES ('rebuild')")
