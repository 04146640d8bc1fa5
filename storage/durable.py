"""Putting a file in place so that a power cut leaves the old one or the whole new one."""

import os
from pathlib import Path

SCRATCH_PREFIX = ".countersign-partial-"
"""For the folder in which such a file is prepared. A backup leaves these out."""


def put_in_place(new: Path, target: Path) -> None:
    _flush(new)
    new.replace(target)
    _flush(target.parent)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
