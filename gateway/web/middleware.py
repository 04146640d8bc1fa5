"""For every request: the host check, security headers, HEAD as GET, and a proxy's path prefix."""

from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gateway.environment import WebAddress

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
