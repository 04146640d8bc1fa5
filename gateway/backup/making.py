"""Writes a backup. It appears whole under its name, or not at all."""

import tempfile
from importlib.metadata import version
from pathlib import Path

from core.errors import BadSetting, Refusal
from gateway.backup.archive import Manifest, pack
from gateway.backup.contents import Contents, contents_of
from gateway.databases import DATABASE_FILE
from storage.backup import checked_version, write_snapshot
from storage.database import Database
from storage.durable import SCRATCH_PREFIX, put_in_place
from storage.errors import UnusableDatabase
from storage.migrations import NewerDatabase


def make_backup(home: Path, db: Database, target: Path) -> Contents:
    """Replaces `target`. The database is not migrated, and may be of any earlier release."""
    manifest = Manifest(
        release=version("countersign-gateway"), made_at=db.clock().isoformat(timespec="seconds")
    )
    try:
        with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=target.parent) as scratch:
            snapshot, draft = Path(scratch, DATABASE_FILE), Path(scratch, "draft")
            # The database comes first, so the key file knows every key that signed its receipts.
            write_snapshot(db, snapshot)
            _check(snapshot, db)
            contents = contents_of(home)
            draft.touch(0o600)
            with draft.open("wb") as out:
                pack(out, manifest, {DATABASE_FILE: snapshot} | contents.files)
            put_in_place(draft, target)
    except NewerDatabase as error:
        raise BadSetting(str(error)) from error
    except OSError as error:
        ours = not error.filename or SCRATCH_PREFIX in str(error.filename)
        problem = f"{target} cannot be written" if ours else f"{error.filename} cannot be read"
        raise Refusal(f"{problem}: {error.strerror or error}. No backup was made.") from error
    return contents


def _check(snapshot: Path, db: Database) -> None:
    try:
        has_tables = checked_version(snapshot) is not None
    except UnusableDatabase as error:
        raise Refusal(
            f"{db.place} is damaged: {error}. No backup was made, so keep your earlier ones."
        ) from error
    if not has_tables:
        raise Refusal(f"{db.place} is empty. No backup was made, so keep your earlier ones.")
