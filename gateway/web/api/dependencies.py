"""What the routes share: the caller's token, common parameters, and idempotent writes."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Header, HTTPException, Query, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel, ConfigDict

from core.base.errors import Refusal
from core.contracts.context import AppContext
from core.people.identity import Actor, Scope
from core.people.permissions import require_scope
from core.people.tokens import token_holder
from core.services.idempotency import LONGEST_KEY, KeyedRequest, once
from storage.transaction import Transaction

_BEARER = HTTPBearer(auto_error=False, description="From `countersign tokens create NAME`.")


async def _ctx(request: Request) -> AppContext:
    ctx: AppContext = request.app.state.ctx
    return ctx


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


Reader = Annotated[Actor, caller("read")]
Asker = Annotated[Actor, caller("ask")]
Approver = Annotated[Actor, caller("approve")]
Manager = Annotated[Actor, caller("manage")]


class Given(BaseModel):
    """A request's body. Unknown fields are refused, so that a misspelt one is not ignored."""

    model_config = ConfigDict(extra="forbid", strict=True)


@dataclass
class _Change:
    ctx: TheContext
    request: Request
    response: Response
    key: Annotated[
        str | None,
        Header(
            alias="Idempotency-Key",
            min_length=1,
            max_length=LONGEST_KEY,
            description="The same request under the same key is carried out only once.",
        ),
    ] = None

    async def __call__(
        self, actor: Actor, act: Callable[[Transaction], str], given: BaseModel | None = None
    ) -> str:
        """Run `act` as one transaction, and return its id. A repeat gets the first run's id."""
        asked = f"{self.request.scope['path']} {given and given.model_dump_json()}"
        caller = (actor.person.id, actor.token)
        keyed = KeyedRequest(caller=caller, key=self.key, request=asked) if self.key else None
        subject, repeated = await self.ctx.db.write(lambda tx: once(tx, keyed, lambda: act(tx)))
        if repeated:
            self.response.status_code = 200
            self.response.headers["Idempotent-Replayed"] = "true"
        return subject


Change = Annotated[_Change, Depends()]
Limit = Annotated[int, Query(ge=1, le=100)]
Before = Annotated[str | None, Query(description="The last id of the page before.")]
Wait = Annotated[float, Query(ge=0, le=300, description="Seconds to wait for the result.")]


async def _stopping(request: Request) -> asyncio.Event:
    stopping: asyncio.Event = request.app.state.stopping
    return stopping


Stopping = Annotated[asyncio.Event, Depends(_stopping)]
"""A gateway that is stopping ends every wait at once, and the caller asks again."""
