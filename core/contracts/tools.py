"""What a tool is, and all that it may reach."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Concatenate, Literal, ParamSpec, Protocol, TypeVar
from zoneinfo import ZoneInfo

from core.base.codec import Json
from core.base.files import File
from core.contracts.models import Usage

EVERY_TOOL = "*"
"""In a step's list of tools: all that are available."""
MOST_CHILDREN = 3

P = ParamSpec("P")
T = TypeVar("T")


class ToolFailed(Exception):
    """The message goes to the agent and onto the receipt. It names the cause and the remedy."""


@dataclass(frozen=True, kw_only=True)
class ProviderReply:
    status: int
    body: bytes = field(repr=False)
    media_type: str = ""
    usage: Usage | None = None


class ToolContext(Protocol):
    """What any tool may need. Core records, masks and budgets what goes through here.

    Its methods may raise exceptions that are not `Exception`s, to pause or stop the mission.
    Let those pass.
    """

    @property
    def mission(self) -> str: ...

    @property
    def now(self) -> datetime: ...

    @property
    def timezone(self) -> ZoneInfo:
        """The requester's."""

    @property
    def callable_tools(self) -> Sequence[str]:
        """The step's other tools that need no approval, or that a rule may allow."""

    async def call_tool(self, name: str, arguments: Json) -> Json:
        """Run another tool under its own guards and with its own row. Raises `ToolFailed`."""

    async def file(self, name: str) -> File:
        """An attachment of the request, or a file that a tool added. Raises `ToolFailed`."""

    async def add_file(self, file: File, *, post: bool = False) -> str:
        """Keep a file with the mission, and return the name that it got.

        With `post` it goes to the thread at once. Without, only if a deliverable names it.
        """

    async def require_approval(
        self,
        kind: Literal["FORM_ACTION", "REPORT_EXPORT"],
        *,
        fields: Mapping[str, str],
        body: str,
        data: Json | None = None,
        warnings: Sequence[str] = (),
        files: Sequence[File] = (),
    ) -> None:
        """Return if exactly this content was approved; raise `ToolFailed` if it was rejected.

        Otherwise the mission pauses, and the tool runs again from its start after the decision.
        `data` is not shown, but counts as content. `warnings` and `files` are shown, and do not.
        """

    async def ask_provider(
        self,
        provider: str,
        request: Json,
        send: Callable[[Json], Awaitable[ProviderReply]],
        *,
        model: str = "",
    ) -> ProviderReply:
        """Call `send` with the masked `request`, and record both sides.

        Keys and file bytes stay out of `request`: `send` adds them. With `model`, the call counts
        towards the budgets.
        """

    def use(
        self, service: Callable[Concatenate[Any, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call a service of core, such as those in `core.engine.tools.services`, for this call."""


@dataclass(frozen=True, kw_only=True)
class Tool:
    name: str
    description: str
    arguments: Mapping[str, Any]
    """JSON Schema. Core validates the arguments before `run`."""
    result: Mapping[str, Any]
    """JSON Schema of an object. Core validates the result after `run`."""
    run: Callable[[ToolContext, Json], Awaitable[Json]]
    received: Callable[[Json], Json] | None = None
    """Valid arguments as `run` will have converted them, for the rules. Raises `ToolFailed`.

    Without it, the rules see them with the schema's defaults.
    """
    repeatable: bool = False
    """Running it again after a crash does no harm."""
    reads_state: bool = False
    """Its result is our own present state, so a revision or a linked mission asks again."""
    gated: bool = False
    """Each call waits for a `TOOL_CALL` approval."""
    url_arguments: tuple[str, ...] = ()
    """Arguments that hold a URL to fetch. One that the model made up needs an approval."""
    reads_web: bool = False
    """URLs in its result may be fetched without an approval."""
    timeout: float = 60
    unavailable: str = ""
    """What is missing and the remedy. Such a tool is not offered to a model."""
