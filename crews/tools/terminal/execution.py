"""One command on its way through a sandbox: what goes in, what comes out, and the limits on it."""

import asyncio
import os
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import IO

from crews.tools.terminal.script import ENDING, ENDING_LENGTH, START, script
from crews.tools.terminal.settings import TerminalSettings

CHUNK = 1 << 20
TRANSFER_SECONDS = 120
"""To start a sandbox and send it the files, and again to fetch them."""


class _LimitReached(Exception):
    pass


def size_of(file: IO[bytes]) -> int:
    return file.seek(0, os.SEEK_END)


class Execution:
    """A sandbox runs `argv`, feeds it `input`, and hands its two outputs to `printed` and `packed`.

    Those raise at a limit, and the sandbox is cancelled when the time is up.
    """

    def __init__(
        self,
        settings: TerminalSettings,
        folder: str,
        command: str,
        sources: Sequence[IO[bytes]],
        sink: IO[bytes],
    ) -> None:
        self.settings = settings
        self.folder = folder
        self.stopped = ""
        """Why we stopped the command, if we did."""
        self._command = command
        self._sources = sources
        self._sink = sink
        self._output = bytearray()
        self._seconds = settings.timeout.total_seconds()
        self._deadline = asyncio.timeout(TRANSFER_SECONDS)
        self._started = self._running = False
        self._greeting: bytes | None = b""
        self._ending = b""
        # An archive adds a header to each file, so it can be larger than the folder.
        self._room = (2 * settings.folder_mb) << 20

    @property
    def lifetime(self) -> int:
        """After this many seconds the gateway has no more use for the sandbox."""
        return round(self._seconds) + 2 * TRANSFER_SECONDS

    def argv(self, folder: str, *, processes: int | None = None) -> list[str]:
        sizes = [*map(size_of, self._sources)]
        return script(self.settings, folder, sizes, self._command, processes)

    async def input(self, size: int = CHUNK) -> AsyncIterator[bytes]:
        for source in self._sources:
            source.seek(0)
            while chunk := await asyncio.to_thread(source.read, size):
                yield chunk

    def printed(self, chunk: bytes) -> None:
        self._output += chunk
        if len(self._output) > self.settings.output_kb << 10:
            del self._output[self.settings.output_kb << 10 :]
            self._stop(
                f"It was stopped after {self.settings.output_kb} KiB of output "
                "(tools.terminal.output_kb). Send long output to a file."
            )

    async def packed(self, chunk: bytes) -> None:
        if self._greeting is not None:
            # A login shell may print something before the script does.
            seen = self._greeting + chunk
            _, found, chunk = seen.partition(START)
            self._greeting = None if found else seen[-len(START) :]
            if found:
                self.start_clock()
        self.check_size(len(chunk))
        self._room -= len(chunk)
        self._ending = (self._ending + chunk)[-ENDING_LENGTH:]
        try:
            await asyncio.to_thread(self._sink.write, chunk)
        except OSError as error:
            self._stop(f"The gateway could not store the work folder: {error}.")

    def check_size(self, size: int) -> None:
        if size > self._room:
            self._stop(self._outgrew)

    async def exchange(
        self,
        write: Callable[[bytes], Awaitable[object]],
        stdout: AsyncIterable[bytes],
        stderr: AsyncIterable[bytes] | None = None,
    ) -> None:
        """For a sandbox that has streams. The caller keeps its input open."""

        async def feed() -> None:
            async for chunk in self.input():
                try:
                    await write(chunk)
                except ConnectionError:
                    # A sandbox that fails to start reads nothing, and says why on its own.
                    return

        async def collect(stream: AsyncIterable[bytes]) -> None:
            async for chunk in stream:
                self.printed(chunk)

        async with asyncio.TaskGroup() as tasks:
            feeding = tasks.create_task(feed())
            if stderr:
                tasks.create_task(collect(stderr))
            async for chunk in stdout:
                await self.packed(chunk)
            feeding.cancel()

    def start_clock(self) -> None:
        if not self._started:
            self._started = self._running = True
            self._allow(self._seconds)

    def stop_clock(self) -> None:
        """Only on the sandbox's word that the script has ended: a command can forge its output."""
        self._running = False
        self._allow(TRANSFER_SECONDS)

    @asynccontextmanager
    async def watched(self) -> AsyncIterator[None]:
        """Raises `TimeoutError` if it was the sandbox that took too long, and not the command."""
        try:
            async with self._deadline:
                yield
        except* _LimitReached:
            pass
        except* TimeoutError:
            if not (self._running and self._deadline.expired()):
                raise
            self.stopped = f"It was stopped after {self._seconds:g} s (tools.terminal.timeout)."

    @property
    def output(self) -> str:
        return self._output.decode(errors="replace").replace("\0", "\N{REPLACEMENT CHARACTER}")

    def ending(self) -> tuple[int, str] | None:
        """The exit code, and why the files are not to be kept. None if the script did not end."""
        if self.stopped:
            return 137, self.stopped
        if not (ending := ENDING.fullmatch(self._ending)):
            return None
        reasons = {b"kept": "", b"full": self._outgrew, b"lost": "Its files could not be saved."}
        return int(ending[1]), reasons[ending[2]]

    @property
    def _outgrew(self) -> str:
        return f"Its files outgrew {self.settings.folder_mb} MiB (tools.terminal.folder_mb)."

    def _allow(self, seconds: float) -> None:
        if not self._deadline.expired():
            self._deadline.reschedule(asyncio.get_running_loop().time() + seconds)

    def _stop(self, reason: str) -> None:
        self.stopped = self.stopped or reason
        # The command's deadline must not cut the sandbox's removal short.
        self.stop_clock()
        raise _LimitReached
