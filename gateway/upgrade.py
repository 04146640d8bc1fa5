"""Opens the database for use. An earlier release's is backed up, and only then migrated."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from core.people.identity import prepare_identities
from gateway.databases import open_and_update
from storage.database import Clock, Database
from storage.migrations import is_outdated, migrate


def open_database(home: Path, env: Mapping[str, str], clock: Clock, *, wait: bool) -> Database:
    """With `wait`, it waits for a server that is not up yet."""
    db = open_and_update(home, env, clock, partial(_bring_up_to_date, home), wait=wait)
    prepare_identities(db)
    return db


def _bring_up_to_date(home: Path, db: Database) -> None:
    if is_outdated(db):
        from gateway.backup.archive import upgrade

        upgrade(home, db)
    else:
        migrate(db)
