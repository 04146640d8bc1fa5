import os
import pwd
import secrets
import shutil
from contextlib import AsyncExitStack, nullcontext

import pytest

from core.engine.tools.services import file_sizes, work_folder
from crews.tools.terminal.settings import TerminalSettings
from crews.tools.terminal.tool import BACKENDS, terminal_exec
from tests.fakes.sandboxes import local
from tests.fakes.sandboxes.daytona import FakeDaytona
from tests.fakes.sandboxes.modal import FakeModal
from tests.fakes.sandboxes.vercel import FakeVercel
from tests.fakes.tool_context import FakeContext

_FAKES = {"modal": FakeModal, "daytona": FakeDaytona, "vercel": FakeVercel}


class Shell:
    """`server` is podman or a fake, where the back end has one."""

    def __init__(self, home, backend):
        self.home, self.backend, self.server = home, backend, None
        self.settings, self.env = {"backend": backend}, {"PATH": os.environ["PATH"]}

    def tool(self, **settings):
        return terminal_exec(TerminalSettings(**self.settings | settings), self.home, self.env)

    def context(self, *files, mission="7k3f"):
        async def sizes():
            return {file.name: len(file.data) for file in (*context.files, *context.added)}

        services = {work_folder: nullcontext, file_sizes: sizes}
        context = FakeContext(mission=mission, files=list(files), services=services)
        return context

    async def __call__(self, command, mission="7k3f", **settings):
        return await self.context(mission=mission).run(self.tool(**settings), command=command)

    async def sandboxes(self):
        """Containers, hosted sandboxes, programs that hold the image, or files over SSH."""
        if self.backend == "apptainer":
            return local.holders_of(self.settings["image"])
        return await self.server.sandboxes() if self.server else [*self.home.glob("far/*/*")]


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    client = tmp_path_factory.mktemp("client")
    with local.sshd(tmp_path_factory.mktemp("sshd"), client) as port:
        yield port, client


@pytest.fixture(scope="session")
def podman():
    with local.podman() as server:
        yield server


@pytest.fixture(scope="session")
def apptainer_image():
    with local.apptainer_image() as image:
        yield image


@pytest.fixture(params=BACKENDS)
def backend(request):
    """Each in turn. To narrow it, parametrize the test with this name."""
    return request.param


@pytest.fixture
def local_shell(request, backend, tmp_path):
    shell = Shell(tmp_path / "100% home", backend)
    shell.home.mkdir(mode=0o700)
    if backend == "ssh":
        port, client = request.getfixturevalue("sshd")
        shutil.copytree(client, shell.home / "ssh")
        user, far = pwd.getpwuid(os.geteuid()).pw_name, str(shell.home / "far")
        shell.settings["ssh"] = {"host": "127.0.0.1", "port": port, "user": user, "folder": far}
    elif backend == "docker":
        shell.server, shell.settings["image"] = request.getfixturevalue("podman"), local.IMAGE
    elif backend == "apptainer":
        shell.settings["image"] = str(request.getfixturevalue("apptainer_image"))
    else:
        local.need("bwrap", "apt-get install bubblewrap")
    return shell


@pytest.fixture
async def shell(local_shell, backend, tmp_path, monkeypatch):
    shell = local_shell
    async with AsyncExitStack() as stack:
        if backend in _FAKES:
            shell.server = _FAKES[backend](tmp_path / "hosted")
            # Without these an SDK goes to its cloud.
            for name, value in shell.server.env.items():
                monkeypatch.setenv(name, value)
            await stack.enter_async_context(shell.server)
        shell.env |= shell.server.env if shell.server else {}
        yield shell


@pytest.fixture
def sleep():
    """A long sleep that no other test runs."""
    return f"/bin/sleep 600.{secrets.randbelow(10**9)}"
