"""What a sandbox does for `terminal_exec`, and how its process is watched and stopped at a limit.

Each back end wraps the command in a shell script. The script sends what the command prints to
standard error, ends standard output with `PRINT_STATUS`, and exits with 0 if the work folder was
kept. So a command that failed is never confused with a sandbox that did.
"""

import asyncio
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Protocol

from core.contracts.tools import ToolFailed
from crews.tools.terminal.settings import TerminalSettings

PATH = "/usr/local/bin:/usr/bin:/bin"
PRINT_STATUS = 'printf "exit %03d" "$status"'
STATUS_LENGTH = len("exit 000")
# Reads `$inputs` bytes. Half a file would give wrong figures, so it is all of them or none.
UNPACK_INPUTS = """
head -c "$inputs" | {
  tar -xmf - || { rm -rf in; echo "in/ is empty: the thread's files could not be copied." >&2; }
  cat >/dev/null
}
mkdir -p in out 2>/dev/null
"""
_KILLED = 137
_CHUNK = 1 << 20


@dataclass(frozen=True)
class Outcome:
    exit_code: int
    output: str
    """Standard output and standard error, in the order written."""
    note: str = ""
    """The limit that was reached, and what became of the work folder."""
    outputs: IO[bytes] | None = None
    """A tar file that holds `./out`, unless the command was stopped. The caller closes it."""


class Backend(Protocol):
    place: str
    """Tells the model where it is. Continues "Run a shell command"."""
    unavailable: str
    """What is missing and the remedy, found without starting a process."""

    def archive(self, folder: str) -> Path | None:
        """The file that holds the folder between commands, if that is on this machine."""

    async def run(self, folder: str, command: str, inputs: IO[bytes]) -> Outcome:
        """Run `command` in the named work folder, within the limits; stop it when cancelled.

        First it unpacks the tar file `inputs` there, and makes `in` and `out`.
        Raises `ToolFailed` when the sandbox itself does not work.
        """


@dataclass(frozen=True, kw_only=True)
class Watched:
    exit_code: int | None
    """None when the script did not reach its end; `output` then has the reason."""
    output: str
    stopped: str
    """Why we stopped it, if we did."""
    folder_kept: bool


class _LimitReached(Exception):
    pass


def resource_limits(settings: TerminalSettings) -> list[str]:
    return [
        "prlimit",
        f"--as={settings.memory_mb << 20}",
        f"--fsize={settings.folder_mb << 20}",
        "--core=0",
    ]


def size_of(file: IO[bytes]) -> int:
    return file.seek(0, os.SEEK_END)


async def watch(
    argv: Sequence[str],
    settings: TerminalSettings,
    *,
    sources: Sequence[IO[bytes]],
    sink: IO[bytes],
    account: int | None = None,
) -> Watched:
    """Run `argv` with `sources` as its input, which stays open. Its output goes to `sink`."""
    try:
        process = await asyncio.create_subprocess_exec(
            *argv,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            # Clearing the variables later would leave them readable in /proc.
            env={"PATH": PATH},
            cwd="/",
            user=account,
            group=account,
            extra_groups=None if account is None else [],
            start_new_session=True,
        )
    except OSError as error:
        raise ToolFailed(
            f"The command was not run: {argv[0]} did not start ({error.strerror}). "
            "Check that it is installed and that any account may run it."
        ) from error
    assert process.stdin and process.stdout and process.stderr

    output, stopped, ending = bytearray(), "", b""
    seconds = settings.timeout.total_seconds()
    try:
        async with asyncio.timeout(seconds), asyncio.TaskGroup() as tasks:
            tasks.create_task(_feed(sources, process.stdin))
            tasks.create_task(_collect(process.stderr, output, settings.output_kb))
            ending = await _copy(process.stdout, sink, settings.folder_mb)
            await process.wait()
    except* TimeoutError:
        stopped = f"It was stopped after {seconds:g} s (tools.terminal.timeout)."
    except* _LimitReached as reached:
        stopped = str(reached.exceptions[0])
    except* OSError as failed:
        stopped = f"The gateway could not store the work folder: {failed.exceptions[0]}."
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        process.stdin.close()
        # A process counts as ended only when its pipes have been read to their end.
        await process.communicate()

    status = re.fullmatch(rb"exit (\d{3})", ending)
    return Watched(
        exit_code=_KILLED if stopped else int(status[1]) if status else None,
        output=output.decode(errors="replace").replace("\0", "\N{REPLACEMENT CHARACTER}"),
        stopped=stopped,
        folder_kept=not stopped and process.returncode == 0,
    )


async def _feed(sources: Sequence[IO[bytes]], stdin: asyncio.StreamWriter) -> None:
    # A sandbox that fails to start reads nothing, and says why on its own.
    with suppress(ConnectionError):
        for source in sources:
            source.seek(0)
            while chunk := await asyncio.to_thread(source.read, _CHUNK):
                stdin.write(chunk)
                await stdin.drain()


async def _collect(stream: asyncio.StreamReader, output: bytearray, limit_kb: int) -> None:
    while chunk := await stream.read(_CHUNK):
        output += chunk
        if len(output) > limit_kb << 10:
            del output[limit_kb << 10 :]
            raise _LimitReached(
                f"It was stopped after {limit_kb} KiB of output (tools.terminal.output_kb). "
                "Send long output to a file."
            )


async def _copy(stream: asyncio.StreamReader, sink: IO[bytes], folder_mb: int) -> bytes:
    """Returns the last bytes, where the status is."""
    # An archive adds a header to each file, so it can be larger than the folder.
    room, ending = (2 * folder_mb) << 20, b""
    while chunk := await stream.read(_CHUNK):
        room -= len(chunk)
        if room < 0:
            raise _LimitReached(f"Its files outgrew {folder_mb} MiB (tools.terminal.folder_mb).")
        ending = (ending + chunk)[-STATUS_LENGTH:]
        await asyncio.to_thread(sink.write, chunk)
    return ending
