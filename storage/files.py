"""File locks and file replacement, both safe against a crash: a lock ends with its process."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed


class LockHeld(Exception):
    """Another process has the lock."""


@contextmanager
def holding(path: Path, timeout: float = 0) -> Iterator[None]:
    """`is_held` takes the lock for an instant, so a caller may need a short `timeout`."""
    path.parent.mkdir(exist_ok=True)
    retrying = Retrying(
        retry=retry_if_exception_type(BlockingIOError),
        stop=stop_after_delay(timeout),
        wait=wait_fixed(0.02),
        reraise=True,
    )
    with path.open("a") as file:
        try:
            retrying(fcntl.flock, file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise LockHeld(str(path)) from error
        yield


def is_held(path: Path) -> bool:
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def put_in_place(new: Path, target: Path) -> None:
    """A power cut leaves the old file or the whole new one."""
    _flush(new)
    new.replace(target)
    _flush(target.parent)


def copy_owner(source: Path, *paths: Path) -> None:
    """Root may be acting for a service's user, who could not read root's private files."""
    if os.geteuid() == 0 and source.exists():
        owner = source.stat()
        for path in paths:
            os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
