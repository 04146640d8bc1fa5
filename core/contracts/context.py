"""What every use case gets besides its transaction, and one attempt at a job."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Concatenate, NoReturn, ParamSpec, Protocol, TypeVar
from weakref import WeakValueDictionary

from storage.conditions import Query
from storage.database import Database
from storage.runner import Superseded, check_attempt, finish_job
from storage.tables.jobs import Job
from storage.transaction import Transaction

if TYPE_CHECKING:
    # A listing uses none of the services, so it should not wait for their imports.
    from core.base.masking import Masker
    from core.base.signing import Signer
    from core.contracts.chat import ChatAdapter
    from core.contracts.crew import Crew
    from core.contracts.documents import Documents
    from core.contracts.effects import Webhooks
    from core.contracts.mail import Mailer
    from core.contracts.models import Models, Transcriber, Usage
    from core.contracts.settings import Settings
    from core.contracts.skills import Skills
    from core.contracts.tool_rules import ToolRules
    from core.contracts.tools import Tool

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Crews(Protocol):
    def all(self) -> Mapping[str, Crew]: ...

    def problems(self) -> Mapping[str, str]:
        """What is wrong with each crew file that could not be loaded, by crew name."""


class Tools(Protocol):
    async def get(self, name: str) -> Tool | None: ...

    async def all(self) -> Mapping[str, Tool]: ...


@dataclass(frozen=True, kw_only=True)
class Services:
    """What the gateway builds at its start and hands to core."""

    crews: Crews
    skills: Skills
    documents: Documents
    tools: Tools
    tool_rules: ToolRules
    models: Models
    transcriber: Transcriber | None
    price_of: Callable[[str, Usage], Decimal | None]
    """For a provider's model that a tool calls. May block."""
    signer: Signer
    masker: Masker
    webhooks: Webhooks
    mail: Mailer
    discard_work: Callable[[str], None]
    """Deletes the work folder that a mission left in the sandbox. Blocks."""
    clear_home: Callable[[Collection[str], Callable[[str], bool]], list[str]]
    """Deletes these missions' saved eval cases, and names the files that pass the test. Blocks."""


@dataclass(kw_only=True)
class LiveState:
    """What changes while the process runs. None of it is stored."""

    connected: dict[str, ChatAdapter] = field(default_factory=dict)
    outages: dict[str, str] = field(default_factory=dict)
    """Why each platform that is switched on but not connected is down."""
    mail_outages: dict[str, str] = field(default_factory=dict)
    """Why each mailbox that is not being watched is not, by its address."""
    standing_by: str | None = None
    """Why this gateway does not have the chats, if it shares a database and does not lead."""
    demo_url: str = ""
    """Where this process serves the site with planted bugs, if it does."""
    _sending: WeakValueDictionary[str, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    def sending_to(self, room: str) -> asyncio.Lock:
        """Held from the first request for a post until all its messages' ids are stored."""
        return self._sending.setdefault(room, asyncio.Lock())


@dataclass(kw_only=True)
class AppContext:
    db: Database
    settings: Settings
    services: Services
    live: LiveState = field(default_factory=LiveState)

    def with_settings(self, **changes: Any) -> AppContext:
        return replace(self, settings=self.settings.model_copy(update=changes))

    def with_services(self, **changes: Any) -> AppContext:
        return replace(self, services=replace(self.services, **changes))

    async def read(
        self,
        use_case: UseCase[Arguments, Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        return await self.db.read(lambda tx: use_case(self, tx, *args, **kwargs))

    async def write(
        self,
        use_case: UseCase[Arguments, Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """Run a use case as one transaction. If it raises, nothing has changed."""
        return await self.db.write(lambda tx: use_case(self, tx, *args, **kwargs))

    async def write_about(
        self,
        subject: str,
        use_case: UseCase[Arguments, Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """The same, but on PostgreSQL it runs beside the writes about other subjects."""
        return await self.db.write(lambda tx: use_case(self, tx, *args, **kwargs), subject=subject)


UseCase = Callable[Concatenate[AppContext, Transaction, Arguments], Result]
Reads = Callable[["Attempt", Transaction], Iterable[Query]]
Function = TypeVar("Function")
_READS: dict[object, Reads] = {}


def reads_ahead(rows: Reads) -> Callable[[Function], Function]:
    """When an attempt runs the use case, these rows come in the statement that checks its job."""

    def declare(use_case: Function) -> Function:
        _READS[use_case] = rows
        return use_case

    return declare


@dataclass(frozen=True, kw_only=True)
class Attempt:
    ctx: AppContext
    job: Job
    person: str
    crew: str
    """"triage" for an inbox item's job."""
    may_reuse: bool = True
    """False if its log is known to hold no answer of a model that it could use again."""

    @property
    def log(self) -> str:
        """The mission or inbox item that the work is recorded under."""
        return self.job.subject

    async def write(
        self,
        use_case: UseCase[Arguments, Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        def work(tx: Transaction) -> Result:
            self._check(tx, use_case)
            return use_case(self.ctx, tx, *args, **kwargs)

        return await self.ctx.db.write(work, subject=self.job.subject)

    async def finish(
        self,
        use_case: UseCase[Arguments, object],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> NoReturn:
        """The job's last write. The job ends in the same commit, and this returns to the runner."""

        def work(tx: Transaction) -> None:
            self._check(tx, use_case)
            use_case(self.ctx, tx, *args, **kwargs)
            finish_job(tx, self.job)

        await self.ctx.db.write(work, subject=self.job.subject)
        raise Superseded

    def _check(self, tx: Transaction, use_case: object) -> None:
        wanted = [tx.jobs.ahead(id=self.job.id), tx.events.ahead("-seq", 1, log=self.log)]
        if more := _READS.get(use_case):
            wanted += more(self, tx)
        tx.read_ahead(*wanted)
        check_attempt(tx, self.job)
