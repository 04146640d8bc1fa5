"""The tools' HTTP requests, with limits on size, time and redirects."""

import asyncio
import ssl
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx

from core.base.http_body import ACCEPT_GZIP, read_body
from core.contracts.tools import ProviderReply, ToolFailed
from crews.tools.web.guard import Guard, Unreachable, endpoint, web_url

MAX_BYTES = 20 << 20
MAX_REDIRECTS = 10
MAX_COOKIES = 50
MAX_SECONDS = 30
CONNECT_SECONDS = 10
TOO_LARGE = (
    f"The answer is larger than {MAX_BYTES >> 20} MB, the most that is read from the web. "
    "Ask for a smaller part of it."
)
REQUEST_ERRORS = (httpx.HTTPError, httpx.InvalidURL, TimeoutError)

_HEADERS = {
    "User-Agent": "Mozilla/5.0 (compatible; Countersign)",
    "Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
    **ACCEPT_GZIP,
}


class EndlessRedirects(Unreachable):
    """A fault of the site, wherever it is asked from."""


@dataclass(frozen=True, kw_only=True)
class Fetched:
    url: httpx.URL
    """Where the redirects ended."""
    status: int
    media_type: str
    charset: str | None
    body: bytes = field(repr=False)


class Cookies:
    """What sites set on the way to one page. Unlike in a browser, another port is another site."""

    def __init__(self) -> None:
        policy = DefaultCookiePolicy(
            strict_domain=True, strict_ns_domain=DefaultCookiePolicy.DomainStrictNonDomain
        )
        self._jars: dict[int | None, httpx.Cookies] = defaultdict(
            lambda: httpx.Cookies(CookieJar(policy))
        )

    def header_for(self, url: httpx.URL) -> dict[str, str]:
        request = httpx.Request("GET", url)
        self._jars[url.port].set_cookie_header(request)
        return {"Cookie": request.headers["Cookie"]} if "Cookie" in request.headers else {}

    def keep(self, url: httpx.URL, response: httpx.Response) -> None:
        # httpx cannot send back what is not ASCII.
        lines = [one for one in response.headers.get_list("set-cookie") if one.isascii()]
        # The request itself went to an IP address, and cookies belong to the name.
        named = httpx.Response(
            response.status_code,
            headers=[("Set-Cookie", line) for line in lines[:MAX_COOKIES]],
            request=httpx.Request("GET", url),
        )
        self._jars[url.port].extract_cookies(named)


async def fetch(
    guard: Guard,
    url: httpx.URL,
    *,
    private_headers: Mapping[str, str] | None = None,
    cookies: Cookies | None = None,
    with_body: bool = True,
    seconds: float = MAX_SECONDS,
) -> Fetched:
    """A GET through the guard. `private_headers` go with the first request, not with a redirect."""
    first, headers, cookies = url, private_headers or {}, cookies or Cookies()
    try:
        async with asyncio.timeout(seconds):
            for _ in range(MAX_REDIRECTS + 1):
                sent = {**_HEADERS, **cookies.header_for(url), **headers}
                async with exchange(guard, "GET", url, sent) as response:
                    # A session that a private header opened would carry its rights further.
                    if not headers:
                        cookies.keep(url, response)
                    if response.has_redirect_location:
                        url, headers = web_url(response.headers["location"], url), {}
                        continue
                    media_type = response.headers.get("content-type", "").partition(";")[0]
                    too_large = ToolFailed(TOO_LARGE)
                    body = await read_body(response, MAX_BYTES, too_large) if with_body else b""
                    return Fetched(
                        url=url,
                        status=response.status_code,
                        media_type=media_type.strip().lower(),
                        charset=response.charset_encoding,
                        body=body,
                    )
    except TimeoutError as error:
        raise Unreachable(
            f"{url} did not finish answering within {seconds:g} seconds. Try again later."
        ) from error
    except httpx.HTTPError as error:
        reason = str(error).rstrip(".") or "the connection broke"
        raise Unreachable(
            f"{url} could not be fetched: {reason}. Check the address, or try again later."
        ) from error
    raise EndlessRedirects(f"{first} redirects more than {MAX_REDIRECTS} times, likely in a loop.")


@asynccontextmanager
async def exchange(
    guard: Guard, method: str, url: httpx.URL, headers: Mapping[str, str], body: bytes = b""
) -> AsyncIterator[httpx.Response]:
    """One request on a connection of its own. It is never repeated, and follows no redirect."""
    host, port = endpoint(url)
    addresses = await guard.addresses(host, port)
    # A pooled connection would skip the certificate check for a second name on one address.
    async with httpx.AsyncHTTPTransport(verify=await tls_context()) as transport:
        for address in addresses:
            request = httpx.Request(
                method,
                url.copy_with(host=address),
                headers=httpx.Headers({"Host": url.netloc.decode(), **headers}, "utf-8"),
                content=body,
                extensions={"sni_hostname": host, "timeout": {"connect": CONNECT_SECONDS}},
            )
            try:
                response = await transport.handle_async_request(request)
                break
            except (httpx.ConnectError, httpx.ConnectTimeout):
                if address == addresses[-1]:
                    raise
        async with aclosing(response):
            yield response


async def request_provider(
    method: str,
    url: str,
    headers: Mapping[str, str],
    *,
    limit: int = MAX_BYTES,
    too_large: str = TOO_LARGE,
    seconds: float = MAX_SECONDS,
    **content: Any,
) -> ProviderReply:
    """The operator chose the address, so the guard does not apply. Raises `REQUEST_ERRORS`."""
    try:
        client = await asyncio.to_thread(
            httpx.AsyncClient,
            verify=await tls_context(),
            # A proxy would look for a server on this machine on its own.
            trust_env=httpx.URL(url).host not in ("localhost", "127.0.0.1", "::1"),
            timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
        )
    except (ImportError, ValueError) as error:
        raise ToolFailed(
            "The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY cannot be used. "
            "Give its address as http://host:port."
        ) from error
    async with (
        client,
        asyncio.timeout(seconds),
        client.stream(method, url, headers={**ACCEPT_GZIP, **headers}, **content) as response,
    ):
        return ProviderReply(
            status=response.status_code,
            body=await read_body(response, limit, ToolFailed(too_large)),
            media_type=response.headers.get("content-type", "").partition(";")[0],
        )


_shared_tls_context = cache(httpx.create_ssl_context)


async def tls_context() -> ssl.SSLContext:
    """Loading the certificates takes too long for the event loop."""
    return await asyncio.to_thread(_shared_tls_context)
