"""/api/v1: the door for other programs. Every route needs a bearer token."""

from fastapi import APIRouter

from gateway.web.api import approvals
from gateway.web.api.auth import api_router
from gateway.wiring import Gateway

_PARTS = (approvals.router,)


def routers(gateway: Gateway) -> list[APIRouter]:
    api = api_router(gateway)
    for part in _PARTS:
        api.include_router(part)
    return [api]
