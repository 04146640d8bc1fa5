"""A folder of documents as passages. A file is read again only when it has changed."""

import asyncio
import os
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from core.tools.contract import ToolFailed
from crews.tools.documents.document import MAX_FILE_BYTES, Unreadable, check_size
from crews.tools.documents.passages import Passage, split
from crews.tools.documents.reader import Reader

MAX_FILES = 5000
MAX_TOTAL_CHARACTERS = 20_000_000
READING_SECONDS = 60
_CLUTTER = ("thumbs.db", "desktop.ini", "__macosx")

Version = tuple[int, ...]


@dataclass(frozen=True)
class _Entry:
    version: Version
    passages: list[Passage]
    characters: int = 0
    problem: str = ""


class Shelf:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._entries: dict[str, _Entry] = {}
        self._reading = asyncio.Lock()

    async def contents(self) -> tuple[list[Passage], dict[str, str]]:
        """Every passage, in the order of the files, and why each missing file is missing."""
        stop_at = time.monotonic() + READING_SECONDS
        async with self._reading, Reader() as reader:
            versions, problems = await asyncio.to_thread(_survey, self._folder)
            self._entries = {n: e for n, e in self._entries.items() if versions.get(n) == e.version}
            passages: list[Passage] = []
            characters = 0
            for name, version in versions.items():
                if characters > MAX_TOTAL_CHARACTERS:
                    problems[name] = (
                        f"was left out: the folder has more than {MAX_TOTAL_CHARACTERS:,} "
                        "characters. Remove what is out of date."
                    )
                    continue
                if name not in self._entries:
                    if time.monotonic() > stop_at:
                        problems[name] = "has not been read yet. The next search goes on with it."
                        continue
                    self._entries[name] = await self._read(reader, name, version)
                entry = self._entries[name]
                passages += entry.passages
                characters += entry.characters
                if entry.problem:
                    problems[name] = entry.problem
        return passages, {_shown(n): f"{_shown(n)} {why}" for n, why in sorted(problems.items())}

    async def _read(self, reader: Reader, name: str, version: Version) -> _Entry:
        try:
            document = await reader.read(name, await asyncio.to_thread(_load, self._folder / name))
        except Unreadable as error:
            return _Entry(version, [], problem=str(error))
        if document.kind == "image":
            return _Entry(version, [], problem="is an image. Add its content as text.")
        passages = await asyncio.to_thread(split, _shown(name), document)
        return _Entry(version, passages, len(document.text))


def _survey(folder: Path) -> tuple[dict[str, Version], dict[str, str]]:
    root = folder.resolve()
    paths = list(islice(_walk(root), MAX_FILES + 1)) if root.is_dir() else []
    if len(paths) > MAX_FILES:
        raise ToolFailed(
            f"{folder.name}/ has more than {MAX_FILES:,} files. Remove what is out of date."
        )
    versions: dict[str, Version] = {}
    problems = {}
    for path in paths:
        name = path.relative_to(root).as_posix()
        try:
            versions[name] = _version(path, root)
        except Unreadable as error:
            problems[name] = str(error)
    return versions, problems


def _walk(path: Path) -> Iterator[Path]:
    """Every file and link below `path`, and each folder that cannot be listed."""
    try:
        children = sorted(path.iterdir())
    except OSError:
        yield path
        return
    for child in children:
        if child.name.startswith((".", "~$")) or child.name.lower() in _CLUTTER:
            continue
        yield from _walk(child) if child.is_dir() and not child.is_symlink() else [child]


def _version(path: Path, root: Path) -> Version:
    if not Path(os.path.realpath(path)).is_relative_to(root):
        raise Unreadable("is a link to something outside the folder. Copy it in instead.")
    try:
        status = path.stat()
    except OSError as error:
        raise _cannot_open(error) from error
    if not stat.S_ISREG(status.st_mode):
        raise Unreadable("is neither a file nor a folder that can be listed. Check or remove it.")
    check_size(status.st_size)
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def _load(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise _cannot_open(error) from error


def _cannot_open(error: OSError) -> Unreadable:
    return Unreadable(f"cannot be opened ({error.strerror}). Check it and its permissions.")


def _shown(name: str) -> str:
    """A name that is not UTF-8 holds surrogates, which JSON cannot store."""
    return name.encode(errors="replace").decode()
