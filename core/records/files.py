"""The files of a mission or an inbox item."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

from core.base.audit import record, record_blob
from core.base.files import File, StoredFile
from storage.tables.missions import FileRow, Mission
from storage.transaction import Transaction


def safe_name(name: str) -> str:
    last = re.split(r"[/\\]", name)[-1]
    return re.sub(r"[^\w .()+,@-]", "_", last)[-120:].strip(" .") or "file"


def stored_file(row: FileRow) -> StoredFile:
    return StoredFile(row.name, row.media_type, row.blob, row.size)


def keep_file(
    tx: Transaction, log: str, file: File, *, attached: bool, seen: bool
) -> tuple[StoredFile, bool]:
    """Store a file under a safe name that is free. The flag is false if it was there already."""
    path = PurePosixPath(safe_name(file.name))
    name, number = path.name, 1
    while row := tx.files.first(log=log, name=name):
        if row.size == len(file.data) and tx.load(row.blob) == file.data:
            return stored_file(row), False
        number += 1
        name = f"{path.stem}-{number}{path.suffix}"
    known = re.fullmatch(r"[\w.+-]+/[\w.+-]+", file.media_type.partition(";")[0].strip())
    media_type = known[0] if known else "application/octet-stream"
    stored = StoredFile(name, media_type, tx.store(file.data), len(file.data))
    tx.files.add(FileRow(log=log, attached=attached, **vars(stored)))
    record(tx, log, "file.added", vars(stored), seen=seen)
    record_blob(tx, log, "file.content", stored.blob, seen=seen)
    return stored, True


def inherit_files(tx: Transaction, mission: Mission, source: str, *, attached: bool) -> None:
    for file in tx.files.all(log=source, attached=attached):
        if not tx.files.first(log=mission.id, name=file.name):
            tx.files.add(replace(file, id=0, log=mission.id))
            if source != mission.inbox_id:
                record_blob(tx, mission.id, "file.content", file.blob, seen=attached)
