"""Commands on another machine, through the system's ssh. That machine is the sandbox."""

import math
import shlex
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from core.contracts.tools import ToolFailed
from crews.tools.terminal.backend import (
    PATH,
    PRINT_STATUS,
    STATUS_LENGTH,
    UNPACK_INPUTS,
    Outcome,
    resource_limits,
    size_of,
    watch,
)
from crews.tools.terminal.settings import SshSettings, TerminalSettings

# sshd leaves a command running when the connection ends, so the script watches its input for that.
# `timeout` covers a connection that goes silent, and gives the command a process group to kill.
_SCRIPT = f"""
root=$1 folder=$2 minutes=$3 kilobytes=$4 seconds=$5 inputs=$6
shift 6
umask 077
for program in timeout prlimit tar; do
  command -v $program >/dev/null || {{ echo "$program is not installed" >&2; exit 1; }}
done
mkdir -p -- "$root/$folder" && cd -- "$root" && touch "$folder" || exit 1
find . -maxdepth 1 -type d -name "mission-*" -mmin "+$minutes" -exec rm -rf {{}} + 2>/dev/null
cd "./$folder" || exit 1
{UNPACK_INPUTS}
exec 3<&0
env -i PATH={PATH} HOME="$PWD" LANG=C.UTF-8 timeout -s KILL "$seconds" "$@" </dev/null >&2 3<&- &
job=$!
{{ read -r nothing <&3; kill -KILL "-$job"; }} >/dev/null 2>&1 &
watcher=$!
wait "$job" 2>/dev/null
status=$?
kill -KILL "$watcher" "-$job" 2>/dev/null
if [ "$(du -sk . 2>/dev/null | cut -f1)" -le "$kilobytes" ]; then
  [ -e out ] && tar -cf - ./out
  {PRINT_STATUS}
  exit 0
fi
{PRINT_STATUS}
cd .. && chmod -R u+rwX "$folder" && rm -rf "$folder"
exit 1
"""


class Ssh:
    place = "on a separate Linux machine"

    def __init__(
        self, settings: TerminalSettings, machine: SshSettings, home: Path, search_path: str | None
    ) -> None:
        self._settings = settings
        self._machine = machine
        self._key = (home / Path(machine.key).expanduser()).absolute()
        self._known_hosts = (home / Path(machine.known_hosts).expanduser()).absolute()
        self._program = shutil.which("ssh", path=search_path) or ""
        self.unavailable = self._missing()

    def _missing(self) -> str:
        if not self._program:
            return "There is no ssh program. Install it (apt-get install openssh-client)."
        if not self._key.is_file():
            return f"There is no SSH key at {self._key}. Make one, or set tools.terminal.ssh.key."
        if not self._known_hosts.is_file():
            return f"Put the host key of {self._machine.host} in {self._known_hosts}."
        return ""

    def archive(self, folder: str) -> None:
        """The folder is on the other machine, which every worker reaches."""

    async def run(self, folder: str, command: str, inputs: IO[bytes]) -> Outcome:
        argv = self._argv(folder, command, size_of(inputs))
        with ExitStack() as unused:
            outputs = unused.enter_context(tempfile.TemporaryFile())
            watched = await watch(argv, self._settings, sources=(inputs,), sink=outputs)
            if watched.exit_code is not None and watched.folder_kept:
                outputs.truncate(outputs.tell() - STATUS_LENGTH)
                unused.pop_all()
                return Outcome(watched.exit_code, watched.output, outputs=outputs)
        if watched.exit_code is None:
            raise ToolFailed(self._explain(watched.output.strip()))
        note = watched.stopped or (
            f"Its files outgrew {self._settings.folder_mb} MiB (tools.terminal.folder_mb), "
            "so the work folder was emptied."
        )
        return Outcome(watched.exit_code, watched.output, note)

    def _explain(self, output: str) -> str:
        host = self._machine.host
        if output.endswith("Host key verification failed."):
            return (
                f"The command was not run: {host} showed a host key that is not in "
                f"{self._known_hosts}. Find out why before you add it."
            )
        if "Permission denied (" in output:
            return (
                f"The command was not run: {host} refused the key. Add it to the authorized_keys "
                f"of {self._machine.user}, and keep it private (mode 600) and without a passphrase."
            )
        return (
            f"The SSH session with {host} failed ({output[-300:] or 'the connection ended'}). "
            "If it had begun, the command may have run. Check tools.terminal.ssh."
        )

    def _argv(self, folder: str, command: str, inputs: int) -> list[str]:
        settings, machine = self._settings, self._machine
        remote = [
            *("exec", "sh", "-c", _SCRIPT, "sandbox", machine.folder, folder),
            str(math.ceil(settings.keep.total_seconds() / 60)),
            str(settings.folder_mb << 10),
            str(math.ceil(settings.timeout.total_seconds()) + 5),
            str(inputs),
            *resource_limits(settings),
            *("sh", "-c", "--", command),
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
