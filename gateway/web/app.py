"""The web application, and the middleware that every request passes."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from starlette import routing
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from core.outbox.health import health_problems
from gateway.environment import WebAddress
from gateway.web.dispatch import LONGEST_FORM, error_page, respond, serve
from gateway.web.handlers import PageRequest
from gateway.web.routes import ROUTES
from gateway.wiring import Gateway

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


class _LazyApi:
    """Routes to the API, which is loaded on first use because it takes a tenth of our memory."""

    def __init__(self, app: ASGIApp, build: Callable[[], ASGIApp]) -> None:
        self._pages = app
        self._build = build
        self._api: ASGIApp | None = None
        self._loading = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not scope.get("path", "").startswith(("/api/", "/v1/")):
            await self._pages(scope, receive, send)
            return
        async with self._loading:
            self._api = self._api or await asyncio.to_thread(self._build)
        await self._api(scope, receive, send)


def build_app(gateway: Gateway, stopping: asyncio.Event | None = None) -> Starlette:
    """Pages that update by themselves close their connections once `stopping` is set."""
    app = Starlette()
    app.state.stopping = stopping or asyncio.Event()
    limits, started = gateway.ctx.settings.limits, gateway.ctx.db.clock()

    def api() -> ASGIApp:
        from gateway.web.api import build_api

        return build_api(gateway, app.state.stopping)

    async def healthz(request: Request) -> JSONResponse:
        return JSONResponse({"status": "ok"})

    async def readyz(request: Request) -> JSONResponse:
        problems = health_problems(gateway.ctx)
        body = {"status": "unavailable" if problems else "ready", "problems": problems}
        return JSONResponse(body, 503 if problems else 200)

    async def metrics(request: Request) -> Response:
        from gateway.metrics import serve_metrics

        return await serve_metrics(gateway, started, request)

    async def demo_target(request: Request) -> Response:
        if not gateway.ctx.live.demo_url:
            raise HTTPException(404)
        return RedirectResponse(gateway.ctx.live.demo_url, 302)

    async def http_error(request: Request, error: HTTPException) -> Response:
        title, message = _HTTP_ERRORS.get(error.status_code, ("That did not work", error.detail))
        page = error_page(error.status_code, title, message)
        return await respond(PageRequest(gateway=gateway, http=request), page)

    app.add_middleware(_LazyApi, build=api)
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
                partial(serve, gateway, route),
                methods=[route.method],
                name=route.handler,
                max_body_size=LONGEST_FORM + files,
            )
        )
    app.mount("/static", _Assets(directory=STATIC))
    return app
