"""One POST to a receiver, at an address that the egress rules chose. No redirect is followed."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from adapters.proxies import proxy_for
from core.base.errors import BadSetting, Refusal
from core.base.urls import is_on_this_machine
from core.contracts.effects import FAILED, SENT, UNKNOWN, Outcome
from core.contracts.tools import ToolFailed

if TYPE_CHECKING:
    import httpx

CONNECT_SECONDS = 10
ANSWER_SECONDS = 30


class HttpWebhooks:
    def __init__(self, addresses: Callable[[str, int], Awaitable[Sequence[str]]]) -> None:
        """`addresses` gives those of a host and port that may be reached, or raises."""
        self._addresses = addresses

    async def check(self, url: str) -> None:
        await self._resolve(url)

    async def _resolve(self, text: str) -> tuple["httpx.URL", Sequence[str]]:
        import httpx

        try:
            url = httpx.URL(text)
            port = url.port or (443 if url.scheme == "https" else 80)
            return url, await self._addresses(url.raw_host.decode(), port)
        except (httpx.InvalidURL, ValueError) as error:
            raise Refusal("The URL is not valid.") from error
        except ToolFailed as error:
            raise Refusal(str(error)) from error

    async def send(self, url: str, body: bytes, headers: Mapping[str, str]) -> Outcome:
        # In a proxy's tunnel, httpx would check the certificate against the address.
        import aiohttp
        import httpx
        from yarl import URL

        try:
            target, addresses = await self._resolve(url)
            proxy = proxy_for(url)
        except (Refusal, BadSetting) as refusal:
            return Outcome(FAILED, str(refusal))
        fixed = {"Host": target.netloc.decode(), "User-Agent": "Countersign"}
        timeout = aiohttp.ClientTimeout(total=ANSWER_SECONDS, connect=CONNECT_SECONDS)
        # Loading the certificates takes too long for the event loop.
        tls, reason = await asyncio.to_thread(httpx.create_ssl_context), ""
        async with aiohttp.ClientSession(timeout=timeout) as http:
            for address in addresses:
                # A proxy gets the address too: given the name, it could look up another.
                checked = str(target.copy_with(host=address))
                try:
                    async with http.post(
                        URL(checked, encoded=True),
                        data=body,
                        headers={**headers, **fixed},
                        allow_redirects=False,
                        proxy=None if is_on_this_machine(checked) else proxy,
                        ssl=tls,
                        server_hostname=target.raw_host.decode(),
                    ) as response:
                        return _outcome(response.status)
                except (aiohttp.ClientHttpProxyError, aiohttp.ClientProxyConnectionError):
                    # The error may quote the proxy's password.
                    reason = (
                        f"the proxy does not connect to {address}. "
                        f"Check {target.scheme.upper()}_PROXY, or add {target.host} to NO_PROXY"
                    )
                except aiohttp.ConnectionTimeoutError:
                    reason = "it took too long"
                except aiohttp.ClientConnectorError as error:
                    reason = str(error.os_error).rstrip(".")
                except TimeoutError:
                    return Outcome(UNKNOWN, f"No answer came in {ANSWER_SECONDS} seconds.")
                except aiohttp.ClientError:
                    return Outcome(UNKNOWN, "The connection broke before an answer came.")
        return Outcome(FAILED, f"No connection could be made: {reason}.")


def _outcome(status: int) -> Outcome:
    redirect = ", and a redirect is not followed" * (300 <= status < 400)
    detail = f"The receiver answered {status}{redirect}."
    # A server that fails, or a proxy in front of it, may have done the work first. Some receivers
    # do the work and then redirect to its result.
    if status >= 500 or status in (302, 303):
        return Outcome(UNKNOWN, detail)
    return Outcome(FAILED if status >= 300 else SENT, detail)
