"""Who is calling the API."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from core.base.errors import Refusal
from core.contracts.context import AppContext
from core.people.identity import Actor, Scope
from core.people.permissions import require_scope
from core.people.tokens import token_holder
from gateway.wiring import Gateway

_BEARER = HTTPBearer(auto_error=False, description="From `countersign tokens create NAME`.")


def api_router(gateway: Gateway) -> APIRouter:
    """Routes under it can use `caller` and `TheDesk`."""

    async def at_this_gateway(request: Request) -> None:
        request.state.gateway = gateway

    return APIRouter(prefix="/api/v1", dependencies=[Depends(at_this_gateway)])


async def _ctx(request: Request) -> AppContext:
    gateway: Gateway = request.state.gateway
    return gateway.ctx


TheContext = Annotated[AppContext, Depends(_ctx)]


def caller(*scopes: Scope | str) -> Any:
    """Use as `actor: Annotated[Actor, caller("read")]`. One of the scopes is enough."""
    enough = [Scope(scope) for scope in scopes]

    async def holder(
        ctx: TheContext, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)]
    ) -> Actor:
        actor = await ctx.read(token_holder, bearer.credentials) if bearer else None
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
