"""What a request passes before any route sees it: its token first, and then its body."""

import asyncio
import gc
import json
import re
from contextlib import AsyncExitStack
from tempfile import SpooledTemporaryFile
from typing import IO, Any, NoReturn

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gateway.web.api.auth import authenticate
from gateway.web.api.errors import DESCRIPTION, problem

LARGEST_BODY = 8 << 20
_SMALL_BODY = 1 << 20
DEEPEST = 32
MOST_VALUES = 50_000
# The closing quote is optional, or each quote inside an unclosed string would start a new search.
_TOKEN = re.compile(rb'[\s,:]*+(?:([\[{])|([\]}])|"(?:[^"\\]++|\\.)*+"?|[^\s,:\[\]{}"]++)', re.S)
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_CRASHED = (
    "The gateway failed at this request, and its log says why. "
    "With the same Idempotency-Key it is safe to send again."
)


class RequestCheckMiddleware:
    """No route sees a stranger, or a body that is too large, too deep, or not JSON.

    FastAPI would parse the body before it asks who sent it. A crash becomes a 500.
    Parsing takes up to ten times a body's size, so large ones wait on disk and take turns.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._large_body = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        unread: list[bytes] = []
        answering = False
        request = Request(scope, receive)
        request.state.turn = turn = AsyncExitStack()

        async def receive_again() -> Message:
            return {"type": "http.request", "body": unread.pop()} if unread else await receive()

        async def send_noted(message: Message) -> None:
            nonlocal answering
            answering = True
            await send(message)

        try:
            async with turn:
                with SpooledTemporaryFile(_SMALL_BODY) as body:
                    await _admit(request, body)
                    if body.tell() > _SMALL_BODY:
                        await turn.enter_async_context(self._large_body)
                        # A refusal's traceback is a cycle, which holds on to the parsed body.
                        turn.callback(gc.collect)
                    unread.append(await asyncio.to_thread(_checked, body) if body.tell() else b"")
                await self._app(scope, receive_again, send_noted)
        except ClientDisconnect:
            return
        except HTTPException as error:
            refusal = problem(scope["path"], error.status_code, error.detail, error.headers)
            await refusal(scope, receive, send)
        except Exception:
            if not answering:
                await problem(scope["path"], 500, _CRASHED)(scope, receive, send)
            raise


async def done_with_body(request: Request) -> None:
    """Lets the next large body in, while this request waits for its result."""
    # FastAPI keeps what it parsed until the route returns.
    if isinstance(parsed := await request.json(), dict):
        parsed.clear()
    await request.state.turn.aclose()


async def _admit(request: Request, body: IO[bytes]) -> None:
    if request.scope["path"] == DESCRIPTION:
        return
    try:
        await authenticate(request)
    except HTTPException:
        # A client that is still sending would see a broken connection instead of the answer.
        await _read(request, None)
        raise
    if "\0" in request.scope["path"] or b"%00" in request.scope["query_string"]:
        raise HTTPException(400, "The address holds a NUL character. Take it out.")
    if not await _read(request, body):
        raise HTTPException(
            413, f"The body is over {LARGEST_BODY >> 20} MB. Send fewer or smaller files."
        )
    if body.tell():
        media_type = request.headers.get("content-type", "").partition(";")[0]
        if media_type.strip().lower() != "application/json":
            raise HTTPException(415, "Send the body as JSON, with Content-Type: application/json.")


async def _read(request: Request, body: IO[bytes] | None) -> bool:
    """False if it is too large."""
    size = 0
    async for chunk in request.stream():
        if (size := size + len(chunk)) > LARGEST_BODY:
            return False
        if body is not None:
            body.write(chunk)
    return True


def _checked(file: IO[bytes]) -> bytes:
    file.seek(0)
    body = file.read()
    _check_size(body)
    try:
        level = [json.loads(body.decode("utf-8-sig"), parse_constant=_no_number)]
    except ValueError as error:
        raise HTTPException(400, f"The body is not JSON in UTF-8: {error}. Correct it.") from None
    while level:
        if any(isinstance(value, str) and _NOT_TEXT.search(value) for value in level):
            raise HTTPException(400, "A string holds NUL or half a surrogate pair. Take it out.")
        level = [part for value in level for part in _parts(value)]
    return body


def _check_size(body: bytes) -> None:
    """Counts without building anything, since a list takes 30 times the room of its brackets."""
    depth = values = at = 0
    while depth >= 0 and (token := _TOKEN.match(body, at)):
        at, closes = token.end(), token.lastindex == 2
        depth += (token.lastindex == 1) - closes
        values += not closes
        if depth > DEEPEST:
            raise HTTPException(
                400, f"The JSON is nested more than {DEEPEST} levels deep. Flatten it."
            )
        if values > MOST_VALUES:
            raise HTTPException(400, f"The JSON has over {MOST_VALUES:,} values. Send fewer.")


def _parts(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [*value, *value.values()]
    return value if isinstance(value, list) else []


def _no_number(word: str) -> NoReturn:
    raise ValueError(f"{word} is not a number")
