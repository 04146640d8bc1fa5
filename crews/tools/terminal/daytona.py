"""Commands in a Daytona sandbox."""

import asyncio
import base64
from typing import TYPE_CHECKING

from core.base.scratch import scratch_folder
from crews.tools.terminal.backend import (
    RESULT,
    LibraryBackend,
    SandboxFailed,
    temporary,
    through_files,
    upload,
)
from crews.tools.terminal.execution import CHUNK, TRANSFER_SECONDS, Execution

if TYPE_CHECKING:
    from daytona.v2 import AsyncSandbox


class Daytona(LibraryBackend):
    library = "daytona"
    variables = ("DAYTONA_API_KEY",)
    ambient = ("DAYTONA_V2_API_URL",)
    remedy = "Check DAYTONA_API_KEY and tools.terminal.image."

    def missing(self) -> str:
        if "DAYTONA_API_URL" in self.env and "DAYTONA_V2_API_URL" not in self.env:
            return (
                "Daytona's library ignores DAYTONA_API_URL, and would send the files to its cloud. "
                "Set DAYTONA_V2_API_URL instead."
            )
        return super().missing()

    async def run(self, execution: Execution) -> None:
        await self.load()
        from daytona import AsyncDaytona, DaytonaConfig
        from daytona.v2 import DaytonaError, NetworkPolicyInput, SandboxEventsConfig

        config = DaytonaConfig(
            api_key=self.env["DAYTONA_API_KEY"],
            otel_enabled=False,
            events=SandboxEventsConfig(enabled=False),
        )
        try:
            async with AsyncDaytona(config) as client:
                creating = client.v2.create(
                    self.settings.image or None,
                    network_policy=NetworkPolicyInput(block_all=True),
                    persistent=False,
                    lifecycle_policy={
                        "timeout_seconds": execution.lifetime,
                        "on_timeout": "delete",
                    },
                    create_timeout_seconds=TRANSFER_SECONDS,
                )
                async with temporary(creating, client.v2.delete) as sandbox:
                    await self._run_in(sandbox, execution)
        except DaytonaError as error:
            raise SandboxFailed(error) from error

    async def _run_in(self, sandbox: "AsyncSandbox", execution: Execution) -> None:
        if sandbox.state != "started":
            await sandbox.wait(timeout=TRANSFER_SECONDS)
        await upload(execution, sandbox.fs.write_bytes)
        process = await sandbox.process.start(argv=through_files(execution))
        execution.start_clock()
        async for event in process.stream_logs(encoding="base64"):
            if event.type == "log":
                execution.printed(base64.b64decode(event.frame.data))
        execution.stop_clock()
        # The library downloads only into memory or into a file that it makes itself.
        with scratch_folder(self.home, self.home) as folder:
            await sandbox.fs.download_file(
                RESULT, folder / "result", on_progress=lambda size, _: execution.check_size(size)
            )
            with (folder / "result").open("rb") as result:
                while chunk := await asyncio.to_thread(result.read, CHUNK):
                    await execution.packed(chunk)
