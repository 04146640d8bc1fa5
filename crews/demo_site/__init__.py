"""A small bicycle shop with planted bugs for Bug Hunter to find, on a loopback port of its own."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache
from http import HTTPStatus
from pathlib import Path

ROOT = "/demo-target"

_FOLDER = Path(__file__).parent
_HTML = "text/html; charset=utf-8"
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_TITLES = {
    "home": "Spoke & Sprocket",
    "bikes": "Bikes · Spoke & Sprocket",
    "basket": "Your basket · Spoke & Sprocket",
    "contact": "",
    "about": "About us · Spoke & Sprocket",
}

_serving: set[str] = set()


def served_addresses() -> frozenset[str]:
    """Where this process is serving the site now. Once it stops, the port could be anyone's."""
    return frozenset(_serving)


@asynccontextmanager
async def serve_demo_site(port: int = 0, *, shared: bool = False) -> AsyncIterator[str]:
    """Yields the site's URL. With port 0 the system picks a free one.

    Processes of one account that all say `shared` can serve on the same port.
    """
    connections: set[asyncio.Task[None]] = set()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = asyncio.create_task(_serve(reader, writer))
        connections.add(connection)
        connection.add_done_callback(connections.discard)
        connection.add_done_callback(lambda _: writer.close())

    server = await asyncio.start_server(accept, "127.0.0.1", port, reuse_port=shared)
    address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
    _serving.add(address)
    try:
        yield f"http://{address}{ROOT}"
    finally:
        _serving.discard(address)
        server.close()
        for connection in connections:
            connection.cancel()
        await asyncio.gather(*connections, return_exceptions=True)


async def _serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError, EOFError, ValueError, asyncio.LimitOverrunError):
        async with asyncio.timeout(30):
            method, target, _ = (await reader.readuntil(b"\r\n\r\n")).decode().split(" ", 2)
            path = target.partition("?")[0].rstrip("/") or ROOT
            status, media_type, body = await asyncio.to_thread(_answer, method, path)
            head = (
                f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: {media_type}\r\n"
                f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n"
            )
            writer.write(head.encode() + (b"" if method == "HEAD" else body))
            writer.write_eof()
            # Closing over a form's unread data would reset the connection and lose the answer.
            while await reader.read(1 << 16):
                pass


def _answer(method: str, path: str) -> tuple[HTTPStatus, str, bytes]:
    if method == "POST" or path == f"{ROOT}/api/stock":
        return HTTPStatus.INTERNAL_SERVER_ERROR, _HTML, _page("error", "Something went wrong")
    if found := _files().get(path):
        return HTTPStatus.OK, *found
    return HTTPStatus.NOT_FOUND, _HTML, _page("missing", "Page not found")


@cache
def _files() -> dict[str, tuple[str, bytes]]:
    files = {
        f"{ROOT}/static/{file.name}": (_MEDIA_TYPES[file.suffix], file.read_bytes())
        for file in (_FOLDER / "static").iterdir()
        if file.suffix in _MEDIA_TYPES
    }
    for name, title in _TITLES.items():
        files[ROOT if name == "home" else f"{ROOT}/{name}"] = (_HTML, _page(name, title))
    return files


def _page(name: str, title: str) -> bytes:
    layout, content = (
        (_FOLDER / "pages" / f"{part}.html").read_text(encoding="utf-8")
        for part in ("layout", name)
    )
    return layout.format(title=title.replace("&", "&amp;"), content=content).encode()
