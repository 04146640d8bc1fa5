"""Folders in which files are prepared. They may hold anything, so none outlasts its process."""

import fcntl
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

SCRATCH_PREFIX = ".countersign-partial-"
"""A backup leaves out what is named so."""


@contextmanager
def scratch_folder(parent: Path, home: Path) -> Iterator[Path]:
    """Private, and locked while in use. If the process is killed, `sweep(home)` deletes it."""
    sweep(parent)
    with _unwinding_on_signals(), ExitStack() as stack:
        while True:
            folder = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=parent)).absolute()
            with suppress(FileNotFoundError):
                stack.enter_context(_locked(folder, fcntl.LOCK_SH))
            # Another process may have swept it away before it was locked.
            if folder.exists():
                break
        stack.callback(_delete, folder, home / folder.name)
        # In the home folder itself the name is taken, and no link is needed.
        with suppress(OSError):
            (home / folder.name).symlink_to(folder)
        yield folder


def sweep(folder: Path) -> list[Path]:
    """Deletes the scratch folders of dead processes, here or linked from here. Returns any left."""
    left = []
    for entry in folder.glob(f"{SCRATCH_PREFIX}*"):
        with suppress(OSError):
            found = entry.readlink() if entry.is_symlink() else entry
            if found.name == entry.name and not _swept(found, entry):
                left.append(found)
    return left


def _swept(folder: Path, entry: Path) -> bool:
    try:
        with _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
            return _delete(folder, entry)
    except FileNotFoundError:
        entry.unlink(missing_ok=True)
    except PermissionError:
        return False
    return True


def _delete(folder: Path, link: Path) -> bool:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        return False
    with suppress(OSError):
        link.unlink()
    return True


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """By default these signals end Python at once, and nothing is cleaned up."""

    def stop(number: int, frame: object) -> None:
        raise SystemExit(128 + number)

    is_main = threading.current_thread() is threading.main_thread()
    with ExitStack() as stack:
        for number in (signal.SIGTERM, signal.SIGHUP) if is_main else ():
            if signal.getsignal(number) == signal.SIG_DFL:
                stack.callback(signal.signal, number, signal.signal(number, stop))
        yield
