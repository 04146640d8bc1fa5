"""One GET through the guard, with limits on size, time and redirects."""

import asyncio
import ssl
import zlib
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field
from functools import cache

import httpx

from core.contracts.tools import ToolFailed
from crews.tools.web.guard import Guard, Unreachable, endpoint, web_url

MAX_BYTES = 20 << 20
MAX_REDIRECTS = 10
MAX_SECONDS = 30
CONNECT_SECONDS = 10

_HEADERS = {
    "User-Agent": "Mozilla/5.0 (compatible; Countersign)",
    "Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
    "Accept-Encoding": "gzip",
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


async def fetch(
    guard: Guard,
    url: httpx.URL,
    *,
    private_headers: Mapping[str, str] | None = None,
    with_body: bool = True,
    seconds: float = MAX_SECONDS,
) -> Fetched:
    """`private_headers` go with the first request only, never to where it redirects."""
    first, headers = url, private_headers or {}
    try:
        async with asyncio.timeout(seconds):
            for _ in range(MAX_REDIRECTS + 1):
                async with _get(guard, url, headers) as response:
                    if response.has_redirect_location:
                        url, headers = web_url(response.headers["location"], url), {}
                        continue
                    media_type = response.headers.get("content-type", "").partition(";")[0]
                    return Fetched(
                        url=url,
                        status=response.status_code,
                        media_type=media_type.strip().lower(),
                        charset=response.charset_encoding,
                        body=await read_body(response) if with_body else b"",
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
async def _get(
    guard: Guard, url: httpx.URL, headers: Mapping[str, str]
) -> AsyncIterator[httpx.Response]:
    host, port = endpoint(url)
    addresses = await guard.addresses(host, port)
    # A pooled connection would skip the certificate check for a second name on one address.
    async with httpx.AsyncHTTPTransport(verify=await tls_context()) as transport:
        for address in addresses:
            request = httpx.Request(
                "GET",
                url.copy_with(host=address),
                headers={**_HEADERS, **headers, "Host": url.netloc.decode()},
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


async def read_body(response: httpx.Response) -> bytes:
    """httpx unpacks without a limit, so a small answer could fill the memory."""
    too_large = ToolFailed(
        f"The answer is larger than {MAX_BYTES >> 20} MB, the most that is read from the web. "
        "Ask for a smaller part of it."
    )
    received = bytearray()
    async for chunk in response.aiter_raw():
        received += chunk
        if len(received) > MAX_BYTES:
            raise too_large
    encoding = response.headers.get("content-encoding", "").strip().lower()
    if encoding in ("", "identity", "none") or not received:
        return bytes(received)
    unpacker = zlib.decompressobj(wbits=zlib.MAX_WBITS | 32)
    try:
        body = await asyncio.to_thread(unpacker.decompress, received, MAX_BYTES + 1)
    except zlib.error as error:
        raise Unreachable(f"The answer's {encoding} compression could not be read.") from error
    if len(body) > MAX_BYTES:
        raise too_large
    if not unpacker.eof:
        raise Unreachable("The answer broke off before its end. Try again later.")
    return body


_shared_tls_context = cache(httpx.create_ssl_context)


async def tls_context() -> ssl.SSLContext:
    """Loading the certificates takes too long for the event loop."""
    return await asyncio.to_thread(_shared_tls_context)
