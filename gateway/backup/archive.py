"""The backup file, a gzipped tar: what it holds, writing it whole or not at all, and unpacking."""

import gzip
import io
import json
import os
import shutil
import tarfile
import time
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime
from importlib.metadata import version
from pathlib import Path, PurePosixPath
from typing import IO

from core.base.errors import BadSetting, Refusal
from core.base.scratch import SCRATCH_PREFIX, scratch_folder
from gateway.client import HOOK_FILE
from gateway.environment import BACKUPS, DATABASE_FILE, GATEWAY_LOCK
from storage.copying import checked_version, write_snapshot
from storage.database import Database
from storage.errors import UnusableDatabase
from storage.files import put_in_place
from storage.migrations import NewerDatabase

FORMAT = 1
MANIFEST = "countersign-backup.json"
_LABEL = "countersign-backup.tar"
_LABEL_AT = 10
_LARGEST_MANIFEST = 10_000
_DAMAGE = (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError)
_NOT_OURS = "is not a Countersign backup"
DATABASE_LOGS = tuple(f"{DATABASE_FILE}-{suffix}" for suffix in ("wal", "shm", "journal"))
_EXCLUDED = {
    *(BACKUPS, MANIFEST, GATEWAY_LOCK, HOOK_FILE, *DATABASE_LOGS),
    *("runners", "work", "lost+found"),
}


class BadBackup(Exception):
    """The message continues a sentence that begins with the file's name."""


@dataclass(frozen=True, kw_only=True)
class Manifest:
    format: int = FORMAT
    release: str
    made_at: str


def is_backup(path: Path) -> bool:
    """By the name in its gzip header, whatever the file is called."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(_LABEL_AT + len(_LABEL))[_LABEL_AT:] == _LABEL.encode()


def pack(out: IO[bytes], manifest: Manifest, files: Mapping[str, Path]) -> None:
    with (
        gzip.GzipFile(_LABEL, "wb", compresslevel=3, fileobj=out) as packed,
        tarfile.open(fileobj=packed, mode="w|") as archive,
    ):

        def add(name: str, content: IO[bytes], size: int, mode: int, changed: float) -> None:
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode, entry.mtime = size, _private(mode), int(changed)
            archive.addfile(entry, content)

        text = json.dumps(asdict(manifest), indent=2).encode()
        add(MANIFEST, io.BytesIO(text), len(text), 0, time.time())
        for name, path in files.items():
            with path.open("rb") as file:
                status = os.fstat(file.fileno())
                add(name, file, status.st_size, status.st_mode, status.st_mtime)


def unpack(source: IO[bytes], folder: Path) -> Manifest:
    """Into an empty folder. Only plain files are made, and none outside it."""
    manifest = None
    try:
        with gzip.open(source) as packed, tarfile.open(fileobj=packed, mode="r|") as archive:
            for entry in archive:
                if manifest is None:
                    manifest = _read_manifest(archive, entry)
                else:
                    _write(archive, entry, folder)
            # The checksum of the whole comes after tar's last entry.
            while packed.read(1 << 20):
                pass
    except _DAMAGE as error:
        raise BadBackup("is damaged or incomplete" if manifest else _NOT_OURS) from error
    if manifest is None:
        raise BadBackup(_NOT_OURS)
    return manifest


def _read_manifest(archive: tarfile.TarFile, entry: tarfile.TarInfo) -> Manifest:
    content = entry.name == MANIFEST and entry.isfile() and archive.extractfile(entry)
    if not content:
        raise BadBackup(_NOT_OURS)
    try:
        fields = json.loads(content.read(_LARGEST_MANIFEST))
        manifest = Manifest(
            format=fields["format"], release=str(fields["release"]), made_at=str(fields["made_at"])
        )
        if manifest.format != FORMAT:
            raise too_new(manifest)
        datetime.fromisoformat(manifest.made_at)
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise BadBackup("is damaged or incomplete") from error
    return manifest


def too_new(manifest: Manifest) -> Refusal:
    return Refusal(
        f"That backup was made by a newer release, {manifest.release}. Install that release or a "
        "later one to restore it. Nothing was changed."
    )


def _write(archive: tarfile.TarFile, entry: tarfile.TarInfo, folder: Path) -> None:
    name = PurePosixPath(entry.name)
    if name.is_absolute() or not name.parts or ".." in name.parts or "\0" in entry.name:
        raise BadBackup(f"holds {entry.name!r}, which is not a path inside a home folder")
    content = entry.isfile() and archive.extractfile(entry)
    if not content:
        raise BadBackup(f"holds {entry.name!r}, which is not a plain file")
    if entry.size > shutil.disk_usage(folder).free:
        raise BadBackup(f"holds {entry.name!r}, which is larger than the free space on this disk")
    path = folder / name
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(_private(entry.mode), exist_ok=False)
    except (FileExistsError, NotADirectoryError) as error:
        raise BadBackup(f"holds {entry.name!r} twice") from error
    with path.open("wb") as file:
        shutil.copyfileobj(content, file)
        file.flush()
        os.fsync(file.fileno())


def _private(mode: int) -> int:
    return 0o700 if mode & 0o100 else 0o600


@dataclass
class Contents:
    files: dict[str, Path] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    """Links that lead nowhere or in a circle, sockets and the like."""


def belongs_in_backup(name: str) -> bool:
    """For a name at the top of the home folder. Temporary state is left out."""
    return name not in _EXCLUDED and not name.startswith(SCRATCH_PREFIX)


def contents_of(home: Path) -> Contents:
    """Links are followed, because what they lead to may be gone when the backup is needed."""
    found = Contents()

    def add(path: Path, above: tuple[Path, ...]) -> None:
        name = path.relative_to(home).as_posix()
        if path.is_file():
            found.files[name] = path
        elif path.is_dir() and not any(folder.is_relative_to(path.resolve()) for folder in above):
            for inner in sorted(path.iterdir()):
                if inner.name != "__pycache__" and not inner.name.startswith(SCRATCH_PREFIX):
                    add(inner, (*above, path.resolve()))
        else:
            found.skipped.append(name)

    for path in sorted(home.iterdir()):
        if path.name != DATABASE_FILE and belongs_in_backup(path.name) and not is_backup(path):
            add(path, (home.resolve(),))
    return found


def make_backup(home: Path, db: Database, target: Path) -> Contents:
    """Replaces `target`. The database is not migrated, and may be of any earlier release."""
    manifest = Manifest(
        release=version("countersign-gateway"), made_at=db.clock().isoformat(timespec="seconds")
    )
    try:
        with scratch_folder(target.parent, home) as scratch:
            snapshot, draft = scratch / DATABASE_FILE, scratch / "draft"
            # The database comes first, so the key file knows every key that signed its receipts.
            write_snapshot(db, snapshot)
            _check_snapshot(snapshot, db)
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


def _check_snapshot(snapshot: Path, db: Database) -> None:
    try:
        has_tables = checked_version(snapshot) is not None
    except UnusableDatabase as error:
        raise Refusal(
            f"{db.place} is damaged: {error}. No backup was made, so keep your earlier ones."
        ) from error
    if not has_tables:
        raise Refusal(f"{db.place} is empty. No backup was made, so keep your earlier ones.")
