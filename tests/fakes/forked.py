"""The `countersign` command in a process that is forked from one with the imports done.

Importing takes four fifths of the time that a gateway spends in a journey. The process that is
forked has only imported: it has read no settings and opened nothing.
"""

import asyncio
import multiprocessing
import os
import sys
import tempfile
from functools import cache
from multiprocessing import forkserver
from pathlib import Path
from unittest.mock import patch

from tests.fakes.gateway import COMMAND, GatewayProcess, Ran, inherited_env

_CONTEXT = multiprocessing.get_context("forkserver")
# No platform's SDK is here, so a gateway still has to load those that it is given tokens for.
_PRELOADED = [
    __name__,
    "gateway.cli.main",
    "gateway.cli.serve",
    "gateway.process",
    # What a gateway imports on first use. One that is not installed is left out.
    "aiohttp.web",
    "anyio._backends._asyncio",
    "crews.tools.built_in",
    "gateway.web.server",
    "httpcore",
    "httpx",
    "jinja2.sandbox",
    "jsonschema",
    "markdown_it",
    "psycopg",
    "sqlalchemy.dialects.postgresql",
    "sqlalchemy.dialects.sqlite",
]


@cache
def _start_fork_server():
    """It ends when this process does."""
    _CONTEXT.set_forkserver_preload(_PRELOADED)
    with patch.dict(os.environ, inherited_env(), clear=True):
        forkserver.ensure_running()


def _run_command(arguments, env, cwd, stdin, stdout, stderr):
    from gateway.cli.main import main

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for descriptor, (path, mode) in enumerate([(stdin, "r"), (stdout, "a"), (stderr, "a")]):
        with Path(path).open(mode) as file:
            os.dup2(file.fileno(), descriptor)
    # multiprocessing has put the null device in the place of standard input.
    sys.stdin = open(0, errors=sys.stdout.errors)  # noqa: SIM115
    sys.argv = [COMMAND, *arguments]
    main()


class _Forked:
    """Used like an `asyncio.subprocess.Process`."""

    def __init__(self, *arguments):
        _start_fork_server()
        self._process = _CONTEXT.Process(target=_run_command, args=arguments, daemon=True)
        self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def send_signal(self, number):
        os.kill(self.pid, number)

    def kill(self):
        self._process.kill()

    async def wait(self):
        while self.returncode is None:
            await asyncio.sleep(0.01)
        return self.returncode


class ForkedGateway(GatewayProcess):
    async def launch(self, command):
        self.write_config()
        self.process = _Forked([command], self.env, Path.cwd(), os.devnull, self._log, self._log)

    async def cli(self, *arguments, stdin=None):
        self.write_config()
        with tempfile.TemporaryDirectory() as folder:
            given, out, err = (Path(folder, name) for name in ("in", "out", "err"))
            given.write_text(stdin or "")
            process = _Forked([*map(str, arguments)], self.env, self.home.parent, given, out, err)
            try:
                status = await process.wait()
            finally:
                process.kill()
            return Ran(status, out.read_bytes().decode(), err.read_bytes().decode())
