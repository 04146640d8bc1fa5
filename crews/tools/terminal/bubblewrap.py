"""Commands in Linux namespaces: the system's programs, a work folder, and nothing else.

Between commands a work folder is one tar file, which only the sandbox ever unpacks.
The sandbox gets a memory file system of fixed size. That makes the size cap the kernel's, and no
link or device that a command leaves behind exists on the host.
"""

import asyncio
import io
import os
import shutil
import tarfile
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from core.contracts.tools import ToolFailed
from crews.tools.terminal.backend import (
    PRINT_STATUS,
    STATUS_LENGTH,
    UNPACK_INPUTS,
    Outcome,
    resource_limits,
    size_of,
    watch,
)
from crews.tools.terminal.settings import TerminalSettings

_NOBODY = 65534
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")
_INSTALL = (
    "Install bubblewrap 0.8 or later (apt-get install bubblewrap) and allow user namespaces, "
    "or set tools.terminal.backend to ssh."
)

# As process 1 the script cannot be killed from inside, and `kill -1` reaches all but itself.
_SCRIPT = f"""
saved=$1 inputs=$2
shift 2
head -c "$saved" | {{ tar --extract --file - && cat >/dev/null; }} || exit 1
{UNPACK_INPUTS}
"$@" </dev/null >&2
status=$?
kill -KILL -1 2>/dev/null
chmod -R u+rX /work
tar --create --sparse --file - . 2>/dev/null
kept=$?
{PRINT_STATUS}
exit $kept
"""


class Bubblewrap:
    place = "in a Linux sandbox with no network"

    def __init__(self, settings: TerminalSettings, home: Path, search_path: str | None) -> None:
        self._settings = settings
        self._home = home
        self._archives = home / "work"
        self._program = shutil.which("bwrap", path=search_path) or ""
        self.unavailable = "" if self._program else f"There is no sandbox for commands. {_INSTALL}"

    def archive(self, folder: str) -> Path:
        return self._archives / f"{folder}.tar"

    async def run(self, folder: str, command: str, inputs: IO[bytes]) -> Outcome:
        try:
            before, draft = await asyncio.to_thread(self._open, folder)
        except OSError as error:
            raise ToolFailed(
                f"The command was not run: the work folder cannot be stored ({error.strerror}). "
                "Check work/ in the home folder."
            ) from error
        try:
            watched = await watch(
                self._argv(command, size_of(before), size_of(inputs)),
                self._settings,
                sources=(before, inputs),
                sink=draft,
                # The kernel exempts root from the cap on processes.
                account=_NOBODY if os.geteuid() == 0 else None,
            )
            if watched.exit_code is None:
                reason = watched.output.strip()[-300:]
                raise ToolFailed(f"The sandbox did not work ({reason}). {_INSTALL}")
            if not watched.folder_kept:
                reason = watched.stopped or "Its files could not be saved."
                note = f"{reason} The work folder is as it was before this command."
                return Outcome(watched.exit_code, watched.output, note)
            await asyncio.to_thread(self._save, folder, draft)
            outputs = self.archive(folder).open("rb")
            return Outcome(watched.exit_code, watched.output, outputs=outputs)
        except OSError as error:
            raise ToolFailed(
                f"The command ran, but its files could not be stored ({error.strerror}). "
                "Check work/ in the home folder."
            ) from error
        finally:
            await asyncio.to_thread(self._close, before, draft)

    def _argv(self, command: str, saved: int, inputs: int) -> list[str]:
        size = str(self._settings.folder_mb << 20)
        return [
            self._program,
            *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"),
            *("--die-with-parent", "--new-session", "--as-pid-1", "--hostname", "sandbox"),
            *system_mounts(self._home.resolve()),
            *("--proc", "/proc", "--dev", "/dev"),
            *("--size", size, "--tmpfs", "/dev/shm"),
            *("--size", size, "--tmpfs", "/tmp"),
            *("--size", size, "--tmpfs", "/work", "--chdir", "/work"),
            *("--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/"),
            *("--setenv", "HOME", "/work", "--setenv", "LANG", "C.UTF-8"),
            *("sh", "-c", _SCRIPT, "sandbox", str(saved), str(inputs)),
            *resource_limits(self._settings),
            f"--nproc={self._settings.processes}",
            *("sh", "-c", "--", command),
        ]

    def _open(self, folder: str) -> tuple[IO[bytes], IO[bytes]]:
        """The folder as it was left, and a draft for its next state. End with `_close`."""
        self._archives.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = self.archive(folder)
        before: IO[bytes] = io.BytesIO(bytes(tarfile.RECORDSIZE))
        with suppress(FileNotFoundError):
            os.utime(path)
            before = path.open("rb")
        self._delete_unused()
        return before, tempfile.NamedTemporaryFile(
            dir=self._archives, prefix=f"{folder}.", suffix=".draft", delete=False
        )

    def _save(self, folder: str, draft: IO[bytes]) -> None:
        draft.truncate(draft.tell() - STATUS_LENGTH)
        draft.flush()
        os.fsync(draft.fileno())
        Path(draft.name).replace(self.archive(folder))

    def _close(self, before: IO[bytes], draft: IO[bytes]) -> None:
        Path(draft.name).unlink(missing_ok=True)
        before.close()
        draft.close()

    def _delete_unused(self) -> None:
        oldest = time.time() - self._settings.keep.total_seconds()
        for path in self._archives.glob("mission-*"):
            with suppress(FileNotFoundError):
                if path.suffix in (".tar", ".draft") and path.stat().st_mtime < oldest:
                    path.unlink()


def system_mounts(home: Path) -> list[str]:
    """The system's programs, read-only, with the home folder covered if it lies among them."""
    mounts: list[str] = []
    for path in map(Path, _SYSTEM):
        if path.is_symlink():
            mounts += ["--symlink", str(path.readlink()), str(path)]
        else:
            mounts += ["--ro-bind-try", str(path), str(path)]
    if any(home.is_relative_to(path) for path in _SYSTEM):
        mounts += ["--tmpfs", str(home), "--remount-ro", str(home)]
    return mounts


def discard_work(home: Path, mission: str) -> None:
    for path in (home / "work").glob(f"mission-{mission}.*"):
        path.unlink(missing_ok=True)
