"""The part of OpenAI's Chat Completions protocol that a crew can honour."""

from typing import Any, Literal

from pydantic import BaseModel, Field, field_validator

from core.contracts.events import Quote
from core.services.tasks import Task
from storage.statuses import MissionStatus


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
