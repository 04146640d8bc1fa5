"""The full-text index, which no row type can declare.

Migration 0002 makes it from here too. So before a change, give that migration a copy of this form.
"""

import sqlalchemy as sa

_ADD = "INSERT INTO search_index(rowid, terms) VALUES (new.id, new.terms);"
_REMOVE = (
    "INSERT INTO search_index(search_index, rowid, terms) VALUES ('delete', old.id, old.terms);"
)


def create_search_index(connection: sa.Connection) -> None:
    execute = connection.exec_driver_sql
    if connection.dialect.name == "postgresql":
        # Stored, because a plan that walks the newest rows would work each vector out again.
        execute(
            "ALTER TABLE search_entries ADD COLUMN search_index tsvector "
            "GENERATED ALWAYS AS (array_to_tsvector(string_to_array(terms, ' '))) STORED"
        )
        execute("CREATE INDEX search_index ON search_entries USING gin (search_index)")
        return
    # The terms arrive prepared, and the ascii tokenizer is the one that leaves them alone.
    execute(
        "CREATE VIRTUAL TABLE search_index USING fts5(terms, content=search_entries, "
        "content_rowid=id, tokenize=ascii, detail=none, columnsize=0)"
    )
    for change, steps in {"INSERT": _ADD, "DELETE": _REMOVE, "UPDATE": _REMOVE + _ADD}.items():
        execute(
            f"CREATE TRIGGER search_index_{change.lower()} AFTER {change} ON search_entries "
            f"BEGIN {steps} END"
        )
    execute("INSERT INTO search_index(search_index) VALUES ('rebuild')")
