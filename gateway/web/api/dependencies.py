"""What the routes share: common parameters, strict bodies, and idempotent writes."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Header, Query, Request, Response
from pydantic import BaseModel, ConfigDict
from pydantic_core import to_json

from core.people.identity import Actor
from core.services.idempotency import LONGEST_KEY, KeyedRequest, once
from gateway.web.api.auth import TheContext
from gateway.web.api.body import done_with_body
from storage.transaction import Transaction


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
        keyed = None
        if self.key:
            asked = f"{self.request.scope['path']} ".encode() + (
                to_json(given) if given else b"None"
            )
            keyed = KeyedRequest(caller=actor.caller, key=self.key, request=asked)
        subject, repeated = await self.ctx.db.write(
            lambda tx: once(tx, keyed, lambda: act(tx)), subject=actor.person.id
        )
        if given is not None and await self.request.body():
            await done_with_body(self.request)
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
