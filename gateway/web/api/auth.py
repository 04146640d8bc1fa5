"""Who is calling the API, and whether their token has the scope that a route needs."""

from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPBearer

from core.base.errors import Refusal
from core.contracts.context import AppContext
from core.people.identity import Actor, Scope, local_person
from core.people.permissions import require_scope
from core.people.tokens import token_holder
from gateway.client import HOOK_ROUTE
from gateway.hook_access import is_hook_secret
from storage.transaction import Transaction

_BEARER = HTTPBearer(auto_error=False, description="From `countersign tokens create NAME`.")


async def _ctx(request: Request) -> AppContext:
    ctx: AppContext = request.app.state.ctx
    return ctx


TheContext = Annotated[AppContext, Depends(_ctx)]


def _owner(ctx: AppContext, tx: Transaction) -> Actor:
    return Actor(person=local_person(ctx.settings, tx), door="hook", scopes=frozenset({Scope.ASK}))


async def authenticate(request: Request) -> None:
    ctx, bearer = await _ctx(request), await _BEARER(request)
    is_hook = request.scope["path"] == HOOK_ROUTE
    if is_hook and bearer and is_hook_secret(request.app.state.home, bearer.credentials):
        request.state.actor = await ctx.read(_owner)
        return
    request.state.actor = await ctx.read(token_holder, bearer.credentials) if bearer else None
    if request.state.actor is None:
        raise HTTPException(
            401,
            "This needs a token that is in use, sent as `Authorization: Bearer TOKEN`. "
            "`countersign tokens create NAME` makes one.",
            {"WWW-Authenticate": "Bearer"},
        )


def caller(*scopes: Scope | str) -> Any:
    """Use as `actor: Annotated[Actor, caller("read")]`. One of the scopes is enough."""
    enough = [Scope(scope) for scope in scopes]

    # The bearer is asked for only so that the OpenAPI description names it.
    async def holder(request: Request, _: Annotated[object, Depends(_BEARER)]) -> Actor:
        actor: Actor = request.state.actor
        try:
            require_scope(actor, next((s for s in enough if s in actor.scopes), enough[0]))
        except Refusal as refusal:
            raise HTTPException(403, str(refusal)) from refusal
        return actor

    return Depends(holder)


Reader = Annotated[Actor, caller("read")]
Asker = Annotated[Actor, caller("ask")]
Approver = Annotated[Actor, caller("approve")]
Manager = Annotated[Actor, caller("manage")]
