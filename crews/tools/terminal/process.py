"""A sandbox that is a program on this machine."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from pathlib import Path

from core.contracts.tools import ToolFailed
from crews.tools.terminal.execution import CHUNK, Execution

PATH = "/usr/local/bin:/usr/bin:/bin"
NOBODY = 65534


async def run_process(
    execution: Execution, argv: Sequence[str], *, drop_root: bool, path: str = PATH
) -> None:
    # The kernel exempts root from the cap on processes.
    account = NOBODY if drop_root and os.geteuid() == 0 else None
    try:
        process = await asyncio.create_subprocess_exec(
            *argv,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            # Clearing the variables later would leave them readable in /proc.
            env={"PATH": path},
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
    stdin, stdout, stderr = process.stdin, process.stdout, process.stderr
    assert stdin and stdout and stderr

    async def write(chunk: bytes) -> None:
        stdin.write(chunk)
        await stdin.drain()

    try:
        await execution.exchange(write, _chunks(stdout), _chunks(stderr))
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        _kill_session(process.pid)
        stdin.close()
        # A process counts as ended only when its pipes have been read to their end.
        await process.communicate()


def _kill_session(session: int) -> None:
    """The program that serves Apptainer's image outlives it, in a process group of its own."""
    for pid in (int(entry.name) for entry in Path("/proc").glob("[0-9]*")):
        with suppress(OSError):
            if os.getsid(pid) == session:
                os.kill(pid, signal.SIGKILL)


async def _chunks(stream: asyncio.StreamReader) -> AsyncIterator[bytes]:
    while chunk := await stream.read(CHUNK):
        yield chunk
