"""Everything that a use case needs besides its transaction."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING, Concatenate, ParamSpec, Protocol, TypeVar
from zoneinfo import ZoneInfo

from core.chat.contract import Capabilities, ChatAdapter
from core.external.contract import Webhooks
from core.masking import Masker
from core.models.contract import Models, Transcriber, Usage
from core.settings import Rules
from core.skills.skill import Skills
from core.tools.contract import Tool
from storage.database import Database
from storage.transaction import Transaction

if TYPE_CHECKING:
    from core.missions.crew import Crew
    from core.receipts.signing import Signer

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Crews(Protocol):
    def all(self) -> Mapping[str, "Crew"]: ...

    def problems(self) -> Mapping[str, str]:
        """What is wrong with each crew file that could not be loaded, by crew name."""


class Tools(Protocol):
    async def get(self, name: str) -> Tool | None: ...

    async def all(self) -> Mapping[str, Tool]: ...


@dataclass(kw_only=True)
class Desk:
    db: Database
    rules: Rules
    timezone: ZoneInfo | None
    """The team's, if the settings or the host name one."""
    platforms: Mapping[str, Capabilities]
    switched_on: frozenset[str]
    allowed: frozenset[str]
    """The accounts on the allow-lists, each as PLATFORM:USER."""
    crews: Crews
    skills: Skills
    tools: Tools
    models: Models
    price_of: Callable[[str, Usage], Decimal | None]
    """For a provider's model that a tool calls. May block."""
    signer: "Signer"
    masker: Masker
    webhooks: Webhooks
    base_url: str
    links_are_public: bool
    transcriber: Transcriber | None = None
    trusted_hosts: tuple[str, ...] = ()
    discard_work: Callable[[str], None]
    """Deletes the work folder that a mission left in the sandbox. Blocks."""
    demo_url: str = ""
    """Where this process serves the site with planted bugs, if it does."""
    connected: dict[str, ChatAdapter] = field(default_factory=dict)
    standing_by: str | None = None
    """Why this gateway does not have the chats, if it shares a database and does not lead."""
    outages: dict[str, str] = field(default_factory=dict)
    """Why each platform that is switched on but not connected is down."""

    @property
    def zone(self) -> ZoneInfo:
        return self.timezone or ZoneInfo("UTC")

    async def read(
        self,
        use_case: "UseCase[Arguments, Result]",
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        return await self.db.read(lambda tx: use_case(self, tx, *args, **kwargs))

    async def write(
        self,
        use_case: "UseCase[Arguments, Result]",
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """Run a use case as one transaction. If it raises, nothing has changed."""
        return await self.db.write(lambda tx: use_case(self, tx, *args, **kwargs))


UseCase = Callable[Concatenate[Desk, Transaction, Arguments], Result]
