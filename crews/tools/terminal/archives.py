"""Work folders between commands: one tar file each, which only the sandbox ever unpacks.

The sandbox gets a memory file system of fixed size. That makes the size cap the kernel's, and no
link or device that a command leaves behind exists on the host.
"""

import io
import os
import tarfile
import tempfile
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import IO


def discard_work(home: Path, mission: str) -> None:
    for path in (home / "work").glob(f"mission-{mission}.*"):
        path.unlink(missing_ok=True)


class Archives:
    """Every method blocks."""

    def __init__(self, root: Path, keep: timedelta) -> None:
        self._root = root
        self._keep = keep

    def open(self, folder: str) -> tuple[IO[bytes], IO[bytes]]:
        """The folder as it was left, and a draft for its next state. End with `close`."""
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = self.path(folder)
        before: IO[bytes] = io.BytesIO(bytes(tarfile.RECORDSIZE))
        with suppress(FileNotFoundError):
            os.utime(path)
            before = path.open("rb")
        self._delete_unused()
        return before, tempfile.NamedTemporaryFile(
            dir=self._root, prefix=f"{folder}.", suffix=".draft", delete=False
        )

    def save(self, folder: str, draft: IO[bytes], *, without_last: int) -> None:
        draft.truncate(draft.tell() - without_last)
        draft.flush()
        os.fsync(draft.fileno())
        Path(draft.name).replace(self.path(folder))

    def close(self, before: IO[bytes], draft: IO[bytes]) -> None:
        Path(draft.name).unlink(missing_ok=True)
        before.close()
        draft.close()

    def path(self, folder: str) -> Path:
        return self._root / f"{folder}.tar"

    def _delete_unused(self) -> None:
        oldest = time.time() - self._keep.total_seconds()
        for path in self._root.glob("mission-*"):
            with suppress(FileNotFoundError):
                if path.suffix in (".tar", ".draft") and path.stat().st_mtime < oldest:
                    path.unlink()
