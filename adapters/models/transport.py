"""One POST to a model server, bounded in time and size."""

import asyncio
import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from adapters.client_pool import ClientPool
from adapters.models.settings import Endpoint
from core.base.http_body import ACCEPT_GZIP, read_body
from core.contracts.models import BadAnswer, ModelBusy, ModelRefused

if TYPE_CHECKING:
    import httpx

MAX_RESPONSE_BYTES = 8 << 20
_CONNECT_SECONDS = 10


@dataclass(frozen=True, kw_only=True)
class Response:
    status: int
    body: bytes
    wait: float | None


class Transport:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._clients: ClientPool[httpx.AsyncClient] | None = None
        self._opening = asyncio.Lock()

    async def post(self, path: str, headers: Mapping[str, str], body: bytes) -> Response:
        clients = await self._opened()
        import httpx

        endpoint = self._endpoint
        if endpoint.key:
            headers = {**headers, "authorization": f"Bearer {endpoint.key}"}
        seconds = endpoint.options.timeout.total_seconds()
        too_large = BadAnswer(f"the model's answer was larger than {MAX_RESPONSE_BYTES >> 20} MiB")
        try:
            async with (
                asyncio.timeout(seconds),
                clients.borrowed() as client,
                client.stream("POST", endpoint.url + path, headers=headers, content=body) as reply,
            ):
                return Response(
                    status=reply.status_code,
                    body=await read_body(reply, MAX_RESPONSE_BYTES, too_large),
                    wait=retry_after(reply.headers, datetime.now(UTC)),
                )
        except TimeoutError as error:
            raise ModelBusy(
                f"the model server did not answer within {seconds:g} seconds",
                remedy=f"If the model is just slow, an admin can raise {endpoint.section}.timeout.",
            ) from error
        except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
            unreached = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            what = "could not be reached" if unreached else "broke off the connection"
            raise ModelBusy(
                f"the model server {what} ({str(error) or type(error).__name__})",
                remedy=f"An admin can check that it is running, and {endpoint.url_setting}.",
            ) from error

    async def close(self) -> None:
        clients, self._clients = self._clients, None
        if clients is not None:
            await clients.close()

    async def _opened(self) -> "ClientPool[httpx.AsyncClient]":
        async with self._opening:
            if self._clients is None:
                try:
                    # Importing httpx and loading the certificates would stall the event loop.
                    self._clients = await asyncio.to_thread(_new_clients, self._endpoint.url)
                except (ImportError, OSError, ValueError) as error:
                    raise ModelRefused(
                        f"the connection to the model could not be set up ({type(error).__name__})",
                        remedy="An admin can check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE.",
                    ) from error
            return self._clients


def _new_clients(url: str) -> "ClientPool[httpx.AsyncClient]":
    import ssl

    import httpx

    parts = urlsplit(url)
    local = parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1")
    make = partial(
        httpx.AsyncClient,
        headers={"content-type": "application/json", "user-agent": "countersign", **ACCEPT_GZIP},
        timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
        # A server on this machine needs neither a proxy nor the certificate store in memory.
        trust_env=not local,
        verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if local else httpx.create_ssl_context(),
    )
    return ClientPool(make, httpx.AsyncClient.aclose)


def retry_after(headers: Mapping[str, str], now: datetime) -> float | None:
    """The seconds that the server asks us to wait, however it spells them."""
    from email.utils import parsedate_to_datetime

    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        try:
            seconds = float(headers.get(name, "")) / per_second
        except ValueError:
            continue
        if math.isfinite(seconds):
            return max(0.0, seconds)
    try:
        moment = parsedate_to_datetime(headers.get("retry-after", ""))
    except (ValueError, OverflowError):
        return None
    return max(0.0, (moment.replace(tzinfo=moment.tzinfo or UTC) - now).total_seconds())
