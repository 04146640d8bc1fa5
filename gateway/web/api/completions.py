"""/v1: OpenAI's protocol, in which a crew is a model and a completion is a mission."""

import asyncio
import json
from collections.abc import AsyncIterator
from typing import Any

from fastapi import APIRouter, Response
from starlette.responses import StreamingResponse

from core.base.errors import refused_as
from core.base.wording import dollars, sentence
from core.contracts.context import AppContext
from core.contracts.crew import Crew
from core.missions.start import crews_for, find_crew
from core.models.offline import OFFLINE_LABEL, used_offline
from core.receipts.issuing import receipt_url
from core.records.policy import policy_of
from core.services.mission_status import MissionOutcome, await_mission, mission_outcome
from core.services.tasks import NoSuchCrew, run_crew
from gateway.web.api import completion_shapes as shapes
from gateway.web.api.dependencies import Asker, Change, Stopping, TheContext, caller
from gateway.web.api.errors import OPENAI, openai_problem, problem
from storage.statuses import LIVE, MissionStatus
from storage.tables.missions import Mission
from storage.transaction import Transaction

# OpenAI's clients give up after ten minutes and ask again, which would start a second mission.
LONGEST_WAIT = 540
# Proxies close a stream that stays silent.
_HEARTBEAT = 15
_FAILED = "mission_failed"

router = APIRouter(prefix=OPENAI.rstrip("/"), tags=["openai"])


@router.get("/models", dependencies=[caller("read", "ask")])
async def list_models(ctx: TheContext) -> shapes.CrewModels:
    """Needs `read` or `ask`. Each crew is a model."""
    crews = await ctx.read(crews_for, None)
    return shapes.CrewModels(object="list", data=[_as_model(crew) for crew in crews.values()])


@router.get("/models/{model}", dependencies=[caller("read", "ask")])
async def get_model(ctx: TheContext, model: str) -> shapes.CrewModel:
    """Needs `read` or `ask`."""
    with refused_as(NoSuchCrew):
        return _as_model(await ctx.read(find_crew, model, None))


def _as_model(crew: Crew) -> shapes.CrewModel:
    return shapes.CrewModel(
        id=crew.name,
        object="model",
        created=0,
        owned_by="countersign",
        description=crew.description,
    )


@router.post(
    "/chat/completions",
    response_model=shapes.Completion,
    responses={
        200: {"content": {"text/event-stream": {"schema": {"type": "string"}}}},
        502: {"description": "The mission failed."},
    },
)
async def create_chat_completion(
    ctx: TheContext,
    actor: Asker,
    change: Change,
    stopping: Stopping,
    given: shapes.CompletionRequest,
) -> shapes.Completion | Response:
    """Needs `ask`. Runs the crew, and answers once the mission ends or waits for a person."""
    work = given.model_copy(update={"stream": None, "stream_options": None})
    mission_id = await change(
        actor, lambda tx: run_crew(ctx, tx, actor, work.model, work.task()).id, work
    )
    if given.stream:
        with_usage = bool(given.stream_options and given.stream_options.include_usage)
        events = _events(ctx, stopping, mission_id, with_usage)
        headers = {**change.response.headers, "X-Accel-Buffering": "no"}
        return StreamingResponse(events, 200, headers, "text/event-stream")
    await await_mission(ctx, mission_id, LONGEST_WAIT, stopping)
    completion = await ctx.read(_completion, mission_id)
    if completion.countersign.status == MissionStatus.FAILED:
        text = completion.choices[0].message.content
        return problem(OPENAI, 502, text, change.response.headers, code=_FAILED)
    return completion


async def _events(
    ctx: AppContext, stopping: asyncio.Event, mission_id: str, with_usage: bool
) -> AsyncIterator[str]:
    """The text comes in one piece: until the mission ends, it may yet need an approval."""
    mission = await ctx.db.read(lambda tx: tx.missions.need(mission_id))
    head = _head(mission) | {"object": "chat.completion.chunk"}

    def chunk(delta: dict[str, str], finish: str | None = None, **more: object) -> str:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
        return _event(head | {"choices": choices} | more)

    yield chunk({"role": "assistant", "content": ""})
    while not (await await_mission(ctx, mission_id, _HEARTBEAT, stopping) or stopping.is_set()):
        yield ": working\n\n"
    completion = await ctx.read(_completion, mission_id)
    text = completion.choices[0].message.content
    if completion.countersign.status == MissionStatus.FAILED:
        yield _event(openai_problem(502, text, _FAILED).model_dump())
        return
    yield chunk({"content": text})
    yield chunk({}, "stop", countersign=completion.countersign.model_dump())
    if with_usage:
        yield _event(head | {"choices": [], "usage": completion.usage.model_dump()})
    yield "data: [DONE]\n\n"


def _event(data: dict[str, Any]) -> str:
    return f"data: {json.dumps(data)}\n\n"


def _head(mission: Mission) -> dict[str, Any]:
    created = int(mission.created_at.timestamp())
    return {"id": f"chatcmpl-{mission.id}", "created": created, "model": mission.crew}


def _completion(ctx: AppContext, tx: Transaction, mission_id: str) -> shapes.Completion:
    outcome = mission_outcome(tx, mission_id)
    mission, calls = outcome.mission, outcome.calls
    completed = mission.status == MissionStatus.COMPLETED and not mission.erased_at
    result = outcome.result if completed else None
    url = receipt_url(ctx, mission) if outcome.receipt else None
    footer = [f"Mission {mission.id}", dollars(mission.known_cost)]
    footer += [OFFLINE_LABEL.capitalize()] * used_offline(tx, mission.id)
    footer += [f"Receipt {url}"] if url else []
    text = result or (
        _why_waiting(ctx, outcome) if mission.status in LIVE else _why_no_result(outcome)
    )
    reply = shapes.Reply(role="assistant", content=f"{text}\n\n{' · '.join(footer)}")
    read, written = sum(c.input_tokens for c in calls), sum(c.output_tokens for c in calls)
    cached = shapes.PromptDetails(cached_tokens=sum(call.cached_tokens for call in calls))
    return shapes.Completion(
        **_head(mission),
        object="chat.completion",
        choices=[shapes.CompletionChoice(index=0, message=reply, finish_reason="stop")],
        usage=shapes.Usage(
            prompt_tokens=read,
            completion_tokens=written,
            total_tokens=read + written,
            prompt_tokens_details=cached,
        ),
        countersign=shapes.MissionFacts(
            mission=mission.id,
            status=mission.status,
            result=result,
            approvals=[approval.id for approval in outcome.pending],
            receipt_url=url,
        ),
    )


def _why_no_result(outcome: MissionOutcome) -> str:
    mission = outcome.mission
    if mission.erased_at:
        return "This mission has ended, and its content was erased."
    if mission.status == MissionStatus.COMPLETED:
        return "Nothing new to report."
    if mission.status == MissionStatus.REJECTED:
        return "An approver rejected the result. Nothing was released."
    verb = "failed" if mission.status == MissionStatus.FAILED else "was cancelled"
    return f"{mission.crew} {verb}: {sentence(outcome.reason or '')}"


def _why_waiting(ctx: AppContext, outcome: MissionOutcome) -> str:
    base = ctx.settings.base_url
    lines = [
        f"This waits for approval by {policy_of(one).who(one.escalated)}. "
        f"It can be decided at {base}/approvals/{one.id} or on its card in chat."
        for one in outcome.pending
    ]
    if outcome.over_budget:
        lines.append("This waits for budget. An admin can grant more: countersign budget grant.")
    later = f"The result will be at {base}/api/v1/missions/{outcome.mission.id}"
    return "\n".join(["There is no answer yet.", *(lines or ["The crew is still at work."]), later])
