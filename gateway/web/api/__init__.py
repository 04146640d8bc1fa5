"""/api/v1 and /v1: the door for other programs. All but its description needs a bearer token."""

import asyncio

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from gateway.web.api import (
    approvals,
    completions,
    decisions,
    description,
    inbox,
    missions,
    receipts,
    schedules,
)
from gateway.web.api.auth import api_router
from gateway.web.api.bodies import CheckedBodies
from gateway.web.api.errors import explain_error, explain_mistakes
from gateway.wiring import Gateway

_PARTS = (
    inbox.router,
    missions.router,
    approvals.router,
    decisions.router,
    schedules.router,
    receipts.router,
)


def build_api(gateway: Gateway, stopping: asyncio.Event) -> FastAPI:
    app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None)
    app.state.stopping = stopping
    app.add_middleware(CheckedBodies)
    app.exception_handler(RequestValidationError)(explain_mistakes)
    app.exception_handler(HTTPException)(explain_error)
    api = api_router(gateway)
    for part in _PARTS:
        api.include_router(part)
    doors = [api, completions.router(gateway)]
    for router in (*doors, description.router(gateway, doors)):
        app.include_router(router)
    return app
