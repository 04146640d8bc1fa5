"""No route sees a body that is too large, too deep, or not JSON text."""

import asyncio
import json
import re
from typing import Any, NoReturn

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gateway.web.api.errors import problem

LARGEST_BODY = 8 << 20
DEEPEST = 32
MOST_VALUES = 50_000
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_TOO_DEEP = f"The JSON is nested more than {DEEPEST} levels deep. Flatten it."
_BROKE = (
    "The gateway failed at this request, and its log says why. "
    "With the same Idempotency-Key it is safe to send again."
)


class CheckedBodies:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            unread = [await _checked_body(Request(scope, receive))]
        except ClientDisconnect:
            return
        except HTTPException as error:
            await problem(scope["path"], error.status_code, error.detail)(scope, receive, send)
            return
        answering = False

        async def receive_again() -> Message:
            return {"type": "http.request", "body": unread.pop()} if unread else await receive()

        async def send_noted(message: Message) -> None:
            nonlocal answering
            answering = True
            await send(message)

        try:
            await self._app(scope, receive_again, send_noted)
        except Exception:
            if not answering:
                await problem(scope["path"], 500, _BROKE)(scope, receive, send)
            raise


async def _checked_body(request: Request) -> bytes:
    if "\0" in request.scope["path"] or b"%00" in request.scope["query_string"]:
        raise HTTPException(400, "The address holds a NUL character. Take it out.")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > LARGEST_BODY:
            raise HTTPException(
                413, f"The body is over {LARGEST_BODY >> 20} MB. Send fewer or smaller files."
            )
    if body:
        media_type = request.headers.get("content-type", "").partition(";")[0]
        if media_type.strip().lower() != "application/json":
            raise HTTPException(415, "Send the body as JSON, with Content-Type: application/json.")
        await asyncio.to_thread(_check_json, body)
    return bytes(body)


def _check_json(body: bytearray) -> None:
    try:
        level = [json.loads(body.decode("utf-8-sig"), parse_constant=_no_number)]
    except RecursionError:
        raise HTTPException(400, _TOO_DEEP) from None
    except ValueError as error:
        raise HTTPException(400, f"The body is not JSON in UTF-8: {error}. Correct it.") from None
    seen = 0
    for _ in range(DEEPEST + 1):
        if (seen := seen + len(level)) > MOST_VALUES:
            raise HTTPException(400, f"The JSON has over {MOST_VALUES:,} values. Send fewer.")
        if any(isinstance(value, str) and _NOT_TEXT.search(value) for value in level):
            raise HTTPException(400, "A string holds NUL or half a surrogate pair. Take it out.")
        level = [part for value in level for part in _parts(value)]
    if level:
        raise HTTPException(400, _TOO_DEEP)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [*value, *value.values()]
    return value if isinstance(value, list) else []


def _no_number(word: str) -> NoReturn:
    raise ValueError(f"{word} is not a number")
