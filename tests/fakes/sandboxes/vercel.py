"""Vercel's sandbox API, as `vercel-sandbox` speaks it. Output is text; bytes travel as files."""

import codecs
import io
import json
import tarfile
from contextlib import aclosing

from aiohttp import web

from tests.fakes.sandboxes.hosted import IMAGE, TOKEN, FakeHost, output_of

_SESSION = "/v2/sandboxes/sessions/{id}"
_DAY_MS = 24 * 3600 * 1000


def _refusal(kind, code, message):
    body = json.dumps({"error": {"code": code, "message": message}})
    return kind(text=body, content_type="application/json")


class FakeVercel(FakeHost):
    key_variable = "VERCEL_TOKEN"

    @property
    def env(self):
        return {
            "VERCEL_API_URL": self.url,
            "VERCEL_TOKEN": TOKEN,
            "VERCEL_TEAM_ID": "team_shop",
            "VERCEL_PROJECT_ID": "prj_shop",
            "VERCEL_TELEMETRY_DISABLED": "1",
            "VERCEL_SANDBOX_TELEMETRY_DISABLED": "1",
        }

    def routes(self, router):
        router.add_post("/v3/sandboxes", self._create)
        router.add_delete("/v2/sandboxes/{id}", self._delete)
        router.add_post(f"{_SESSION}/stop", self._stop_session)
        router.add_post(f"{_SESSION}/cmd", self._run)
        router.add_post(f"{_SESSION}/fs/write", self._write)
        router.add_post(f"{_SESSION}/fs/read", self._read)

    def _check_token(self, request):
        token, team = request.headers.get("Authorization"), request.query.get("teamId")
        if (token, team) != (f"Bearer {TOKEN}", "team_shop"):
            raise _refusal(web.HTTPForbidden, "forbidden", "Not authorized")

    def _machine(self, request, *, running=True):
        self._check_token(request)
        if not (machine := self.machines.get(request.match_info["id"])):
            raise _refusal(web.HTTPNotFound, "not_found", "Sandbox not found")
        if running and machine.stopped:
            raise _refusal(web.HTTPGone, "sandbox_stopped", "Sandbox has stopped")
        return machine

    def _describe(self, machine):
        state = {"status": "stopped" if machine.stopped else "running", "cwd": "/vercel"}
        sandbox = {"name": machine.id, "currentSessionId": machine.id, **state}
        return web.json_response({"sandbox": sandbox, "session": {"id": machine.id, **state}})

    async def _create(self, request):
        self._check_token(request)
        body = await request.json()
        timeout = body.get("timeout", 300_000)
        if body.get("projectId") != "prj_shop" or not 1000 <= timeout <= _DAY_MS:
            raise _refusal(web.HTTPBadRequest, "bad_request", "Invalid projectId or timeout")
        if body.get("image", IMAGE) != IMAGE:
            raise _refusal(web.HTTPNotFound, "not_found", "Image not found")
        machine = await self.create(
            body.get("image"),
            network=body.get("networkPolicy") != {"mode": "deny-all"},
            lifetime=timeout / 1000,
            keeps_files=body.get("persistent", True),
        )
        return self._describe(machine)

    async def _stop_session(self, request):
        machine = self._machine(request, running=False)
        machine.stop()
        return self._describe(machine)

    async def _delete(self, request):
        machine = self._machine(request, running=False)
        self.delete(machine.id)
        return self._describe(machine)

    async def _write(self, request):
        machine = self._machine(request)
        with tarfile.open(fileobj=io.BytesIO(await request.read()), mode="r:gz") as archive:
            for entry in archive:
                path = request.headers["x-cwd"] + entry.name
                machine.file(path).write_bytes(archive.extractfile(entry).read())
        return web.json_response({})

    async def _read(self, request):
        file = self._machine(request).file((await request.json())["path"])
        if not file.is_file():
            raise _refusal(web.HTTPNotFound, "not_found", "File not found")
        return web.Response(body=file.read_bytes())

    async def _run(self, request):
        machine, body = self._machine(request), await request.json()
        process = await machine.start([body["command"], *body["args"]])
        command = {"id": "cmd_1", "name": body["command"], "args": body["args"], "cwd": "/vercel"}
        command |= {"sessionId": machine.id, "startedAt": 1, "exitCode": None}
        response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
        await response.prepare(request)

        async def send(**record):
            await response.write(json.dumps(record).encode() + b"\n")

        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        await send(command=command)
        async with aclosing(output_of(process)) as output:
            async for stream, chunk in output:
                await send(stream=stream, data=decoder.decode(chunk))
        await send(command=command | {"exitCode": await process.wait()})
        return response
