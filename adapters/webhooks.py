"""One POST to a receiver, at an address that the egress rules chose. No redirect is followed."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing
from typing import TYPE_CHECKING

from core.base.errors import Refusal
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
        import httpx

        try:
            target, addresses = await self._resolve(url)
        except Refusal as refusal:
            return Outcome(FAILED, str(refusal))
        fixed = {"Host": target.netloc.decode(), "User-Agent": "Countersign"}
        options = {
            "sni_hostname": target.raw_host.decode(),
            "timeout": {"connect": CONNECT_SECONDS},
        }
        reason = ""
        # Loading the certificates takes too long for the event loop.
        async with await asyncio.to_thread(httpx.AsyncHTTPTransport) as http:
            for address in addresses:
                request = httpx.Request(
                    "POST",
                    target.copy_with(host=address),
                    headers={**headers, **fixed},
                    content=body,
                    extensions=options,
                )
                try:
                    async with asyncio.timeout(ANSWER_SECONDS):
                        response = await http.handle_async_request(request)
                except (httpx.ConnectError, httpx.ConnectTimeout) as error:
                    reason = str(error).rstrip(".") or "it took too long"
                except TimeoutError:
                    return Outcome(UNKNOWN, f"No answer came in {ANSWER_SECONDS} seconds.")
                except httpx.HTTPError:
                    return Outcome(UNKNOWN, "The connection broke before an answer came.")
                else:
                    async with aclosing(response):
                        return _outcome(response.status_code)
        return Outcome(FAILED, f"No connection could be made: {reason}.")


def _outcome(status: int) -> Outcome:
    redirect = ", and a redirect is not followed" * (300 <= status < 400)
    detail = f"The receiver answered {status}{redirect}."
    # A server that fails, or a proxy in front of it, may have done the work first. Some receivers
    # do the work and then redirect to its result.
    if status >= 500 or status in (302, 303):
        return Outcome(UNKNOWN, detail)
    return Outcome(FAILED if status >= 300 else SENT, detail)
