"""Turns bad requests, refusals and crashes into JSON errors. Under /v1 they have OpenAI's shape."""

from collections.abc import Mapping
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse

from core.base.errors import BadRequest, Forbidden, Missing, Refusal, TooManyRequests
from core.base.wording import excerpt, sentence
from core.services.tasks import NoSuchCrew

OPENAI = "/v1/"
DESCRIPTION = "/api/v1/openapi.json"
_SEE = f"{DESCRIPTION} describes every route."
_STATUSES = {Forbidden: 403, Missing: 404, BadRequest: 422, TooManyRequests: 429}
_UNROUTED = {
    404: f"There is no route at this address. {_SEE}",
    405: f"This route does not take that method. {_SEE}",
}
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_MOST_MISTAKES = 5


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
