"""What the fakes of the hosted sandboxes share: machines that really run commands."""

import asyncio
import os
import secrets
import signal
from contextlib import suppress
from pathlib import Path

from crews.tools.terminal.bubblewrap import system_mounts
from tests.fakes.gateway import free_port
from tests.fakes.server import FakeServer

IMAGE = "tools"
TOKEN = "sandbox-key-test-only"


class Machine:
    """It has this machine's network unless told otherwise. Its files are those in /tmp."""

    def __init__(self, parent, *, network, lifetime):
        self.id = secrets.token_hex(6)
        self.network, self.lifetime = network, lifetime
        self.stopped = False
        self._files = parent / self.id
        self._files.mkdir(parents=True)
        self._processes = []

    def file(self, path):
        return self._files / Path(path).relative_to("/tmp")

    async def start(self, argv, *, stdin=False):
        process = await asyncio.create_subprocess_exec(
            *("bwrap", "--unshare-all", "--unshare-user", "--cap-drop", "ALL"),
            "--die-with-parent",
            *["--share-net"] * self.network,
            *system_mounts(self._files),
            *("--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"),
            *("--bind", self._files, "/tmp", "--", *argv),
            stdin=asyncio.subprocess.PIPE if stdin else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            env={"PATH": "/usr/bin:/bin", "SANDBOX_TOKEN": TOKEN},
            start_new_session=True,
        )
        self._processes.append(process)
        return process

    def stop(self):
        self.stopped = True
        while self._processes:
            process = self._processes.pop()
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            # asyncio has no public way to close the pipes of a process that nobody reads.
            process._transport.close()


async def output_of(process):
    """Each chunk with the name of its stream, until both have ended."""
    chunks = asyncio.Queue(1)

    async def read(name):
        while chunk := await getattr(process, name).read(1 << 16):
            await chunks.put((name, chunk))
        await chunks.put(None)

    readers = [asyncio.create_task(read(name)) for name in ("stdout", "stderr")]
    try:
        for _ in readers:
            while item := await chunks.get():
                yield item
    finally:
        for reader in readers:
            reader.cancel()


class FakeHost(FakeServer):
    """`env` is ready before it starts, so that the SDK is pointed here before it is imported."""

    def __init__(self, folder):
        self.port = free_port()
        self.folder = folder
        self.machines = {}
        """Those that still run or hold files."""
        self.images = []
        self.creating = asyncio.Event()
        self.may_create = asyncio.Event()
        self.may_create.set()
        self._keeping = set()

    async def create(self, image, *, network, lifetime, keeps_files=False):
        machine = Machine(self.folder, network=network, lifetime=lifetime)
        self.machines[machine.id] = machine
        self.images.append(image)
        if keeps_files:
            self._keeping.add(machine.id)
        self.creating.set()
        await self.may_create.wait()
        return machine

    def delete(self, machine_id):
        self.machines.pop(machine_id).stop()

    def pass_time(self, seconds):
        for machine in list(self.machines.values()):
            if machine.lifetime and machine.lifetime <= seconds:
                machine.stop()
                if machine.id not in self._keeping:
                    del self.machines[machine.id]

    async def sandboxes(self):
        return list(self.machines)

    async def __aexit__(self, *error):
        for machine_id in list(self.machines):
            self.delete(machine_id)
        await self.stop()
