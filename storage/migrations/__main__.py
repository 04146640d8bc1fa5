"""Writes the migration from the last version to today's row types: `make migration NAME=…`."""

import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from alembic import command

from storage.database import Database
from storage.migrations import alembic_config, known_versions

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        db = Database(Path(folder) / "scratch.db", lambda: datetime.now(UTC))
        with db.transaction() as tx:
            config = alembic_config(tx.connection)
            command.upgrade(config, "head")
            number = f"{len(known_versions()) + 1:04}"
            script = command.revision(config, sys.argv[1], autogenerate=True, rev_id=number)
        db.close()
    path = Path(script.path)  # type: ignore[union-attr]
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(line for line in lines if "# ###" not in line))
