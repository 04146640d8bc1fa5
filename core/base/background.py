"""Tasks that run beside a block of code."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any


@asynccontextmanager
async def in_background(*endless: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """They run for as long as the block does, and end it if they fail."""
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(one) for one in endless]
        failure: BaseException | None = None
        try:
            yield
        except Exception as error:
            # Raised inside the group, it would reach the caller wrapped in an ExceptionGroup.
            failure = error
        for task in tasks:
            task.cancel()
    if failure:
        raise failure
