"""An earlier release's database is backed up, and only then migrated."""

import logging
from contextlib import suppress
from pathlib import Path

from core.errors import Refusal
from gateway.backup.contents import BACKUPS
from gateway.backup.making import make_backup
from gateway.wiring import GATEWAY_LOCK
from storage.database import Database
from storage.migrations import is_outdated, migrate

log = logging.getLogger(__name__)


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
