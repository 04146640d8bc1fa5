"""Files: with their bytes at hand, or as a pointer to a stored blob."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class File:
    name: str
    media_type: str
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class StoredFile:
    name: str
    media_type: str
    blob: str
    size: int


FileVersion = tuple[int, ...]


def file_version(path: Path, *, follow_symlinks: bool = True) -> FileVersion:
    """It changes when the file does. Empty if the file cannot be reached."""
    try:
        found = path.stat(follow_symlinks=follow_symlinks)
    except OSError:
        return ()
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
