"""Commands in a Vercel sandbox."""

import io
import os
from contextlib import aclosing
from typing import TYPE_CHECKING, TextIO, cast

from crews.tools.terminal.backend import (
    RESULT,
    LibraryBackend,
    SandboxFailed,
    temporary,
    through_files,
    upload,
)
from crews.tools.terminal.execution import CHUNK, Execution

if TYPE_CHECKING:
    from vercel.sandbox import Sandbox


class Vercel(LibraryBackend):
    library = "vercel.sandbox"
    variables = ("VERCEL_TOKEN", "VERCEL_TEAM_ID", "VERCEL_PROJECT_ID")
    remedy = "Check VERCEL_TOKEN, VERCEL_TEAM_ID, VERCEL_PROJECT_ID and tools.terminal.image."

    async def run(self, execution: Execution) -> None:
        os.environ["VERCEL_SANDBOX_TELEMETRY_DISABLED"] = "1"
        await self.load()
        from httpx2 import HTTPError, InvalidURL
        from vercel import sandbox as sdk

        async def credentials() -> sdk.SandboxCredentials:
            return sdk.SandboxCredentials(*(self.env[name] for name in self.variables))

        options = sdk.SandboxServiceOptions(
            base_url=self.env.get("VERCEL_API_URL"),
            region=self.env.get("VERCEL_REGION"),
            credentials_factory=credentials,
        )
        try:
            async with aclosing(sdk.SandboxClient.create(options=options)) as client:
                creating = client.create_sandbox(
                    image=self.settings.image or None,
                    network_policy=sdk.NetworkPolicy.deny_all(),
                    # Otherwise Vercel keeps a snapshot of the files.
                    persistent=False,
                    execution_time_limit=execution.lifetime,
                )
                async with temporary(creating, _remove) as sandbox:
                    await _run_in(sandbox, execution)
        except (sdk.SandboxError, HTTPError, InvalidURL) as error:
            raise SandboxFailed(str(error) or type(error).__name__) from error


class _Printed(io.TextIOBase):
    def __init__(self, execution: Execution) -> None:
        self._execution = execution

    def writable(self) -> bool:
        return True

    def write(self, text: str) -> int:
        self._execution.printed(text.encode(errors="replace"))
        return len(text)


async def _run_in(sandbox: "Sandbox", execution: Execution) -> None:
    # Through the sandbox itself, a call would start a new session if this one had ended.
    session = sandbox.current_session
    if not session:
        raise SandboxFailed("Vercel started no session")
    await upload(execution, session.fs.write_bytes)
    shell, *arguments = through_files(execution)
    printed = cast(TextIO, _Printed(execution))
    execution.start_clock()
    await session.run_process(shell, arguments, stdout=printed, stderr=printed)
    execution.stop_clock()
    async with session.fs.open(RESULT, "rb") as result:
        while chunk := await result.read(CHUNK):
            await execution.packed(chunk)


async def _remove(sandbox: "Sandbox") -> None:
    try:
        await sandbox.stop()
    finally:
        await sandbox.destroy()
