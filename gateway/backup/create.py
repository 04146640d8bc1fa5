"""Writes a backup, whole or not at all: on request, and before a migration."""

import logging
import tempfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from core.base.errors import BadSetting, Refusal
from gateway.backup.archive import BACKUPS, Contents, Manifest, contents_of, pack
from gateway.environment import DATABASE_FILE, GATEWAY_LOCK
from storage.copying import checked_version, write_snapshot
from storage.database import Database
from storage.errors import UnusableDatabase
from storage.files import SCRATCH_PREFIX, put_in_place
from storage.migrations import NewerDatabase, is_outdated, migrate

log = logging.getLogger(__name__)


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


def upgrade(home: Path, db: Database) -> None:
    running = db.is_held(GATEWAY_LOCK)
    # A gateway of this release may have done the upgrade since the caller looked.
    if not is_outdated(db):
        return
    if running:
        raise Refusal(
            "The database needs an upgrade, and a gateway of the earlier release is still using "
            "it. Stop that gateway and its workers first."
        )
    target = home / BACKUPS / f"before-upgrade-{db.clock():%Y%m%d-%H%M%S-%f}.tar.gz"
    # If the folder cannot be made, the backup says why.
    with suppress(OSError):
        target.parent.mkdir(mode=0o700)
    try:
        make_backup(home, db, target)
    except Refusal as error:
        raise Refusal(f"The database needs an upgrade, and a backup before it. {error}") from error
    try:
        migrate(db)
    except Exception:
        # The migration was rolled back, and a supervisor's restarts would fill the disk.
        target.unlink()
        raise
    log.warning("The database was upgraded. Its earlier state, secrets included, is in %s.", target)
