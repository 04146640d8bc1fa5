"""Who is calling the API."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from core.desk import Desk
from core.errors import Refusal
from core.people.identity import Actor, Scope, require_scope
from core.people.tokens import token_holder
from gateway.wiring import Gateway

_BEARER = HTTPBearer(auto_error=False, description="From `countersign tokens create NAME`.")


def api_router(gateway: Gateway) -> APIRouter:
    """Routes under it can use `caller` and `TheDesk`."""

    async def at_this_gateway(request: Request) -> None:
        request.state.gateway = gateway

    return APIRouter(prefix="/api/v1", dependencies=[Depends(at_this_gateway)])


async def _desk(request: Request) -> Desk:
    gateway: Gateway = request.state.gateway
    return gateway.desk


TheDesk = Annotated[Desk, Depends(_desk)]


def caller(*scopes: Scope | str) -> Any:
    """Use as `actor: Annotated[Actor, caller("read")]`. One of the scopes is enough."""
    enough = [Scope(scope) for scope in scopes]

    async def holder(
        desk: TheDesk, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)]
    ) -> Actor:
        actor = await desk.read(token_holder, bearer.credentials) if bearer else None
        if actor is None:
            raise HTTPException(
                401,
                "This needs a token that is in use, sent as `Authorization: Bearer TOKEN`. "
                "`countersign tokens create NAME` makes one.",
                {"WWW-Authenticate": "Bearer"},
            )
        try:
            require_scope(actor, next((s for s in enough if s in actor.scopes), enough[0]))
        except Refusal as refusal:
            raise HTTPException(403, str(refusal)) from refusal
        return actor

    return Depends(holder)
