"""The HTTP API, under /api/v1 and /v1, and its OpenAPI description. Routes need a bearer token."""

import asyncio
from functools import cache
from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.utils import get_openapi
from pydantic.json_schema import models_json_schema
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from core.base.errors import Refusal
from gateway.web.api import (
    approvals,
    completions,
    errors,
    hooks,
    inbox,
    missions,
    receipts,
    schedules,
)
from gateway.web.api.body import RequestCheckMiddleware
from gateway.web.api.errors import DESCRIPTION, OPENAI, OpenAIProblem, Problem
from gateway.wiring import Gateway

_SCHEMAS = "#/components/schemas/"
_REPEATED = "The idempotency key was used for this before. Nothing new was made."
_ERRORS = {
    "400": "The request cannot be read.",
    "401": "No token, or one that is not in use.",
    "403": "The token or its person lacks the right.",
    "404": "No such thing, or none that the token may see.",
    "422": "A value is wrong. The same request would be refused again.",
}
_ERRORS_OF_CHANGES = {
    "409": "The rules refuse it as things stand, or the idempotency key was used otherwise.",
    "413": "The body is too large.",
    "415": "The body is not marked as JSON.",
    "429": "Too many requests in a minute.",
}


def build_api(gateway: Gateway, stopping: asyncio.Event) -> FastAPI:
    app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None)
    app.state.ctx, app.state.stopping = gateway.ctx, stopping
    app.state.home, app.state.hook_rules = gateway.home, gateway.config.hooks.rules
    app.add_middleware(RequestCheckMiddleware)
    app.exception_handler(RequestValidationError)(errors.explain_mistakes)
    app.exception_handler(HTTPException)(errors.explain_error)
    app.exception_handler(Refusal)(errors.explain_refusal)
    for section in (inbox, missions, approvals, hooks, schedules, receipts, completions):
        app.include_router(section.router)

    @cache
    def document() -> dict[str, Any]:
        generated = get_openapi(
            title="Countersign",
            version="1",
            summary="Ask for work, decide on it, and fetch its signed receipt.",
            routes=app.routes,
            servers=[{"url": gateway.web.public_url or "/"}],
        )
        return _with_our_errors(generated)

    @app.get(DESCRIPTION, include_in_schema=False)
    async def openapi() -> JSONResponse:
        """It needs no token, so it names neither the release nor the listening address."""
        return JSONResponse(await asyncio.to_thread(document))

    return app


def _with_our_errors(document: dict[str, Any]) -> dict[str, Any]:
    """FastAPI describes its own validation error, which this API never sends."""
    schemas = document["components"]["schemas"]
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    schemas |= models_json_schema(
        [(Problem, "serialization"), (OpenAIProblem, "serialization")],
        ref_template=_SCHEMAS + "{model}",
    )[1]["$defs"]
    for path, operations in document["paths"].items():
        shape = OpenAIProblem if path.startswith(OPENAI) else Problem
        content = {"application/json": {"schema": {"$ref": _SCHEMAS + shape.__name__}}}
        for method, operation in operations.items():
            responses = operation["responses"]
            responses.pop("422", None)
            if "201" in responses:
                responses["200"] = responses["201"] | {"description": _REPEATED}
            errors = _ERRORS if method == "get" else _ERRORS | _ERRORS_OF_CHANGES
            for status, words in errors.items():
                if shape is Problem or status != "422":
                    responses.setdefault(status, {"description": words})
            for status in responses:
                if status >= "400":
                    responses[status]["content"] = content
    return document
