"""POST /hooks/NAME: a signed webhook starts the crew of that trigger."""

import asyncio

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from core.base.errors import BadRequest
from core.base.webhook_signatures import signature_check
from core.services.trigger_events import read_event
from core.services.triggers import Fired, Outcome, fire_trigger, report_bad_secret
from gateway.web.signed import refusal, serve_signed
from gateway.wiring import Gateway

_LATER = {"Retry-After": "600"}
_MISCONFIGURED = "This trigger is not set up correctly. `countersign doctor` says why."


def build_triggers(gateway: Gateway) -> ASGIApp:
    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        response = await _serve(gateway, Request(scope, receive))
        await response(scope, receive, send)

    return app


async def _serve(gateway: Gateway, request: Request) -> Response:
    ctx, name = gateway.ctx, request.scope["path"].removeprefix("/hooks").strip("/")
    if request.method != "POST":
        return refusal(405, "A trigger takes only POST.", {"Allow": "POST"})
    if (trigger := gateway.config.triggers.get(name)) is None:
        return refusal(404, "There is no such trigger. Check the address against config.yaml.")
    try:
        check = signature_check(trigger.signature, gateway.env.get(trigger.secret_variable, ""))
    except ValueError:
        await ctx.write(report_bad_secret, name, trigger.secret_variable)
        return refusal(503, _MISCONFIGURED, _LATER)

    async def store(body: bytes) -> Response:
        try:
            event = await asyncio.to_thread(read_event, trigger.signature, request.headers, body)
            if event.challenge is not None:
                return JSONResponse({"challenge": event.challenge})
            return _answer(await fire_trigger(ctx, name, trigger, event), trigger.signature)
        except BadRequest as error:
            return refusal(400, str(error))

    return await serve_signed(request, check, ctx.db.clock(), store)


def _answer(fired: Fired, scheme: str) -> Response:
    if fired.outcome is Outcome.OVER_LIMIT:
        return refusal(429, "This trigger has reached its limit for an hour. Try later.", _LATER)
    if fired.outcome is Outcome.MISCONFIGURED:
        return refusal(503, _MISCONFIGURED, _LATER)
    if scheme == "slack":
        # Slack would show a body to whoever typed a slash command.
        return Response()
    return JSONResponse({"status": fired.outcome, "mission": fired.mission})
