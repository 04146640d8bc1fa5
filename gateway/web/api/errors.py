"""Turns bad requests, refusals and crashes into JSON errors. Under /v1 they have OpenAI's shape."""

import asyncio
import json
import re
from collections.abc import Mapping
from typing import Any, NoReturn

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from core.base.errors import BadRequest, Forbidden, Missing, Refusal, TooManyRequests
from core.base.wording import excerpt, sentence
from core.services.tasks import NoSuchCrew

OPENAI = "/v1/"
_SEE = "/api/v1/openapi.json describes every route."
_STATUSES = {Forbidden: 403, Missing: 404, BadRequest: 422, TooManyRequests: 429}
_UNROUTED = {
    404: f"There is no route at this address. {_SEE}",
    405: f"This route does not take that method. {_SEE}",
}
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_MOST_MISTAKES = 5
LARGEST_BODY = 8 << 20
DEEPEST = 32
MOST_VALUES = 50_000
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_TOO_DEEP = f"The JSON is nested more than {DEEPEST} levels deep. Flatten it."
_CRASHED = (
    "The gateway failed at this request, and its log says why. "
    "With the same Idempotency-Key it is safe to send again."
)


class Problem(BaseModel):
    detail: str = Field(description="The cause and the remedy.")


class OpenAIError(BaseModel):
    message: str
    type: str
    param: str | None
    code: str | None


class OpenAIProblem(BaseModel):
    error: OpenAIError


def openai_problem(
    status: int, message: str, code: str | None = None, param: str | None = None
) -> OpenAIProblem:
    kind = "server_error" if status >= 500 else _TYPES.get(status, "invalid_request_error")
    code = "invalid_api_key" if status == 401 else code
    return OpenAIProblem(error=OpenAIError(message=message, type=kind, param=param, code=code))


def problem(
    path: str,
    status: int,
    message: str,
    headers: Mapping[str, str] | None = None,
    *,
    code: str | None = None,
    param: str | None = None,
) -> JSONResponse:
    if not path.startswith(OPENAI):
        return JSONResponse({"detail": message}, status, headers)
    status = 400 if status == 422 else status
    # OpenAI's clients repeat a 409 or a 5xx by themselves, and each repeat would be a mission.
    retry = {"X-Should-Retry": "true" if status == 429 else "false"}
    body = openai_problem(status, message, code, param).model_dump()
    return JSONResponse(body, status, {**(headers or {}), **retry})


async def explain_refusal(request: Request, refusal: Refusal) -> JSONResponse:
    path = request.scope["path"]
    if isinstance(refusal, NoSuchCrew) and path.startswith(OPENAI):
        return problem(path, 404, str(refusal), code="model_not_found", param="model")
    status = next((s for kind, s in _STATUSES.items() if isinstance(refusal, kind)), 409)
    return problem(path, status, str(refusal), {"Retry-After": "60"} if status == 429 else None)


def explain_error(request: Request, error: HTTPException) -> JSONResponse:
    message = _UNROUTED.get(error.status_code, error.detail)
    return problem(request.scope["path"], error.status_code, message, error.headers)


async def explain_mistakes(request: Request, error: RequestValidationError) -> JSONResponse:
    """Unlike FastAPI's own answer, this does not echo the input, which may hold a secret."""
    mistakes = error.errors()[:_MOST_MISTAKES]
    told = [sentence(f"{_place(one)}: {one['msg']}") for one in mistakes]
    message = " ".join([*told, _SEE]).replace("Value error, ", "")
    return problem(request.scope["path"], 422, message, param=_place(mistakes[0]))


def _place(mistake: Mapping[str, Any]) -> str:
    where, *names = mistake["loc"]
    return excerpt(".".join(map(str, names)) or where)


class BodyCheckMiddleware:
    """No route sees a body that is too large, too deep, or not JSON. A crash becomes a 500."""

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
                await problem(scope["path"], 500, _CRASHED)(scope, receive, send)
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
