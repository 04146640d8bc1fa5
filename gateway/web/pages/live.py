"""Tells an open page that what it shows has changed. The page then fetches itself again."""

import asyncio
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from starlette.responses import Response, StreamingResponse

from adapters.local import own_chat
from core.contracts.context import AppContext
from core.people.sign_in import session_holder
from gateway.web.handlers import Answer, PageRequest, not_found
from storage.queries.pages import chat_stamp, work_stamp
from storage.transaction import Transaction

_KEEP_ALIVE = 25


@dataclass(frozen=True)
class _Topic:
    tables: tuple[str, ...]
    stamp: Callable[[Transaction, str], str]
    pause: float
    """The least time between two updates, so that a busy gateway is not kept drawing pages."""


_TOPICS = {
    "chat": _Topic(("inbox", "outbox"), lambda tx, who: chat_stamp(tx, own_chat(who).room), 0.1),
    "work": _Topic(("events", "jobs"), lambda tx, _: work_stamp(tx), 1.0),
}


async def stream(request: PageRequest) -> Answer:
    topic = _TOPICS.get(request.path("topic"))
    if topic is None:
        raise not_found("stream")
    if request.http.scope["head"]:
        return Response(media_type="text/event-stream")
    return StreamingResponse(
        _stamps(request, topic), media_type="text/event-stream", headers={"X-Accel-Buffering": "no"}
    )


def _stamp(ctx: AppContext, tx: Transaction, request: PageRequest, topic: _Topic) -> str | None:
    person = session_holder(ctx, tx, request.session)
    return topic.stamp(tx, person.id) if person else None


async def _stamps(request: PageRequest, topic: _Topic) -> AsyncIterator[str]:
    stopping: asyncio.Event = request.http.app.state.stopping
    yield "retry: 1000\n\n"
    with request.ctx.db.watching(*topic.tables) as changed:
        while not stopping.is_set():
            changed.clear()
            if (stamp := await request.ctx.read(_stamp, request, topic)) is None:
                return
            yield f"data: {stamp}\n\n"
            await _any_of(topic.pause, stopping)
            await _any_of(_KEEP_ALIVE, stopping, changed)


async def _any_of(seconds: float, *events: asyncio.Event) -> None:
    waits = [asyncio.create_task(event.wait()) for event in events]
    try:
        await asyncio.wait(waits, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for wait in waits:
            wait.cancel()
