"""What the routes share: their router, a change that happens once, and waiting for one."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from pydantic import BaseModel, ConfigDict

from core.contracts.context import AppContext
from core.people.identity import Actor
from core.services.idempotency import LONGEST_KEY, KeyedRequest, once
from gateway.web.api.auth import TheContext
from gateway.web.api.errors import refusals_as_statuses
from storage.transaction import Transaction

_WATCHED = ("missions", "inbox", "budget_holds")


def part(prefix: str) -> APIRouter:
    return APIRouter(
        prefix=prefix, tags=[prefix.strip("/")], dependencies=[Depends(refusals_as_statuses)]
    )


class Given(BaseModel):
    """A request's body. A misspelt field would otherwise be dropped without a word."""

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
        """Run `act` as one transaction, and return the id that it gave this time or the first."""

        def run(tx: Transaction) -> tuple[str, bool]:
            asked = f"{self.request.scope['path']} {given and given.model_dump_json()}"
            return once(
                tx, actor, KeyedRequest(self.key, asked) if self.key else None, lambda: act(tx)
            )

        subject, repeated = await self.ctx.db.write(run)
        if repeated:
            self.response.status_code = 200
            self.response.headers["Idempotent-Replayed"] = "true"
        return subject


Change = Annotated[_Change, Depends()]
Limit = Annotated[int, Query(ge=1, le=100)]
Before = Annotated[str | None, Query(description="The last id of the page before.")]
Wait = Annotated[
    float, Query(ge=0, le=300, description="Hold the answer for up to so many seconds of work.")
]


async def wait_until(
    ctx: AppContext, request: Request, done: Callable[[Transaction], bool], seconds: float
) -> bool:
    """False if the time ran out, or the gateway is stopping."""
    stopping: asyncio.Event = request.app.state.stopping
    clock = asyncio.get_running_loop().time
    deadline = clock() + seconds
    with ctx.db.watching(*_WATCHED) as changed:
        while not await ctx.db.read(done):
            if stopping.is_set() or clock() >= deadline:
                return False
            waits = [asyncio.create_task(event.wait()) for event in (changed, stopping)]
            try:
                left = deadline - clock()
                await asyncio.wait(waits, timeout=left, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for task in waits:
                    task.cancel()
            changed.clear()
    return True
