"""The forward proxy that is the browser's only way out."""

import asyncio
from contextlib import closing, suppress
from typing import Self

import httpx

from core.contracts.tools import ToolFailed
from crews.tools.web.fetch import CONNECT_SECONDS
from crews.tools.web.guard import Guard, Refused, Unreachable, endpoint, origin, web_url

MAX_BYTES = 500 << 20

_HOP_HEADERS = (b"connection:", b"proxy-connection:", b"proxy-authorization:", b"keep-alive:")

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Proxy:
    """Connects only to origins named with `expect`, and only at addresses that the guard gives.

    Chromium contacts Google on its own. No page asked for those hosts, so they are not resolved.
    """

    url: str

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._expected: set[tuple[str, str, int]] = set()
        self._failures: dict[tuple[str, str, int], ToolFailed] = {}
        self._connections: set[asyncio.Task[None]] = set()
        self._bytes_left = MAX_BYTES

    def expect(self, url: httpx.URL) -> None:
        self._expected.add(origin(url))

    def failure(self, url: str) -> ToolFailed | None:
        """Why a request got no answer. The browser sees only a closed connection."""
        try:
            return self._failures.get(origin(web_url(url)))
        except Refused:
            return None

    async def __aenter__(self) -> Self:
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0, limit=1 << 20)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *error: object) -> None:
        self._expected.clear()
        self._server.close()
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = asyncio.create_task(self._serve(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)
        connection.add_done_callback(lambda _: writer.close())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, ValueError, asyncio.LimitOverrunError, Refused):
            first, *headers = (await reader.readuntil(b"\r\n\r\n")).rstrip().split(b"\r\n")
            method, target, _ = first.decode().split(" ")
            tunnel = method == "CONNECT"
            url = web_url(f"https://{target}" if tunnel else target)
            if origin(url) not in self._expected:
                return
            try:
                site_reader, site_writer = await self._connect(url)
                with closing(site_writer):
                    if tunnel:
                        writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
                    else:
                        request_line = b"%b %b HTTP/1.1" % (method.encode(), url.raw_path)
                        site_writer.write(_closing_head(request_line, headers))
                    await self._relay((reader, writer), (site_reader, site_writer), tunnel)
            except ToolFailed as failure:
                self._failures[origin(url)] = failure

    async def _connect(self, url: httpx.URL) -> Streams:
        host, port = endpoint(url)
        for address in await self._guard.addresses(host, port):
            with suppress(OSError):
                async with asyncio.timeout(CONNECT_SECONDS):
                    return await asyncio.open_connection(address, port, limit=1 << 20)
        raise Unreachable(f"{host}:{port} does not accept connections.")

    async def _relay(self, browser: Streams, site: Streams, tunnel: bool) -> None:
        async def upload() -> None:
            with closing(site[1]), suppress(OSError, Refused):
                await self._copy(browser[0], site[1])

        uploading = asyncio.create_task(upload())
        try:
            if not tunnel:
                browser[1].write(await _response_head(site[0]))
            await self._copy(site[0], browser[1])
        finally:
            uploading.cancel()

    async def _copy(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while chunk := await reader.read(1 << 16):
            self._bytes_left -= len(chunk)
            if self._bytes_left < 0:
                raise Refused(f"The browser has loaded {MAX_BYTES >> 20} MB, its limit for a call.")
            writer.write(chunk)
            await writer.drain()


async def _response_head(site: asyncio.StreamReader) -> bytes:
    while True:
        status, headers = (await site.readuntil(b"\n")).rstrip(), []
        while line := (await site.readuntil(b"\n")).rstrip():
            headers.append(line)
        is_interim = status.partition(b" ")[2].startswith(b"1")
        if not is_interim:
            return _closing_head(status, headers)


def _closing_head(first: bytes, headers: list[bytes]) -> bytes:
    """On a connection kept open, the browser would send another site's request to this one."""
    kept = [line for line in headers if not line.lower().startswith(_HOP_HEADERS)]
    return b"\r\n".join([first, *kept, b"Connection: close", b"", b""])
