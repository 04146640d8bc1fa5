"""/v1: OpenAI's protocol, in which a crew is a model and a completion is a mission."""

import json
from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from starlette.responses import StreamingResponse

from core.base.errors import refused_as
from core.contracts.context import AppContext
from core.contracts.crew import Crew
from core.missions.start import crews_for, find_crew
from core.people.identity import Actor
from core.services.mission_status import Standing, needs_no_waiting_for, standing_of
from core.services.tasks import NoSuchCrew, run_crew
from gateway.web.api import completion_shapes as shapes
from gateway.web.api.acts import Change, wait_until
from gateway.web.api.auth import TheContext, caller
from gateway.web.api.errors import OPENAI, openai_problem, problem, refusals_as_statuses
from gateway.wiring import Gateway
from storage.statuses import MissionStatus
from storage.tables.missions import Mission

# OpenAI's clients give up after ten minutes and ask again, which would start a second mission.
LONGEST_WAIT = 540
# Proxies close a stream that stays silent.
_HEARTBEAT = 15
_FAILED = "mission_failed"

_routes = APIRouter(tags=["openai"], dependencies=[Depends(refusals_as_statuses)])


def router(gateway: Gateway) -> APIRouter:
    async def at_this_gateway(request: Request) -> None:
        request.state.gateway = gateway

    v1 = APIRouter(prefix=OPENAI.rstrip("/"), dependencies=[Depends(at_this_gateway)])
    v1.include_router(_routes)
    return v1


@_routes.get("/models", dependencies=[caller("read", "ask")])
async def list_models(ctx: TheContext) -> shapes.CrewModels:
    """Needs `read` or `ask`. Each crew is a model."""
    crews = await ctx.read(crews_for, None)
    return shapes.CrewModels(object="list", data=[_as_model(crew) for crew in crews.values()])


@_routes.get(
    "/models/{model}", response_model=shapes.CrewModel, dependencies=[caller("read", "ask")]
)
async def get_model(ctx: TheContext, model: str) -> shapes.CrewModel | Response:
    """Needs `read` or `ask`."""
    try:
        with refused_as(NoSuchCrew):
            return _as_model(await ctx.read(find_crew, model, None))
    except NoSuchCrew as refusal:
        return _no_such_model(refusal)


def _as_model(crew: Crew) -> shapes.CrewModel:
    return shapes.CrewModel(
        id=crew.name,
        object="model",
        created=0,
        owned_by="countersign",
        description=crew.description,
    )


def _no_such_model(refusal: NoSuchCrew) -> Response:
    return problem(OPENAI, 404, str(refusal), code="model_not_found", param="model")


@_routes.post(
    "/chat/completions",
    response_model=shapes.Completion,
    responses={
        200: {"content": {"text/event-stream": {"schema": {"type": "string"}}}},
        502: {"description": "The mission failed."},
    },
)
async def create_chat_completion(
    ctx: TheContext,
    actor: Annotated[Actor, caller("ask")],
    change: Change,
    request: Request,
    given: shapes.CompletionRequest,
) -> shapes.Completion | Response:
    """Needs `ask`. Runs the crew, and answers once the mission ends or waits for a person."""
    work = given.model_copy(update={"stream": None, "stream_options": None})
    try:
        mission_id = await change(
            actor, lambda tx: run_crew(ctx, tx, actor, work.model, work.task()).id, work
        )
    except NoSuchCrew as refusal:
        return _no_such_model(refusal)
    if given.stream:
        with_usage = bool(given.stream_options and given.stream_options.include_usage)
        events = _events(ctx, request, mission_id, with_usage)
        headers = {**change.response.headers, "X-Accel-Buffering": "no"}
        return StreamingResponse(events, 200, headers, "text/event-stream")
    await wait_until(
        ctx, request, partial(needs_no_waiting_for, mission_id=mission_id), LONGEST_WAIT
    )
    standing = await ctx.read(standing_of, mission_id)
    if standing.mission.status == MissionStatus.FAILED:
        return problem(OPENAI, 502, standing.words, change.response.headers, code=_FAILED)
    reply = shapes.Reply(role="assistant", content=standing.words)
    return shapes.Completion(
        **_head(standing.mission),
        object="chat.completion",
        choices=[shapes.CompletionChoice(index=0, message=reply, finish_reason="stop")],
        usage=_usage(standing),
        countersign=_facts(standing),
    )


async def _events(
    ctx: AppContext, request: Request, mission_id: str, with_usage: bool
) -> AsyncIterator[str]:
    """The text comes in one piece: until the mission ends, it may yet need an approval."""
    mission = await ctx.db.read(lambda tx: tx.missions.need(mission_id))
    head = _head(mission) | {"object": "chat.completion.chunk"}

    def chunk(delta: dict[str, str], finish: str | None = None, **more: object) -> str:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
        return _event(head | {"choices": choices} | more)

    yield chunk({"role": "assistant", "content": ""})
    done = partial(needs_no_waiting_for, mission_id=mission_id)
    while not (
        await wait_until(ctx, request, done, _HEARTBEAT) or request.app.state.stopping.is_set()
    ):
        yield ": working\n\n"
    standing = await ctx.read(standing_of, mission_id)
    if standing.mission.status == MissionStatus.FAILED:
        yield _event(openai_problem(502, standing.words, _FAILED).model_dump())
        return
    yield chunk({"content": standing.words})
    yield chunk({}, "stop", countersign=_facts(standing).model_dump())
    if with_usage:
        yield _event(head | {"choices": [], "usage": _usage(standing).model_dump()})
    yield "data: [DONE]\n\n"


def _event(data: dict[str, Any]) -> str:
    return f"data: {json.dumps(data)}\n\n"


def _head(mission: Mission) -> dict[str, Any]:
    created = int(mission.created_at.timestamp())
    return {"id": f"chatcmpl-{mission.id}", "created": created, "model": mission.crew}


def _usage(standing: Standing) -> shapes.Usage:
    return shapes.Usage(
        prompt_tokens=standing.input_tokens,
        completion_tokens=standing.output_tokens,
        total_tokens=standing.input_tokens + standing.output_tokens,
        prompt_tokens_details=shapes.PromptDetails(cached_tokens=standing.cached_tokens),
    )


def _facts(standing: Standing) -> shapes.MissionFacts:
    return shapes.MissionFacts(
        mission=standing.mission.id,
        status=standing.mission.status,
        result=standing.result,
        approvals=standing.pending,
        receipt_url=standing.receipt_url,
    )
