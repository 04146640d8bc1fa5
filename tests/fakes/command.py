"""Two more ways to run the `countersign` command: in this process, and at a terminal."""

import asyncio
import io
import json
import logging
import os
import pty
import re
import signal
import sys
from contextlib import asynccontextmanager, chdir, redirect_stderr, redirect_stdout, suppress
from unittest.mock import patch

from gateway.cli.main import main
from tests.fakes.gateway import COMMAND, Ran
from tests.fakes.server import until

_CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\r")


async def run(setup, *arguments, stdin=""):
    """As `setup.cli`, without the second that a new interpreter needs. One at a time."""
    setup.write_config()
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    data = stdin if isinstance(stdin, bytes) else stdin.encode()

    def command():
        try:
            main()
        except SystemExit as end:
            return end.code or 0
        return 0

    with (
        patch.dict(os.environ, setup.env, clear=True),
        patch.multiple(
            sys,
            argv=["countersign", *map(str, arguments)],
            stdin=io.TextIOWrapper(io.BytesIO(data)),
        ),
        patch.multiple(logging.root, handlers=[], level=logging.root.level),
        chdir(setup.home.parent),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        status = await asyncio.to_thread(command)
    return Ran(status, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


async def printed(setup, *arguments):
    """The JSON that a command prints with --json."""
    ran = await run(setup, *arguments, "--json")
    assert ran.status == 0, ran.err
    return json.loads(ran.out)


class Terminal:
    def __init__(self, process, keyboard):
        self.process = process
        self._keyboard = keyboard
        self._seen = b""
        self._read_up_to = 0

    @property
    def screen(self):
        with suppress(OSError):
            while data := os.read(self._keyboard, 1 << 16):
                self._seen += data
        return _CONTROL.sub("", self._seen.decode(errors="ignore"))

    async def shows(self, text):
        """Wait for the text to appear after whatever was waited for last."""

        def appeared():
            ended, unread = self.process.returncode is not None, self.screen[self._read_up_to :]
            assert text in unread or not ended, f"The command ended.\n{self.screen}"
            return text in unread

        await until(appeared, lambda: self.screen)
        self._read_up_to = self.screen.index(text, self._read_up_to) + len(text)

    async def answer(self, prompt, line):
        await self.shows(prompt)
        os.write(self._keyboard, f"{line}\n".encode())

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)

    async def status(self):
        await until(
            lambda: self.screen and self.process.returncode is not None, lambda: self.screen
        )
        assert "Traceback" not in self.screen
        return self.process.returncode


@asynccontextmanager
async def at_a_terminal(setup, *arguments):
    setup.write_config()
    keyboard, device = pty.openpty()
    os.set_blocking(keyboard, False)
    process = await asyncio.create_subprocess_exec(
        COMMAND,
        *arguments,
        env=setup.env | {"TERM": "xterm", "COLUMNS": "100"},
        cwd=setup.home.parent,
        stdin=device,
        stdout=device,
        stderr=device,
    )
    os.close(device)
    try:
        yield Terminal(process, keyboard)
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
        os.close(keyboard)
