"""/platforms/NAME: a chat platform's signed webhook becomes messages and taps, once."""

import asyncio
import logging
from weakref import WeakValueDictionary

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from adapters.webhook_adapter import WebhookAdapter, WebhookEvent
from core.contracts.chat import DeliveryError
from core.contracts.context import AppContext
from core.services.idempotency import KeyedRequest, is_known, once
from gateway.web.signed import refusal, serve_signed
from storage.threads import Urgency

log = logging.getLogger(__name__)

_LATER = {"Retry-After": "30"}


class PlatformWebhooks:
    def __init__(self, ctx: AppContext) -> None:
        self._ctx = ctx
        self._turns: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self._serve(Request(scope, receive))
        await response(scope, receive, send)

    async def _serve(self, request: Request) -> Response:
        ctx, path = self._ctx, request.scope["path"]
        name = path.removeprefix("/platforms").strip("/")
        adapter = ctx.live.connected.get(name)
        if adapter is None and name in ctx.settings.switched_on:
            return refusal(503, "This gateway is not connected to the platform just now.", _LATER)
        if not isinstance(adapter, WebhookAdapter):
            return refusal(404, "No platform is set up to call this address.")
        if request.method == "GET" and (answer := adapter.challenge(request.query_params)):
            return PlainTextResponse(answer)
        if request.method != "POST":
            return refusal(403, "This address takes only the platform's own calls.")
        query = request.scope["query_string"].decode("latin-1")
        url = f"{ctx.settings.base_url}{path}{'?' * bool(query)}{query}"
        return await serve_signed(
            request,
            lambda headers, body, now: adapter.check(url, headers, body),
            ctx.db.clock(),
            lambda body: self._store(name, adapter, body),
        )

    async def _store(self, name: str, adapter: WebhookAdapter, body: bytes) -> Response:
        try:
            events = await asyncio.to_thread(adapter.events_in, body)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            log.warning("A webhook from %s was signed, but is of an unknown shape.", name)
            return refusal(400, "The body is not one of the platform's events.")
        try:
            for event in events:
                async with self._turns.setdefault((name, event.chat), asyncio.Lock()):
                    await self._take_once(name, adapter, event)
        except DeliveryError as error:
            log.warning("A webhook from %s has to come again. %s", name, error)
            return refusal(503, "The event could not be taken in just now.", _LATER)
        media_type, answer = adapter.acknowledgement
        return Response(answer, media_type=media_type)

    async def _take_once(self, name: str, adapter: WebhookAdapter, event: WebhookEvent) -> None:
        """No platform signs the time, so a copy of its call stays good for ever.

        After a crash between the two writes the event is taken again, as a polled one would be.
        """
        db = self._ctx.db
        key = KeyedRequest(caller=(f"platforms.{name}",), key=event.id, request=b"", kept_for=None)
        if not await db.read(lambda tx: is_known(tx, key), Urgency.MESSAGE):
            await adapter.take(event.payload)
            await db.write(lambda tx: once(tx, key, str), Urgency.MESSAGE, name)
