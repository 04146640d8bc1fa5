"""The web application: its middleware, and the session, role and CSRF checks around each page."""

import asyncio
import hmac
import inspect
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from importlib import import_module
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from starlette import routing
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import (
    HTMLResponse,
    JSONResponse,
    PlainTextResponse,
    RedirectResponse,
    Response,
)
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from core.base.errors import Refusal
from core.base.wording import listing
from core.outbox.health import health_problems
from core.people.sign_in import SESSION_LIFE, session_holder
from gateway.environment import WebAddress
from gateway.web.forms import LONGEST_FORM, read_form
from gateway.web.handlers import Answer, Page, PageError, PageRequest, Redirect
from gateway.web.routes import PUBLIC, ROUTES, Route, may_open
from gateway.wiring import Gateway
from storage.transaction import Erased

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    # The address of a receipt or a sign-in page is itself a secret.
    "Referrer-Policy": "no-referrer",
    "X-Robots-Tag": "noindex, nofollow",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_UNKNOWN_HOST = (
    "This gateway does not answer under that host name. "
    "Set COUNTERSIGN_PUBLIC_URL to the address that people use.\n"
)
STATIC = Path(__file__).with_name("static")
_HTTP_ERRORS = {
    404: ("Not found", "There is no page at this address. Check the link for a missing part."),
    405: ("Not a page", "This address only takes a form. Go back to the page that has it."),
    413: ("Too large", "That is more than one request may hold. Send fewer or smaller files."),
}
log = logging.getLogger(__name__)

_LONGEST_NOTICE = 400
_METRICS_TOKEN = "COUNTERSIGN_METRICS_TOKEN"
_modules: dict[str, Any] = {}


def is_our_host(web: WebAddress, header: str) -> bool:
    """Against DNS rebinding: anyone can point a name at this machine, so names must be known."""
    try:
        host = (urlsplit(f"//{header}").hostname or "").rstrip(".")
    except ValueError:
        return False
    with suppress(ValueError):
        return ip_address(host) is not None
    return host in ("localhost", web.host.lower(), urlsplit(web.base_url).hostname)


class SecurityMiddleware:
    """Checks the host, adds security headers, serves HEAD as GET, and strips a proxy's prefix."""

    def __init__(self, app: ASGIApp, web: WebAddress) -> None:
        self._app = app
        self._web = web

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        app = self._app
        if not is_our_host(self._web, Headers(scope=scope).get("host", "")):
            app = PlainTextResponse(_UNKNOWN_HOST, 400)
        # The server keeps its own scope, so it still knows to leave the body out.
        inner = dict(scope, head=scope["method"] == "HEAD")
        if inner["head"]:
            inner["method"] = "GET"
        prefix = self._web.path_prefix
        if prefix and f"{scope['path']}/".startswith(f"{prefix}/"):
            inner["path"] = scope["path"].removeprefix(prefix) or "/"
        await app(inner, receive, send_guarded)


class _Assets(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "no-cache"
        return response


class _LazyApp:
    """Routes to a part that is loaded on first use. The API alone takes a tenth of our memory."""

    def __init__(
        self, app: ASGIApp, prefixes: tuple[str, ...], build: Callable[[], ASGIApp]
    ) -> None:
        self._rest = app
        self._prefixes = prefixes
        self._build = build
        self._part: ASGIApp | None = None
        self._loading = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not f"{scope.get('path', '')}/".startswith(self._prefixes):
            await self._rest(scope, receive, send)
            return
        async with self._loading:
            self._part = self._part or await asyncio.to_thread(self._build)
        await self._part(scope, receive, send)


def build_app(
    gateway: Gateway, stopping: asyncio.Event | None = None, started: datetime | None = None
) -> Starlette:
    """Pages that update by themselves close their connections once `stopping` is set.

    The metrics count from `started`, or else from now.
    """
    app = Starlette()
    app.state.stopping = stopping or asyncio.Event()
    limits, started = gateway.ctx.settings.limits, started or gateway.ctx.db.clock()

    def api() -> ASGIApp:
        from gateway.web.api import build_api

        return build_api(gateway, app.state.stopping)

    def mcp() -> ASGIApp:
        from gateway.web.mcp import build_mcp

        return build_mcp(gateway, app.state.stopping)

    def triggers() -> ASGIApp:
        from gateway.web.triggers import build_triggers

        return build_triggers(gateway)

    def platforms() -> ASGIApp:
        from gateway.web.platform_webhooks import PlatformWebhooks

        return PlatformWebhooks(gateway.ctx)

    async def healthz(request: Request) -> JSONResponse:
        return JSONResponse({"status": "ok"})

    async def readyz(request: Request) -> JSONResponse:
        problems = health_problems(gateway.ctx, with_reasons=_is_monitor(gateway, request))
        body = {"status": "unavailable" if problems else "ready", "problems": problems}
        return JSONResponse(body, 503 if problems else 200)

    async def metrics(request: Request) -> Response:
        if not _is_monitor(gateway, request):
            advice = f"Set {_METRICS_TOKEN} on the gateway, and send it as a bearer token.\n"
            return PlainTextResponse(advice, 401, {"WWW-Authenticate": "Bearer"})
        from gateway.metrics import serve_metrics

        return await serve_metrics(gateway, started, request)

    async def demo_target(request: Request) -> Response:
        if not gateway.ctx.live.demo_url:
            raise HTTPException(404)
        return RedirectResponse(gateway.ctx.live.demo_url, 302)

    async def http_error(request: Request, error: HTTPException) -> Response:
        title, message = _HTTP_ERRORS.get(error.status_code, ("That did not work", error.detail))
        page = _error_page(error.status_code, title, message)
        return await _respond(PageRequest(gateway=gateway, http=request), page)

    app.add_middleware(_LazyApp, prefixes=("/api/", "/v1/"), build=api)
    app.add_middleware(_LazyApp, prefixes=("/mcp/",), build=mcp)
    app.add_middleware(_LazyApp, prefixes=("/hooks/",), build=triggers)
    app.add_middleware(_LazyApp, prefixes=("/platforms/",), build=platforms)
    app.add_middleware(SecurityMiddleware, web=gateway.web)
    app.exception_handlers[HTTPException] = http_error
    app.add_route("/healthz", healthz)
    app.add_route("/readyz", readyz)
    app.add_route("/metrics", metrics)
    app.add_route("/demo-target", demo_target)
    for route in ROUTES:
        files = limits.files * limits.file_megabytes << 20 if route.takes_files else 0
        app.router.routes.append(
            routing.Route(
                route.path,
                partial(_serve, gateway, route),
                methods=[route.method],
                name=route.handler,
                max_body_size=LONGEST_FORM + files,
            )
        )
    app.mount("/static", _Assets(directory=STATIC))
    return app


def _is_monitor(gateway: Gateway, request: Request) -> bool:
    """Not an API token, which needs the database: an outage is when a monitor matters."""
    offered = request.headers.get("authorization", "").partition(" ")[2]
    token = gateway.env.get(_METRICS_TOKEN)
    return token is not None and hmac.compare_digest(offered.encode(), token.encode())


async def _import_lazily(name: str) -> Any:
    """Pages and templates load on first use, because most gateways seldom show any."""
    module, _, member = name.rpartition(".")
    if module not in _modules:
        _modules[module] = await asyncio.to_thread(import_module, f"gateway.web.{module}")
    return getattr(_modules[module], member)


def _cookie_name(gateway: Gateway, name: str) -> str:
    # Cookies ignore ports, so two gateways on one host would sign each other's people out.
    return f"countersign_{name}_{gateway.web.port}"


async def _serve(gateway: Gateway, route: Route, http: Request) -> Response:
    session = http.cookies.get(_cookie_name(gateway, "session"), "")
    person = await gateway.ctx.read(session_holder, session) if session else None
    request = PageRequest(gateway=gateway, http=http, session=session, signed_in=person)
    try:
        _require_role(request, route)
        if route.method == "POST":
            request = await _with_checked_form(request, route)
        return await _respond(request, await _call_handler(request, route))
    except PageError as error:
        return await _respond(request, _error_page(error.status, error.title, str(error)))
    except ClientDisconnect:
        return Response(status_code=400)
    except HTTPException:
        raise
    except Exception:
        log.exception("The page %s could not be served.", route.path)
        message = "Something went wrong on my side. The gateway's log has the cause."
        return await _respond(request, _error_page(500, "That did not work", message))
    finally:
        await http.close()


def _error_page(status: int, title: str, message: str) -> Page:
    template = "signed_out.html" if status == 401 else "error.html"
    return Page(template, {"title": title, "message": message}, status)


def _require_role(request: PageRequest, route: Route) -> None:
    if route.roles is not PUBLIC and not may_open(request.person, route.roles):
        roles = listing(route.roles or (), "or")
        message = f"This needs the {roles} role. Ask an admin for it."
        raise PageError(403, "Not for your role", message)


async def _with_checked_form(request: PageRequest, route: Route) -> PageRequest:
    headers = request.http.headers
    forged = PageError(
        403,
        "That form is out of date",
        "It did not come from a current page of this gateway, so nothing has changed. "
        "Go back, reload the page and try again.",
    )
    origin = headers.get("origin", "null")
    ours = (headers.get("host"), urlsplit(request.ctx.settings.base_url).netloc)
    if headers.get("sec-fetch-site", "none") not in ("same-origin", "none") or (
        origin != "null" and origin.partition("://")[2] not in ours
    ):
        raise forged
    if route.roles is PUBLIC:
        return request
    request = replace(request, form=await read_form(request.http))
    if not hmac.compare_digest(request.posted("csrf").encode(), request.csrf.encode()):
        raise forged
    return request


async def _call_handler(request: PageRequest, route: Route) -> Answer:
    try:
        handler = await _import_lazily(f"pages.{route.handler}")
        in_transaction = request.ctx.write if route.method == "POST" else request.ctx.read
        is_async = inspect.iscoroutinefunction(handler)
        answer: Answer = await (handler(request) if is_async else in_transaction(handler, request))
        return answer
    except Erased as error:
        raise PageError(410, "Erased", "This content was erased. Only its hash remains.") from error
    except Refusal as refusal:
        if not route.form_page:
            raise PageError(409, "That is not possible", str(refusal)) from refusal
        page = await _call_handler(request, Route("GET", route.path, route.roles, route.form_page))
        if isinstance(page, Page):
            return replace(page, status=422, values={**page.values, "error": str(refusal)})
        return page


async def _respond(request: PageRequest, answer: Answer) -> Response:
    gateway, http = request.gateway, request.http
    if isinstance(answer, Response):
        return answer
    if isinstance(answer, Redirect):
        redirect = RedirectResponse(gateway.web.path_prefix + answer.path, 303)
        if answer.notice:
            _set_cookie(request, redirect, "notice", quote(answer.notice[:_LONGEST_NOTICE]), 60)
        if answer.session is not None:
            life = int(SESSION_LIFE.total_seconds()) if answer.session else 0
            _set_cookie(request, redirect, "session", answer.session, life)
        return redirect
    # A page that refreshes itself must not use up a notice that is meant for the next one.
    refresh = "x-refresh" in http.headers or http.scope["head"]
    notice = "" if refresh else unquote(http.cookies.get(_cookie_name(gateway, "notice"), ""))
    render = await _import_lazily("rendering.render")
    response = HTMLResponse(await asyncio.to_thread(render, request, answer, notice), answer.status)
    if notice:
        _set_cookie(request, response, "notice", "", 0)
    return response


def _set_cookie(request: PageRequest, response: Response, name: str, value: str, life: int) -> None:
    secure = request.ctx.settings.base_url.startswith("https:")
    key = _cookie_name(request.gateway, name)
    response.set_cookie(key, value, life, secure=secure, httponly=True, samesite="lax")
