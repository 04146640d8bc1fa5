"""Daytona's API and a sandbox's toolbox. The SDK's generated models judge the requests."""

import base64
import json
from contextlib import aclosing
from importlib import import_module

from aiohttp import web
from pydantic import ValidationError

from tests.fakes.sandboxes.hosted import IMAGE, TOKEN, FakeHost, output_of

_TOOLBOX = "/toolbox/{id}"
_LATER = "2099-01-01T00:00:00Z"


def _refusal(kind, code, message):
    body = {"code": code, "message": message, "source": "DAYTONA_API"}
    return kind(text=json.dumps(body), content_type="application/json")


async def _valid(request, api, name):
    model, body = getattr(import_module(f"daytona.v2._gen.{api}"), name), await request.json()
    try:
        unknown = body.keys() - model.from_dict(body).to_dict().keys()
    except ValidationError as error:
        unknown = error
    if unknown:
        raise _refusal(web.HTTPBadRequest, "BAD_REQUEST", str(unknown))
    return body


class FakeDaytona(FakeHost):
    key_variable = "DAYTONA_API_KEY"

    @property
    def env(self):
        return {
            "DAYTONA_V2_API_URL": self.url,
            "DAYTONA_API_KEY": TOKEN,
            "DAYTONA_OTEL_ENABLED": "false",
        }

    def routes(self, router):
        self._processes = {}
        router.add_post("/sandboxes", self._create)
        router.add_get("/sandboxes/{id}", self._get)
        router.add_delete("/sandboxes/{id}", self._delete)
        router.add_post("/sandboxes/{id}/access-token", self._access_token)
        router.add_post(f"{_TOOLBOX}/files/upload", self._upload)
        router.add_get(f"{_TOOLBOX}/files/download", self._download)
        router.add_post(f"{_TOOLBOX}/processes", self._start_process)
        router.add_get(f"{_TOOLBOX}/processes/{{process}}/logs", self._logs)

    def _check_token(self, request):
        token = f"for-{request.match_info['id']}" if "/toolbox/" in request.path else TOKEN
        if request.headers.get("Authorization") != f"Bearer {token}":
            raise _refusal(web.HTTPUnauthorized, "UNAUTHORIZED", "Not authorized")

    def _machine(self, request):
        self._check_token(request)
        if not (machine := self.machines.get(request.match_info["id"])):
            raise _refusal(web.HTTPNotFound, "NOT_FOUND", "Sandbox not found")
        return machine

    def _describe(self, machine, status, **more):
        sandbox = {"id": machine.id, "name": machine.id, "class": "linux", "region_id": "eu"}
        sandbox |= {"cpu": 1, "cores_max": 1, "memory_mib": 1024, "disk_mib": 1024, "port_map": []}
        toolbox = f"{self.url}/toolbox"
        return web.json_response(sandbox | more | {"status": status, "toolbox_proxy_url": toolbox})

    async def _create(self, request):
        self._check_token(request)
        body = await _valid(request, "api", "CreateSandboxRequest")
        if body.get("image", IMAGE) != IMAGE:
            raise _refusal(web.HTTPNotFound, "IMAGE_NOT_FOUND", "Image not found")
        policy = body.get("lifecycle_policy", {})
        machine = await self.create(
            body.get("image"),
            network=body.get("network_policy") != {"block_all": True},
            lifetime=policy.get("timeout_seconds"),
            keeps_files=policy.get("on_timeout") != "delete",
        )
        return self._describe(machine, "running", wait_cap_seconds=60)

    async def _get(self, request):
        return self._describe(self._machine(request), "running")

    async def _delete(self, request):
        machine = self._machine(request)
        self.delete(machine.id)
        return self._describe(machine, "deleting")

    async def _access_token(self, request):
        token = {"access_token": f"for-{self._machine(request).id}", "token_type": "Bearer"}
        return web.json_response(token | {"expires_at": _LATER, "operations": ["toolbox"]})

    async def _upload(self, request):
        file = self._machine(request).file(request.query["path"])
        with (await request.post())["file"].file as content:
            file.write_bytes(content.read())
        return web.json_response({})

    async def _download(self, request):
        file = self._machine(request).file(request.query["path"])
        if not file.is_file():
            raise _refusal(web.HTTPNotFound, "FILE_NOT_FOUND", "File not found")
        return web.Response(body=file.read_bytes())

    async def _start_process(self, request):
        machine = self._machine(request)
        body = await _valid(request, "toolbox", "CreateProcessRequest")
        self._processes[machine.id] = await machine.start(body["argv"])
        process = {"id": "prc_1", "kind": "exec", "state": "running", "stdin": "closed", "cwd": "/"}
        process |= {"createdAt": _LATER, "keepLogs": body["keepLogs"], "truncatedHead": False}
        return web.json_response(process, status=201)

    async def _logs(self, request):
        process = self._processes[self._machine(request).id]
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)

        async def send(event, **fields):
            data = json.dumps({"cursor": "c", **fields})
            await response.write(f"event: {event}\ndata: {data}\n\n".encode())

        async with aclosing(output_of(process)) as output:
            async for channel, chunk in output:
                if request.query["encoding"] == "base64":
                    chunk = base64.b64encode(chunk)
                await send("log", channel=channel, data=chunk.decode(errors="replace"), timestamp=1)
        await send("eof")
        return response
