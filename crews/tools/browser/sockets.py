"""A page's WebSockets. What comes in is reading, and each message that goes out is held."""

import asyncio
from contextlib import suppress
from functools import partial

import aiohttp
from playwright.async_api import Error, Page, WebSocketRoute

from core.contracts.tools import ToolFailed
from crews.tools.browser.network import LARGEST_BODY, Network
from crews.tools.browser.requests import SOCKET_MESSAGE, Request, site_of
from crews.tools.web.fetch import CONNECT_SECONDS, tls_context
from crews.tools.web.guard import Refused, Unreachable, endpoint, web_url


class Socket:
    def __init__(self, network: Network, route: WebSocketRoute, page: Page) -> None:
        self._network, self._route, self._page = network, route, page
        self._server: aiohttp.ClientWebSocketResponse[bool] | None = None
        route.on_message(lambda message: network.spawn(self._hold(message)))
        route.on_close(lambda *_: network.spawn(self._hang_up()))

    async def relay(self) -> None:
        try:
            async with aiohttp.ClientSession(middlewares=[_no_redirect]) as client:
                with self._network.working():
                    self._server = await self._connect(client)
                async for message in self._server:
                    if message.type == aiohttp.WSMsgType.TEXT:
                        data = self._network.without_passwords(message.data.encode())
                        self._route.send(data.decode(errors="replace"))
                    elif message.type == aiohttp.WSMsgType.BINARY:
                        self._route.send(self._network.without_passwords(message.data))
        except (ToolFailed, aiohttp.ClientError, OSError, Error) as error:
            why = error if isinstance(error, ToolFailed) else "It did not connect."
            self._network.note(f"The WebSocket {self._route.url[:200]} is closed. {why}")
        with suppress(Error):
            await self._route.close()

    async def _connect(
        self, client: aiohttp.ClientSession
    ) -> "aiohttp.ClientWebSocketResponse[bool]":
        url, page = web_url("http" + self._route.url[2:]), web_url(self._page.url)
        host, port = endpoint(url)
        address = (await self._network.guard.addresses(host, port))[0]
        headers = {"Host": url.netloc.decode(), "Origin": site_of(page)}
        # We cannot tell which frame opened it, and a stranger's must not borrow the site's cookies.
        if f".{url.host}".endswith("." + page.host.removeprefix("www.")):
            cookies = await self._page.context.cookies(str(url))
            headers["Cookie"] = "; ".join(f"{one['name']}={one['value']}" for one in cookies)
        async with asyncio.timeout(CONNECT_SECONDS):
            return await client.ws_connect(
                str(url.copy_with(host=address)),
                headers=headers,
                protocols=self._route.protocols,
                ssl=await tls_context(),
                server_hostname=host if url.scheme == "https" else None,
                max_msg_size=LARGEST_BODY,
            )

    async def _hold(self, message: str | bytes) -> None:
        is_text = isinstance(message, str)
        body = message.encode(errors="replace") if isinstance(message, str) else message
        with self._network.working():
            try:
                url = web_url("http" + self._route.url[2:])
                request = Request(method=SOCKET_MESSAGE, url=url, body=body)
                await self._network.hold(request, partial(self._send, is_text))
            except ToolFailed as failure:
                self._network.note(f"A WebSocket message did not go through. {failure}")

    async def _send(self, is_text: bool, request: Request) -> str:
        if self._server is None or self._server.closed:
            raise Refused("Its connection is closed. Open the page again.")
        kind = aiohttp.WSMsgType.TEXT if is_text else aiohttp.WSMsgType.BINARY
        try:
            await self._server.send_frame(request.body, kind)
        except OSError as error:
            raise Unreachable("Its connection broke.") from error
        return ""

    async def _hang_up(self) -> None:
        if self._server is not None:
            await self._server.close()


async def _no_redirect(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp would follow one to an address that the guard has not seen."""
    response = await send(request)
    if response.status != 101:
        response.close()
        raise Unreachable(f"The site answered {response.status}.")
    return response
