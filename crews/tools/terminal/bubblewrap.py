"""Commands in Linux namespaces: the system's programs, a work folder, and nothing else."""

import shutil
from pathlib import Path

from crews.tools.terminal.backend import Backend
from crews.tools.terminal.execution import Execution
from crews.tools.terminal.process import run_process

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")


class Bubblewrap(Backend):
    remedy = (
        "Install bubblewrap 0.8 or later (apt-get install bubblewrap) and allow user namespaces, "
        "or choose another tools.terminal.backend."
    )

    @property
    def _program(self) -> str:
        return shutil.which("bwrap", path=self.env.get("PATH")) or ""

    def missing(self) -> str:
        return "" if self._program else f"There is no sandbox for commands. {self.remedy}"

    async def run(self, execution: Execution) -> None:
        size = str(self.settings.folder_mb << 20)
        argv = [
            self._program,
            *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"),
            *("--die-with-parent", "--new-session", "--as-pid-1", "--hostname", "sandbox"),
            *system_mounts(self.home.resolve()),
            *("--proc", "/proc", "--dev", "/dev"),
            *("--size", size, "--tmpfs", "/dev/shm"),
            *("--size", size, "--tmpfs", "/tmp"),
            *("--size", size, "--tmpfs", "/work"),
            *("--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/"),
            *execution.argv("/work", processes=self.settings.processes),
        ]
        await run_process(execution, argv, drop_root=True)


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
