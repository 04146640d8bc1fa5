"""A webhook receiver that checks signatures as the documentation tells receivers to."""

import asyncio
import base64
import json
from dataclasses import dataclass

from aiohttp import web
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from tests.fakes.server import FakeServer


@dataclass
class Delivery:
    path: str
    headers: dict
    body: bytes

    def verified(self, public_pem):
        """The payload. Raises if the gateway with that key did not sign it."""
        version, signature = self.headers["webhook-signature"].split(",")
        assert version == "v1a"
        head = f"{self.headers['webhook-id']}.{self.headers['webhook-timestamp']}."
        key = load_pem_public_key(public_pem.encode())
        key.verify(base64.b64decode(signature), head.encode() + self.body)
        return json.loads(self.body)


class Receiver(FakeServer):
    """Each of `answers` is a status, "cut" or "hang". Once they are used up, it answers 200."""

    def __init__(self):
        self.deliveries = []
        self.answers = []

    @property
    def allowance(self):
        return {"allow": [f"127.0.0.1:{self.port}"]}

    def routes(self, router):
        router.add_route("*", "/{path:.*}", self._take)

    async def _take(self, request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        self.deliveries.append(Delivery(request.path_qs, headers, await request.read()))
        answer = self.answers.pop(0) if self.answers else 200
        if answer == "cut":
            request.transport.abort()
        if answer in ("cut", "hang"):
            await asyncio.Event().wait()
        return web.Response(status=answer, headers={"Location": "/elsewhere"})
