"""Modal's gRPC services, made from the SDK's own protocol files. Other calls are refused."""

import base64
import json
from contextlib import suppress
from functools import partial

from grpclib import GRPCError, Status
from grpclib.const import Cardinality, Handler
from grpclib.server import Server

from tests.fakes.sandboxes.hosted import IMAGE, TOKEN, FakeHost

_CLAIMS = base64.urlsafe_b64encode(json.dumps({"exp": 4_000_000_000}).encode()).decode()
_JWT = f"e30.{_CLAIMS}.test-only"
_MAX_MESSAGE = 16 << 20
_SUCCESS, _FAILURE = {"status": "GENERIC_STATUS_SUCCESS"}, {"status": "GENERIC_STATUS_FAILURE"}


class FakeModal(FakeHost):
    key_variable = "MODAL_TOKEN_SECRET"

    @property
    def env(self):
        return {
            "MODAL_SERVER_URL": self.url,
            "MODAL_STREAMS_URL": self.url,
            "MODAL_CONFIG_PATH": str(self.folder / "none.toml"),
            "MODAL_TOKEN_ID": "ak-shop",
            "MODAL_TOKEN_SECRET": TOKEN,
        }

    async def start(self):
        self._processes, self._written = {}, {}
        self._server = Server([self])
        await self._server.start("127.0.0.1", self.port, reuse_address=True)

    async def stop(self):
        self._server.close()
        await self._server.wait_closed()

    def __mapping__(self):
        from google.protobuf.message_factory import GetMessageClass
        from modal_proto import api_pb2, task_command_router_pb2

        mapping = {}
        for module in (api_pb2, task_command_router_pb2):
            for service in module.DESCRIPTOR.services_by_name.values():
                for method in (m for m in service.methods if hasattr(self, m.name)):
                    asked, answer = map(GetMessageClass, (method.input_type, method.output_type))
                    kind = Cardinality((method.client_streaming, method.server_streaming))
                    serve = partial(self._serve, method, answer)
                    mapping[f"/{service.full_name}/{method.name}"] = Handler(
                        serve, kind, asked, answer
                    )
        return mapping

    async def _serve(self, method, answer, stream):
        if method.name.startswith("Task"):
            wanted = {"authorization": f"Bearer {_JWT}"}
        else:
            wanted = {"x-modal-token-id": "ak-shop", "x-modal-token-secret": TOKEN}
        if any(stream.metadata.get(name) != value for name, value in wanted.items()):
            raise GRPCError(Status.UNAUTHENTICATED, "Not authorized")
        answers = getattr(self, method.name)(await stream.recv_message())
        if method.server_streaming:
            async for fields in answers:
                await stream.send_message(answer(**fields))
        else:
            await stream.send_message(answer(**(await answers or {})))

    def _machine(self, task_id):
        if task_id not in self.machines:
            raise GRPCError(Status.NOT_FOUND, "Sandbox has already shut down")
        return self.machines[task_id]

    async def AuthTokenGet(self, request):
        return {"token": _JWT}

    async def AppGetOrCreate(self, request):
        if not request.object_creation_type:
            raise GRPCError(Status.NOT_FOUND, "App not found")
        return {"app_id": "ap-1"}

    async def EnvironmentGetOrCreate(self, request):
        metadata = {"name": "main", "settings": {"image_builder_version": "2026.10"}}
        return {"environment_id": "en-1", "metadata": metadata}

    async def ImageGetOrCreate(self, request):
        base = request.image.dockerfile_commands[0].removeprefix("FROM ")
        if base != IMAGE and not base.startswith(("python:", "base")):
            return {"image_id": "im-failed", "result": _FAILURE | {"exception": "Image not found"}}
        return {"image_id": f"im-{IMAGE}" if base == IMAGE else "im-default", "result": _SUCCESS}

    async def SandboxCreateV2(self, request):
        sandbox = request.definition
        if request.app_id != "ap-1" or not 10 <= sandbox.timeout_secs <= 24 * 3600:
            raise GRPCError(Status.INVALID_ARGUMENT, "Invalid app or timeout")
        access = sandbox.network_access
        machine = await self.create(
            IMAGE if sandbox.image_id == f"im-{IMAGE}" else None,
            network=access.network_access_type != access.BLOCKED,
            lifetime=sandbox.timeout_secs,
        )
        return {
            "sandbox_id": f"sb-{machine.id}",
            "task_id": machine.id,
            "command_router_access": {"url": self.url, "jwt": _JWT},
        }

    async def SandboxTerminateV2(self, request):
        self.delete(self._machine(request.sandbox_id.removeprefix("sb-")).id)

    async def TaskExecStart(self, request):
        machine = self._machine(request.task_id)
        self._processes[request.exec_id] = await machine.start(request.command_args, stdin=True)
        self._written[request.exec_id] = 0

    async def TaskExecStdinWrite(self, request):
        if request.offset != self._written[request.exec_id] or len(request.data) > _MAX_MESSAGE:
            raise GRPCError(Status.INVALID_ARGUMENT, "Invalid offset or size")
        self._written[request.exec_id] += len(request.data)
        stdin = self._processes[request.exec_id].stdin
        with suppress(ConnectionError):
            stdin.write(request.data)
            await stdin.drain()

    async def TaskExecStdioRead(self, request):
        process = self._processes[request.exec_id]
        stream = (process.stdout, process.stderr)[request.file_descriptor]
        while chunk := await stream.read(1 << 16):
            yield {"data": chunk}
