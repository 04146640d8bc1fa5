"""Opens the database for use. An earlier release's is backed up, and only then migrated."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from core.base.errors import Refusal
from core.contracts.settings import Settings
from core.people.directory import is_stored, prepare_identities, store_directory
from gateway.databases import open_and_update
from gateway.environment import BACKUPS, GATEWAY_LOCK
from storage.database import Clock, Database
from storage.migrations import is_outdated, migrate

log = logging.getLogger(__name__)


def open_database(home: Path, env: Mapping[str, str], clock: Clock, *, wait: bool) -> Database:
    """With `wait`, it waits for a server that is not up yet."""
    db = open_and_update(home, env, clock, partial(_bring_up_to_date, home), wait=wait)
    prepare_identities(db)
    return db


def follow_settings(db: Database, settings: Settings) -> None:
    """For a command. A running gateway has settings of its own, and those count until it stops."""
    # On a shared database, a machine that lists nobody is a worker, whose settings never count.
    if db.shared and not (settings.people or settings.allowed):
        return
    with db.snapshot() as tx:
        if is_stored(settings, tx):
            return
    if not db.is_held(GATEWAY_LOCK):
        with db.transaction() as tx:
            store_directory(settings, tx)


def _bring_up_to_date(home: Path, db: Database) -> None:
    if not is_outdated(db):
        migrate(db)
        return
    from gateway.backup.archive import make_backup

    running = db.is_held(GATEWAY_LOCK)
    # A gateway of this release may have done the upgrade since the check above.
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
