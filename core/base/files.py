"""Files: with their bytes at hand, or as a pointer to a stored blob."""

from dataclasses import dataclass, field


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
