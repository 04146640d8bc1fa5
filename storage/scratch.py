"""An empty SQLite database for work that must leave no trace in the real one."""

import tempfile
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from storage.database import Clock, Database
from storage.migrations import migrate


def scratch_database(folder: Path, clock: Clock) -> Database:
    """Blocks."""
    path = folder / "scratch.db"
    path.write_bytes(_empty())
    return Database(path, clock)


@cache
def _empty() -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "empty.db"
        db = Database(path, lambda: datetime.now(UTC))
        migrate(db)
        db.close()
        return path.read_bytes()
