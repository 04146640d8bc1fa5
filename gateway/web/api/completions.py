"""/v1: OpenAI's Chat Completions, in which a crew is a model and a completion is a mission."""

import asyncio
import json
from collections.abc import AsyncIterator
from typing import Any, Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field, field_validator
from starlette.responses import StreamingResponse

from core.base.errors import refused_as
from core.base.wording import dollars, sentence
from core.contracts.context import AppContext
from core.contracts.crew import Crew
from core.contracts.events import Quote
from core.missions.start import crews_for, find_crew
from core.models.calls import OFFLINE_LABEL, used_offline
from core.receipts.issuing import receipt_url
from core.records.policy import policy_of
from core.services.mission_status import MissionOutcome, await_mission, mission_outcome
from core.services.tasks import NoSuchCrew, Task, run_crew
from gateway.web.api.auth import Asker, TheContext, caller
from gateway.web.api.dependencies import Change, Stopping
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


class TextPart(BaseModel):
    type: Literal["text"]
    text: str


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[TextPart] | None = None

    @field_validator("content", mode="before")
    @classmethod
    def _only_text(cls, content: Any) -> Any:
        parts = content if isinstance(content, list) else []
        if any(isinstance(part, dict) and part.get("type") != "text" for part in parts):
            raise ValueError("only text is read here. Send files to POST /api/v1/missions")
        return content

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content)
        return self.content or ""


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class CompletionRequest(BaseModel):
    """Other fields, such as temperature, are ignored: the crew's file decides those."""

    model: str = Field(max_length=200, description="A crew's name.", examples=["assistant"])
    messages: list[ChatMessage] = Field(
        min_length=1,
        max_length=1000,
        description="The last is the user's request. All before it are quoted material.",
    )
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    n: Literal[1] | None = None
    tools: list[Any] | None = Field(None, description="Refused unless empty.")
    response_format: dict[str, Any] | None = Field(None, description="Only the type text.")

    @field_validator("messages")
    @classmethod
    def _ends_with_the_user(cls, messages: list[ChatMessage]) -> list[ChatMessage]:
        if messages[-1].role != "user":
            raise ValueError("the last message is the request, so give it the role user")
        return messages

    @field_validator("tools")
    @classmethod
    def _no_tools(cls, tools: list[Any] | None) -> list[Any] | None:
        if tools:
            raise ValueError("a crew uses its own tools and cannot call yours. Leave them out")
        return tools

    @field_validator("response_format")
    @classmethod
    def _plain_answer(cls, wanted: dict[str, Any] | None) -> dict[str, Any] | None:
        if wanted and wanted.get("type") != "text":
            raise ValueError("the crew's file decides the form of its result. Leave this out")
        return wanted

    def task(self) -> Task:
        *earlier, last = self.messages
        quotes = (
            Quote(f"earlier message {number} ({message.role})", message.text)
            for number, message in enumerate(earlier, 1)
        )
        return Task(text=last.text, quotes=tuple(quote for quote in quotes if quote.text))


class PromptDetails(BaseModel):
    cached_tokens: int


class Usage(BaseModel):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    prompt_tokens_details: PromptDetails


class MissionFacts(BaseModel):
    mission: str
    status: MissionStatus
    result: str | None = Field(description="The result alone. Null until one is handed over.")
    approvals: list[str] = Field(description="Those that it waits for.")
    receipt_url: str | None


class Reply(BaseModel):
    role: Literal["assistant"]
    content: str


class CompletionChoice(BaseModel):
    index: int
    message: Reply
    finish_reason: Literal["stop"]


class Completion(BaseModel):
    id: str
    object: Literal["chat.completion"]
    created: int
    model: str
    choices: list[CompletionChoice]
    usage: Usage
    countersign: MissionFacts


class CrewModel(BaseModel):
    id: str
    object: Literal["model"]
    created: int
    owned_by: str
    description: str


class CrewModels(BaseModel):
    object: Literal["list"]
    data: list[CrewModel]


@router.get("/models", dependencies=[caller("read", "ask")])
async def list_models(ctx: TheContext) -> CrewModels:
    """Needs `read` or `ask`. Each crew is a model."""
    crews = await ctx.read(crews_for, None)
    return CrewModels(object="list", data=[_as_model(crew) for crew in crews.values()])


@router.get("/models/{model}", dependencies=[caller("read", "ask")])
async def get_model(ctx: TheContext, model: str) -> CrewModel:
    """Needs `read` or `ask`."""
    with refused_as(NoSuchCrew):
        return _as_model(await ctx.read(find_crew, model, None))


def _as_model(crew: Crew) -> CrewModel:
    return CrewModel(
        id=crew.name,
        object="model",
        created=0,
        owned_by="countersign",
        description=crew.description,
    )


@router.post(
    "/chat/completions",
    response_model=Completion,
    responses={
        200: {"content": {"text/event-stream": {"schema": {"type": "string"}}}},
        502: {"description": "The mission failed."},
    },
)
async def create_chat_completion(
    ctx: TheContext, actor: Asker, change: Change, stopping: Stopping, given: CompletionRequest
) -> Completion | Response:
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


def _completion(ctx: AppContext, tx: Transaction, mission_id: str) -> Completion:
    outcome = mission_outcome(tx, mission_id)
    mission, calls = outcome.mission, outcome.calls
    completed = mission.status == MissionStatus.COMPLETED and not mission.erased_at
    result = outcome.result if completed else None
    url = receipt_url(ctx, mission) if outcome.receipt else None
    footer = [f"Mission {mission.id}", dollars(mission.cost, mission.unpriced_tokens)]
    footer += [OFFLINE_LABEL.capitalize()] * used_offline(tx, mission.id)
    footer += [f"Receipt {url}"] if url else []
    text = result or (
        _why_waiting(ctx, outcome) if mission.status in LIVE else _why_no_result(outcome)
    )
    reply = Reply(role="assistant", content=f"{text}\n\n{' · '.join(footer)}")
    read, written = sum(c.input_tokens for c in calls), sum(c.output_tokens for c in calls)
    cached = PromptDetails(cached_tokens=sum(call.cached_tokens for call in calls))
    return Completion(
        **_head(mission),
        object="chat.completion",
        choices=[CompletionChoice(index=0, message=reply, finish_reason="stop")],
        usage=Usage(
            prompt_tokens=read,
            completion_tokens=written,
            total_tokens=read + written,
            prompt_tokens_details=cached,
        ),
        countersign=MissionFacts(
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
