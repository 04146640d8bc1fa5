"""What a model adapter does for core. It makes one attempt; core records, retries and budgets."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Protocol

from core.base.codec import Json
from core.base.files import File


@dataclass(frozen=True, kw_only=True)
class ToolOffer:
    name: str
    description: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class ToolRequest:
    id: str
    name: str
    arguments: str
    """JSON as the model wrote it, so possibly broken."""


@dataclass(frozen=True)
class UserTurn:
    text: str


@dataclass(frozen=True, kw_only=True)
class ModelTurn:
    text: str
    tool_requests: tuple[ToolRequest, ...] = ()
    native: Json | None = None
    """The message as the server sent it. Some servers want it back unchanged."""
    model: str = ""
    """Whose `native` this is. Another model gets the text and the tool requests instead."""


@dataclass(frozen=True, kw_only=True)
class ToolTurn:
    request: ToolRequest
    text: str
    failed: bool = False


Turn = UserTurn | ModelTurn | ToolTurn


@dataclass(frozen=True, kw_only=True)
class ModelRequest:
    name: str
    """The step's name, which also names its schema."""
    system: str
    """The part that is the same from mission to mission. It already spells out the schema."""
    turns: tuple[Turn, ...]
    schema: Mapping[str, Any]
    """Empty for an answer in plain text."""
    tools: tuple[ToolOffer, ...] = ()
    must_call: bool = False
    """The answer is to be a call of one of the tools."""
    temperature: float | None = None
    stream: bool = False
    """Someone may watch the answer being written. A server that cannot stream is not asked to."""


TextSoFar = Callable[[], str]
"""What the model has written until now. May block, so call it on a thread, one call at a time."""


@dataclass(frozen=True, kw_only=True)
class Usage:
    input_tokens: int = 0
    """All of the prompt, the cached part included."""
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    estimated: bool = False
    """The server reported nothing, so these come from the lengths."""


@dataclass(frozen=True, kw_only=True)
class ModelAnswer:
    turn: ModelTurn
    usage: Usage
    raw: bytes = field(repr=False)


class ModelError(Exception):
    """The message names the cause, with the provider's reason, and continues "…not done: "."""

    def __init__(
        self, message: str, *, remedy: str = "", raw: bytes = b"", usage: Usage | None = None
    ) -> None:
        super().__init__(message)
        self.remedy = remedy
        """A whole sentence."""
        self.raw = raw
        self.usage = usage
        """Set when the failed attempt is billed all the same."""


class ModelBusy(ModelError):
    """A 429, a 5xx or a network failure. Try again, after `wait` seconds if that is set."""

    wait: float | None = None
    overloaded: bool = False
    """The server is up and turns requests away, which often lasts for a minute."""


class BadAnswer(ModelError):
    """Empty or cut off. Another attempt or two may do better."""


class RequestAdjusted(ModelError):
    """The server refused a part of the request, which `prepare` now leaves out. Try at once."""


class ModelRefused(ModelError):
    """Repeating will not help: a wrong key, an unknown model, a prompt that is too long."""


@dataclass(frozen=True, kw_only=True)
class Profile:
    context_tokens: int
    small: bool = False
    """It is asked short, single questions."""


class Model(Protocol):
    @property
    def name(self) -> str:
        """As the provider spells it."""

    @property
    def max_output_tokens(self) -> int:
        """The longest answer to expect. Budgets set this much aside for a call."""

    async def profile(self) -> Profile:
        """From the settings and from what the server says of itself. Raises nothing."""

    def prepare(self, request: ModelRequest) -> bytes:
        """The exact body to send. It holds no key."""

    async def send(
        self, request: ModelRequest, body: bytes, follow: Callable[[TextSoFar], None] | None = None
    ) -> ModelAnswer:
        """Raises only `ModelError`. `follow` is called at the start."""

    def price(self, usage: Usage) -> Decimal | None:
        """In US dollars; None when the price is unknown. The first call may block."""


class Models(Protocol):
    @property
    def configured(self) -> bool:
        """False when the offline responder serves."""

    def chain(self, name: str | None) -> list[Model]:
        """The named model, or the default one, and then its fallbacks.

        The name "triage" gives the default model unless a cheaper one is configured. Any other
        unknown name raises `BadSetting`.
        """

    async def close(self) -> None: ...


@dataclass(frozen=True)
class Transcript:
    text: str
    usage: Usage | None = None


class Transcriber(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def is_billed(self) -> bool: ...

    async def transcribe(self, audio: File) -> Transcript:
        """One attempt. Raises only `ModelError`."""
