"""The shell script that every sandbox runs. It needs only programs that BusyBox has too.

Its input is two tar files: the work folder and the thread's files. If the input ends there, the
gateway is gone and the command is killed. What the command prints goes to standard error. Standard
output has `START`, the folder as a tar file, and `ENDING`. So a command that failed is never
confused with a sandbox that did, whatever exit code the sandbox reports.
"""

import math
import re

from crews.tools.terminal.settings import TerminalSettings

START = b"\0start\0"
ENDING = re.compile(rb"exit (\d{3}) (kept|full|lost)")
ENDING_LENGTH = len("exit 000 kept")
OWN_PROCESSES = 4
"""The script and its watchdogs."""

_SCRIPT = r"""
folder=$1 saved=$2 inputs=$3 kilobytes=$4
shift 4
for program in dd du env setsid sleep tar; do
  command -v $program >/dev/null || { echo "$program is not installed" >&2; exit 1; }
done
mkdir -p -- "$folder" && cd -- "$folder" || exit 1
unpack() {
  # BusyBox's head would read past its count.
  dd bs=64k count="$1" iflag=fullblock,count_bytes 2>/dev/null | {
    tar "$2" -
    unpacked=$?
    cat >/dev/null
    return $unpacked
  }
}
unpack "$saved" -xof || { echo "the work folder could not be unpacked" >&2; exit 1; }
# Half a file would give wrong figures, so it is all of them or none.
unpack "$inputs" -xomf ||
  { rm -rf in; echo "in/ is empty: the thread's files could not be copied." >&2; }
mkdir -p in out 2>/dev/null

printf '\000start\000'
group=$(exec env -i PATH="$PATH" HOME="$PWD" LANG=C.UTF-8 setsid "$@" 3<&0 </dev/null)
status=$?
kill -KILL "-$group" 2>/dev/null
# As process 1 the script cannot be killed from inside, and all other processes are the command's.
[ $$ != 1 ] || kill -KILL -1 2>/dev/null

chmod -R u+rX . 2>/dev/null
if [ "$(du -sk . 2>/dev/null | cut -f1)" -gt "$kilobytes" ]; then files=full
elif TAR_OPTIONS=--sparse tar -cf - . 2>/dev/null; then files=kept
else files=lost
fi
printf 'exit %03d %s' "$status" $files
"""

# The gateway stops a command itself. The watchdogs are for when it is dead or out of reach.
_LIMITED = r"""
echo $$
exec >&2
(
  { read -r nothing <&3 || kill -KILL 0; } &
  { sleep "$1" && kill -KILL 0; } &
) >/dev/null 2>&1
ulimit -v "$2" && ulimit -f "$3" && ulimit -c 0 || exit
# dash has another letter for it.
[ "$4" = any ] || ulimit -u "$4" 2>/dev/null || ulimit -p "$4" || exit
exec sh -c -- "$5" 3<&-
"""


def script(
    settings: TerminalSettings, folder: str, sizes: list[int], command: str, processes: int | None
) -> list[str]:
    """The kernel counts processes by account, so the cap needs one that is the sandbox's alone."""
    arguments = [
        *("sh", "-c", _SCRIPT, "sandbox", folder, *sizes, settings.folder_mb << 10),
        *("sh", "-c", _LIMITED, "sandbox", math.ceil(settings.timeout.total_seconds()) + 5),
        settings.memory_mb << 10,
        settings.folder_mb << 11,
        processes + OWN_PROCESSES if processes else "any",
        command,
    ]
    return [*map(str, arguments)]
