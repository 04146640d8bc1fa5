"""Puts a backup into the home folder. Nothing there is deleted: what is in the way is set aside."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from core.base.errors import BadSetting, Refusal
from core.base.scratch import scratch_folder
from core.base.signing import KEY_FILE, Signer
from core.base.wording import listing
from gateway.backup.archive import (
    DATABASE_LOGS,
    BadBackup,
    Manifest,
    belongs_in_backup,
    too_new,
    unpack,
)
from gateway.databases import open_unmigrated
from gateway.environment import BACKUPS, DATABASE_FILE, DATABASE_URL, GATEWAY_LOCK, read_environment
from storage.copying import checked_version, is_open_elsewhere
from storage.errors import StorageUnavailable, UnusableDatabase
from storage.files import LockHeld, copy_owner, holding
from storage.migrations import known_versions
from storage.restored import mark_restored


@dataclass(frozen=True)
class Restored:
    manifest: Manifest
    names: list[str]
    set_aside: Path | None
    kept_newer_key: bool


def restore_backup(source: Path, home: Path, *, replace: bool) -> Restored:
    with _exclusive(home), scratch_folder(home, home) as staged:
        manifest = _unpack_and_check(source, staged)
        mark_restored(staged / DATABASE_FILE, datetime.fromisoformat(manifest.made_at))
        kept_newer_key = _keep_newer_key(staged, home)
        names = sorted(path.name for path in staged.iterdir())
        # SQLite would replay a leftover write-ahead log into the restored file.
        in_the_way = [name for name in (*names, *DATABASE_LOGS) if os.path.lexists(home / name)]
        if in_the_way and not replace:
            raise Refusal(
                f"{home} already has {listing(in_the_way)}. Nothing was changed. Add --replace to "
                f"move what is in the way to {BACKUPS}/, or set COUNTERSIGN_HOME to a new folder."
            )
        copy_owner(home, *staged.rglob("*"))
        moves = [(staged / name, home / name) for name in names]
        aside = _new_folder(home) if in_the_way else None
        if aside:
            moves = [(home / name, aside / name) for name in in_the_way] + moves
        _move_all(moves)
    return Restored(manifest, names, aside, kept_newer_key)


@contextmanager
def _exclusive(home: Path) -> Iterator[None]:
    """With the gateway's lock held, none can start halfway through."""
    running = Refusal(f"A gateway is running on {home}. Stop it first. Nothing was changed.")
    try:
        with holding(home / GATEWAY_LOCK, timeout=0.5):
            copy_owner(home, home / GATEWAY_LOCK)
            if _gateway_runs_on_postgresql(home):
                raise running
            if is_open_elsewhere(home / DATABASE_FILE):
                raise Refusal(
                    f"Another program has {home / DATABASE_FILE} open, perhaps `countersign ask` "
                    "or `countersign mcp`. End it first. Nothing was changed."
                )
            yield
    except LockHeld as error:
        raise running from error


def _gateway_runs_on_postgresql(home: Path) -> bool:
    try:
        env, _ = read_environment(home)
        if DATABASE_URL not in env:
            return False
        with closing(open_unmigrated(home, env)) as db:
            return db.is_held(GATEWAY_LOCK)
    except (BadSetting, StorageUnavailable, UnusableDatabase):
        # Broken settings and a lost server are reasons to restore.
        return False


def _unpack_and_check(source: Path, staged: Path) -> Manifest:
    try:
        with source.open("rb") as file:
            manifest = unpack(file, staged)
        for path in staged.iterdir():
            if not belongs_in_backup(path.name):
                raise BadBackup(f"holds {path.name!r}, which no backup does")
        database = staged / DATABASE_FILE
        try:
            version = checked_version(database) if database.is_file() else None
        except UnusableDatabase as error:
            raise BadBackup(f"holds a damaged database ({error})") from error
        if version is None:
            raise BadBackup("holds no database")
    except BadBackup as error:
        raise Refusal(f"{source} {error}. Nothing was changed.") from error
    if version not in known_versions():
        raise too_new(manifest)
    return manifest


def _keep_newer_key(staged: Path, home: Path) -> bool:
    """Keeps the home's key file if it has every key of the backup. True if it was rotated since."""
    saved, present = Signer(staged / KEY_FILE), Signer(home / KEY_FILE)
    if not (saved.path.exists() and present.path.exists()):
        return False
    try:
        if not saved.public_keys.keys() <= present.public_keys.keys():
            return False
    except BadSetting:
        return False
    newer = saved.key_id != present.key_id
    saved.path.unlink()
    return newer


def _new_folder(home: Path) -> Path:
    (home / BACKUPS).mkdir(mode=0o700, exist_ok=True)
    prefix = f"replaced-{datetime.now(UTC):%Y%m%d-%H%M%S}-"
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=home / BACKUPS))
    copy_owner(home, folder.parent, folder)
    return folder


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    done = []
    try:
        for old, new in moves:
            old.rename(new)
            done.append((old, new))
    except BaseException as error:
        for old, new in reversed(done):
            new.rename(old)
        if isinstance(error, OSError):
            raise Refusal(
                f"{error.filename} cannot be moved: {error.strerror}. Nothing was changed."
            ) from error
        raise
