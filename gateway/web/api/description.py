"""/api/v1/openapi.json, made from the routes themselves."""

import asyncio
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter
from fastapi.openapi.utils import get_openapi
from pydantic.json_schema import models_json_schema
from starlette.responses import JSONResponse

from gateway.web.api.errors import OPENAI, OpenAIProblem, Problem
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


def router(gateway: Gateway, described: Sequence[APIRouter]) -> APIRouter:
    """It needs no token, because it holds nothing of this gateway's but its address."""
    routes = [route for one in described for route in one.routes]

    @cache
    def document() -> dict[str, Any]:
        made = get_openapi(
            title="Countersign",
            version=version("countersign-gateway"),
            summary="Ask for work, decide on it, and fetch its signed receipt.",
            routes=routes,
            servers=[{"url": gateway.web.base_url}],
        )
        return _with_our_errors(made)

    async def openapi() -> JSONResponse:
        return JSONResponse(await asyncio.to_thread(document))

    served = APIRouter()
    served.add_api_route("/api/v1/openapi.json", openapi, include_in_schema=False)
    return served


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
            for status, words in (
                _ERRORS | ({} if method == "get" else _ERRORS_OF_CHANGES)
            ).items():
                if shape is Problem or status != "422":
                    responses.setdefault(status, {"description": words})
            for status in responses:
                if status >= "400":
                    responses[status]["content"] = content
    return document
