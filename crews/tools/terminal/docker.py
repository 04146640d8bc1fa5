"""Commands in a container, through the API of Docker or of anything that speaks it."""

import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from core.contracts.tools import ToolFailed
from crews.tools.terminal.backend import LibraryBackend, SandboxFailed, temporary
from crews.tools.terminal.execution import Execution
from crews.tools.terminal.process import NOBODY
from crews.tools.terminal.script import OWN_PROCESSES

if TYPE_CHECKING:
    import aiodocker
    from aiodocker.containers import DockerContainer
    from aiodocker.stream import Stream

EXPIRES = "countersign.expires"
_SCHEMES = ("unix://", "tcp://", "http://", "https://")


class Docker(LibraryBackend):
    library = "aiodocker"
    ambient = ("DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH")
    remedy = (
        "Check that DOCKER_HOST is running, that the gateway's account may use it, "
        "and that tools.terminal.image has a shell."
    )

    def missing(self) -> str:
        if not self.env.get("DOCKER_HOST", "").startswith(_SCHEMES):
            return (
                "DOCKER_HOST names no unix:// or tcp:// address. "
                "Set it in .env, for example to unix:///var/run/docker.sock."
            )
        return super().missing()

    async def run(self, execution: Execution) -> None:
        await self.load()
        import aiodocker
        import aiohttp

        try:
            async with aiodocker.Docker(self.env["DOCKER_HOST"]) as docker:
                await _remove_expired(docker)
                async with (
                    temporary(self._create(docker, execution), _remove) as container,
                    container.attach(stdin=True, stdout=True, stderr=True) as stream,
                ):
                    await container.start()
                    await execution.exchange(stream.write_in, _stdout(stream, execution))
        except* (aiodocker.DockerError, aiohttp.ClientError, OSError, ValueError) as failed:
            raise SandboxFailed(failed.exceptions[0]) from failed

    async def _create(self, docker: "aiodocker.Docker", execution: Execution) -> "DockerContainer":
        from aiodocker import DockerError

        try:
            return await docker.containers.create(self._config(execution))
        except DockerError as error:
            if error.status != 404:
                raise
            raise ToolFailed(
                f"The command was not run: DOCKER_HOST has no image {self.settings.image}. "
                f"Fetch it with `docker pull {self.settings.image}`."
            ) from error

    def _config(self, execution: Execution) -> dict[str, Any]:
        settings = self.settings
        # A memory file system takes on the rights of a folder that the image has in its place.
        shell, *arguments = execution.argv("/sandbox/work")
        in_memory = f"rw,exec,nosuid,nodev,mode=1777,size={settings.folder_mb}m"
        memory = (settings.memory_mb + 3 * settings.folder_mb) << 20
        return {
            "Image": settings.image,
            "Entrypoint": [shell],
            "Cmd": arguments,
            "User": f"{NOBODY}:{NOBODY}",
            "WorkingDir": "/",
            "Hostname": "sandbox",
            "Labels": {EXPIRES: str(int(time.time()) + execution.lifetime)},
            # When the gateway dies the input ends, and so the script does, and the container goes.
            "OpenStdin": True,
            "StdinOnce": True,
            "HostConfig": {
                "AutoRemove": True,
                "Init": False,
                "NetworkMode": "none",
                "ReadonlyRootfs": True,
                "CapDrop": ["ALL"],
                "SecurityOpt": ["no-new-privileges"],
                "PidsLimit": settings.processes + OWN_PROCESSES,
                "Memory": memory,
                "MemorySwap": memory,
                "Tmpfs": {"/sandbox": in_memory, "/tmp": in_memory},
                "ShmSize": settings.folder_mb << 20,
                # The daemon's log would keep the work folder where erasing cannot reach it.
                "LogConfig": {"Type": "none"},
            },
        }


async def _stdout(stream: "Stream", execution: Execution) -> AsyncIterator[bytes]:
    while message := await stream.read_out():
        if message.stream == 1:
            yield message.data
        else:
            execution.printed(message.data)


async def _remove(container: "DockerContainer") -> None:
    from aiodocker import DockerError

    try:
        await container.delete(force=True, v=True)
    except DockerError as error:
        # It has removed itself, or is doing so.
        if error.status not in (404, 409):
            raise


async def _remove_expired(docker: "aiodocker.Docker") -> None:
    """A gateway that died before it started its container has left one that never ends."""
    from aiodocker import DockerError

    with suppress(DockerError):
        for container in await docker.containers.list(all=True, filters={"label": [EXPIRES]}):
            if int(container["Labels"][EXPIRES]) < time.time():
                await _remove(container)
