"""For commands whose work is more than one transaction."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from core.people.identity import Actor
    from gateway.wiring import Gateway

Result = TypeVar("Result")


def with_gateway(work: Callable[["Gateway", "Actor"], Awaitable[Result]]) -> Result:
    """Runs `work` as the terminal's person."""
    from gateway.logs import start_logging
    from gateway.wiring import assemble, closing, terminal_actor

    async def run() -> Result:
        async with closing(assemble()) as gateway:
            start_logging(gateway.ctx.services.masker, logging.WARNING)
            return await work(gateway, await gateway.ctx.read(terminal_actor))

    return asyncio.run(run())
