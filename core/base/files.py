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


def saved_text(data: bytes, errors: str = "strict") -> str:
    """UTF-8, or the UTF-16 with a byte-order mark that Windows programs write."""
    return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", errors)
