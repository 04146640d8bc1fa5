"""/mcp: the MCP proxy over streamable HTTP, for the holder of a token that may ask.

It keeps no session, so a client notices nothing of a restart but a request that fails.
"""

import asyncio
from dataclasses import replace

from mcp import types
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request as HttpRequest
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from core.base.errors import BadRequest, Forbidden, Refusal
from core.contracts.context import AppContext
from core.people.tokens import token_holder
from core.services.proxy_calls import Caller, chat_for
from gateway.mcp_proxy import Request, Visit, build_proxy, client_name, seconds_to_hold
from gateway.wiring import Gateway
from storage.transaction import Transaction

_VISIT = "countersign.visit"
_NO_TOKEN = (
    "This needs a token that is in use, sent as `Authorization: Bearer TOKEN`. "
    "`countersign tokens create NAME --scope ask` makes one."
)


def build_mcp(gateway: Gateway, stopping: asyncio.Event) -> ASGIApp:
    ctx = gateway.ctx
    # Before 2026-07-28, a client cancels by a second request and may leave the first one open.
    waiting: dict[asyncio.Event, tuple[str, object]] = {}

    def admitted(request: Request) -> Visit:
        assert request.request is not None
        visit: Visit = request.request.scope[_VISIT]
        return visit

    async def visit_of(request: Request) -> Visit:
        visit = admitted(request)
        waiting[visit.given_up] = (visit.caller.id, request.request_id)
        return replace(visit, caller=replace(visit.caller, client=client_name(request)))

    async def cancel(request: Request, params: types.CancelledNotificationParams) -> None:
        for given_up, whose in waiting.items():
            if whose == (admitted(request).caller.id, params.request_id):
                given_up.set()

    server = build_proxy(ctx, visit_of)
    server.add_notification_handler(
        "notifications/cancelled", types.CancelledNotificationParams, cancel
    )

    async def give_up_on_stop(visit: Visit) -> None:
        await stopping.wait()
        visit.given_up.set()

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        visit = await _admit(ctx, HttpRequest(scope))
        if not isinstance(visit, Visit):
            await visit(scope, receive, send)
            return
        manager = StreamableHTTPSessionManager(server, stateless=True)
        watching = asyncio.create_task(give_up_on_stop(visit))
        try:
            async with manager.run():
                await manager.handle_request({**scope, _VISIT: visit}, receive, send)
        finally:
            watching.cancel()
            waiting.pop(visit.given_up, None)

    return app


async def _admit(ctx: AppContext, request: HttpRequest) -> Visit | JSONResponse:
    if request.scope["path"].rstrip("/") != "/mcp":
        return _problem(404, "There is nothing at this address. The MCP proxy is at /mcp.")
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    secret = secret.strip() if scheme.lower() == "bearer" else ""
    try:
        visit = await ctx.read(_visit, secret, request)
    except Refusal as refusal:
        return _problem(403 if isinstance(refusal, Forbidden) else 400, str(refusal))
    return visit or _problem(401, _NO_TOKEN, {"WWW-Authenticate": "Bearer"})


def _visit(ctx: AppContext, tx: Transaction, secret: str, request: HttpRequest) -> Visit | None:
    if (actor := token_holder(ctx, tx, secret)) is None:
        return None
    query = request.query_params
    if query.keys() - {"to", "hold"}:
        raise BadRequest("The address takes only `to` and `hold`, as in /mcp?to=slack:C0DEV.")
    try:
        hold = seconds_to_hold(query.get("hold"))
    except ValueError as error:
        raise BadRequest(f"hold: {error}.") from error
    caller = Caller(actor=replace(actor, door="mcp"), to=query.get("to"))
    chat_for(ctx, tx, caller)
    return Visit(caller=caller, hold=hold, given_up=asyncio.Event())


def _problem(status: int, message: str, headers: dict[str, str] | None = None) -> JSONResponse:
    error = {"code": types.INVALID_REQUEST, "message": message}
    return JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, status, headers)
