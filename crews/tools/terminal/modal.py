"""Commands in a Modal sandbox."""

from typing import TYPE_CHECKING

from crews.tools.terminal.backend import WORK, LibraryBackend, SandboxFailed, temporary
from crews.tools.terminal.execution import Execution

if TYPE_CHECKING:
    import modal


class Modal(LibraryBackend):
    library = "modal"
    variables = ("MODAL_TOKEN_ID", "MODAL_TOKEN_SECRET")
    ambient = ("MODAL_SERVER_URL", "MODAL_ENVIRONMENT")
    remedy = "Check MODAL_TOKEN_ID, MODAL_TOKEN_SECRET and tools.terminal.image."

    async def run(self, execution: Execution) -> None:
        await self.load()
        import modal
        from grpclib.exceptions import GRPCError, StreamTerminatedError

        try:
            credentials = (self.env[name] for name in self.variables)
            async with (
                await modal.Client.from_credentials.aio(*credentials) as client,
                temporary(self._create(client, execution), _remove) as sandbox,
            ):
                process = await sandbox.exec.aio(*execution.argv(WORK), text=False)

                async def write(chunk: bytes) -> None:
                    process.stdin.write(chunk)
                    await process.stdin.drain.aio()

                await execution.exchange(write, process.stdout, process.stderr)
        except* (modal.Error, GRPCError, StreamTerminatedError, OSError) as failed:
            raise SandboxFailed(failed.exceptions[0]) from failed

    async def _create(self, client: "modal.Client", execution: Execution) -> "modal.Sandbox":
        import modal

        image = self.settings.image
        return await modal.Sandbox.create.aio(
            # Without this, the sandbox would run the image's own command, and end with it.
            *("sleep", str(execution.lifetime)),
            app=await modal.App.lookup.aio("countersign", client=client, create_if_missing=True),
            image=modal.Image.from_registry(image) if image else None,
            block_network=True,
            timeout=execution.lifetime,
            client=client,
        )


async def _remove(sandbox: "modal.Sandbox") -> None:
    try:
        await sandbox.terminate.aio()
    finally:
        await sandbox.detach.aio()  # type: ignore[no-untyped-call]
