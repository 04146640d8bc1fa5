"""Commands on another machine, through the system's ssh. That machine is the sandbox."""

import math
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from core.base.paths import expanded
from crews.tools.terminal.backend import Backend
from crews.tools.terminal.execution import Execution
from crews.tools.terminal.process import PATH, run_process
from crews.tools.terminal.settings import TerminalSettings

# The folder has the same path for each command, because files such as a venv's name it. The lock
# keeps a command waiting while the one that was stopped before it is still being cleared away.
_IN_FOLDER = f"""
root=$1 folder=$2 minutes=$3
shift 3
umask 077
mkdir -p -- "$root/$folder" && cd -- "$root" && touch "$folder" || exit 1
find . -maxdepth 1 -type d -name "mission-*" -mmin "+$minutes" -exec rm -rf {{}} + 2>/dev/null
cd "./$folder" && exec 9<. && flock 9 || exit 1
PATH={PATH} "$@" 9<&-
exec 2>/dev/null
chmod -R u+rwX "$PWD"
find . -mindepth 1 -delete
"""


class Ssh(Backend):
    place = "on a separate Linux machine"

    def __init__(self, settings: TerminalSettings, home: Path, env: Mapping[str, str]) -> None:
        super().__init__(settings, home, env)
        assert settings.ssh
        self._machine = settings.ssh
        self._key = (home / expanded(settings.ssh.key)).absolute()
        self._known_hosts = (home / expanded(settings.ssh.known_hosts)).absolute()
        self._program = shutil.which("ssh", path=env.get("PATH")) or ""

    def missing(self) -> str:
        if not self._program:
            return "There is no ssh program. Install it (apt-get install openssh-client)."
        if not self._key.is_file():
            return f"There is no SSH key at {self._key}. Make one, or set tools.terminal.ssh.key."
        if not self._known_hosts.is_file():
            return f"Put the host key of {self._machine.host} in {self._known_hosts}."
        return ""

    async def run(self, execution: Execution) -> None:
        await run_process(execution, self._argv(execution), drop_root=False)

    def explain(self, reason: str) -> str:
        host = self._machine.host
        if reason.endswith("Host key verification failed."):
            return (
                f"The command was not run: {host} showed a host key that is not in "
                f"{self._known_hosts}. Find out why before you add it."
            )
        if "Permission denied (" in reason:
            return (
                f"The command was not run: {host} refused the key. Add it to the authorized_keys "
                f"of {self._machine.user}, and keep it private (mode 600) and without a passphrase."
            )
        return (
            f"The SSH session with {host} failed ({reason[-300:] or 'the connection ended'}). "
            "If it had begun, the command may have run. Check tools.terminal.ssh."
        )

    def _argv(self, execution: Execution) -> list[str]:
        machine = self._machine
        remote = [
            *("exec", "sh", "-c", _IN_FOLDER, "sandbox", machine.folder, execution.folder),
            str(math.ceil(self.settings.keep.total_seconds() / 60)),
            *execution.argv("."),
        ]
        options = {
            "BatchMode": "yes",
            "StrictHostKeyChecking": "yes",
            "UserKnownHostsFile": _config_path(self._known_hosts),
            "GlobalKnownHostsFile": "/dev/null",
            "UpdateHostKeys": "no",
            "IdentityFile": _config_path(self._key),
            "IdentitiesOnly": "yes",
            "IdentityAgent": "none",
            "ConnectTimeout": "10",
            "LogLevel": "ERROR",
        }
        return [
            # The account's own ssh_config could forward an agent or relax the host check.
            *(self._program, "-F", "/dev/null", "-T", "-p", str(machine.port), "-l", machine.user),
            *(f"-o{name}={value}" for name, value in options.items()),
            *("--", machine.host, shlex.join(remote)),
        ]


def _config_path(path: Path) -> str:
    """ssh splits an option's value at spaces, and expands percent signs."""
    escaped = str(path).replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return f'"{escaped}"'
