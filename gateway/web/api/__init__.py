"""/api/v1 and /v1: the door for other programs. All but its description needs a bearer token."""

from fastapi import APIRouter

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
from gateway.wiring import Gateway

_PARTS = (
    inbox.router,
    missions.router,
    approvals.router,
    decisions.router,
    schedules.router,
    receipts.router,
)


def routers(gateway: Gateway) -> list[APIRouter]:
    api = api_router(gateway)
    for part in _PARTS:
        api.include_router(part)
    doors = [api, completions.router(gateway)]
    return [*doors, description.router(gateway, doors)]
