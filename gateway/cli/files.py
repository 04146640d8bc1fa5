"""Files that a command is given, and files that it saves."""

import mimetypes
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from core.base.errors import Refusal
from core.base.files import File, StoredFile

if TYPE_CHECKING:
    from core.contracts.context import AppContext
    from storage.transaction import Transaction

Attached = Annotated[
    list[Path] | None,
    typer.Option(
        "--file", metavar="FILE", exists=True, dir_okay=False, help="Attach it. Can be repeated."
    ),
]
Folder = Annotated[
    Path | None,
    typer.Option(
        "--out",
        metavar="FOLDER",
        file_okay=False,
        help="Where files are saved. Default: ./countersign-MISSION.",
    ),
]


def read_attachment(ctx: "AppContext", path: Path) -> File:
    from core.inbox.limits import check_files
    from core.records.files import safe_name

    try:
        with path.expanduser().open("rb") as file:
            data = file.read((ctx.settings.limits.file_megabytes << 20) + 1)
    except (OSError, ValueError, RuntimeError) as error:
        reason = getattr(error, "strerror", "That is not a path")
        raise Refusal(f"{path} cannot be read: {reason}.") from error
    check_files(ctx, [(path.name, len(data))])
    media_type = mimetypes.guess_type(path.name)[0] or "application/octet-stream"
    return File(safe_name(path.name), media_type, data)


def save_files(
    ctx: "AppContext",
    tx: "Transaction",
    files: Iterable[StoredFile],
    mission: str,
    folder: Path | None,
) -> list[Path]:
    folder = folder or Path(f"countersign-{mission}")
    try:
        return [_save(folder, Path(file.name).name, tx.load(file.blob)) for file in files]
    except OSError as error:
        raise Refusal(
            f"Nothing could be saved in {folder}: {error.strerror}. The files are still stored: "
            f"`countersign missions show {mission} --out FOLDER` saves them elsewhere."
        ) from error


def _save(folder: Path, name: str, data: bytes) -> Path:
    """Never over another file."""
    folder.mkdir(parents=True, exist_ok=True)
    wanted = path = folder / name
    number = 1
    while True:
        try:
            with path.open("xb") as file:
                file.write(data)
        except FileExistsError:
            if not (path.is_file() and path.read_bytes() == data):
                number += 1
                path = wanted.with_stem(f"{wanted.stem}-{number}")
                continue
        return path
