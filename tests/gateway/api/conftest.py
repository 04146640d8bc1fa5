"""The web application of a `harness`, on a loopback port."""

import asyncio
import socket
from contextlib import nullcontext
from dataclasses import replace
from itertools import count

import httpx
import jsonschema
import pytest
import uvicorn
from starlette.routing import compile_path

from core.people.identity import Actor, Scope, person_by_handle
from core.people.tokens import create_token
from gateway.web.app import build_app
from tests.fakes.server import until

NOTE_TAKER = """
name: note_taker
description: Writes a note.
steps:
  - name: noter
    prompt: Write a note.
    output: {type: object, properties: {text: {type: string}}, required: [text]}
deliverable: {kind: REPORT, body: "{{ noter.text }}"}
"""


class Api:
    """Every answer that passes through `call` is checked against the OpenAPI document."""

    document = None

    def __init__(self, harness, client, app):
        self.harness, self.client, self.app = harness, client, app
        self.url = str(client.base_url)
        self._numbers = count(1)

    async def token(self, *scopes, person="ana"):
        def create(ctx, tx):
            holder = person_by_handle(ctx, tx, person)
            actor = Actor(person=replace(holder, roles=holder.roles | {"admin"}), door="terminal")
            wanted = [Scope(scope) for scope in scopes or ("read", "ask")]
            return create_token(ctx, tx, actor, f"token{next(self._numbers)}", wanted)

        return await self.harness.ctx.write(create)

    async def call(self, token, method, path, json=None, *, key=None, status=None, **more):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        headers |= ({"Idempotency-Key": key} if key else {}) | more.pop("headers", {})
        path = path if path.startswith("/") else f"/api/v1/{path}"
        response = await self.client.request(method, path, json=json, headers=headers, **more)
        assert response.status_code == status if status else response.is_success, response.text
        self._check(response)
        return response

    async def get(self, token, path, expected=None, /, **params):
        return (await self.call(token, "GET", path, status=expected, params=params)).json()

    async def post(self, token, path, json=None, **more):
        return (await self.call(token, "POST", path, json, **more)).json()

    async def run(self, token, crew="reply_desk", **more):
        body = {"crew": crew, "text": "Dana wants to return her bike"} | more
        return await self.post(token, "missions?wait=30", body)

    async def waiting(self, token):
        """An approval that the token's mission waits for, and the names of its content."""
        approval = (await self.run(token))["approvals"][0]["id"]
        answer = await self.get(token, f"approvals/{approval}")
        return approval, {"revision": answer["revision"], "digest": answer["digest"]}

    def _check(self, response):
        path, method = response.request.url.path, response.request.method.lower()
        for template, operations in self.document["paths"].items():
            if compile_path(template)[0].match(path) and method in operations:
                content = operations[method]["responses"][str(response.status_code)]["content"]
                if response.headers["content-type"] == "application/json":
                    schema = content["application/json"]["schema"]
                    schema = schema | {"components": self.document["components"]}
                    jsonschema.Draft202012Validator(schema).validate(response.json())


@pytest.fixture
def settings():
    return {}


@pytest.fixture
async def api(harness, model, settings):
    harness.setup.config |= settings
    harness.setup.add_crew(NOTE_TAKER)
    model.always("noter", {"text": "The shop opens at nine."})
    await harness.start()
    app = build_app(harness.gateway)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none"))
    server.capture_signals = nullcontext
    with socket.create_server(("127.0.0.1", harness.setup.port)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        await until(lambda: server.started)
        options = {"trust_env": False, "verify": False, "timeout": 60}
        async with httpx.AsyncClient(base_url=harness.setup.url, **options) as client:
            Api.document = Api.document or (await client.get("/api/v1/openapi.json")).json()
            yield Api(harness, client, app)
        app.state.stopping.set()
        server.should_exit = True
        await serving
