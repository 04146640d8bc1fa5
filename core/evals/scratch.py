"""The real engine on a scratch database, with stub tools. It reaches no chat and no webhook."""

import asyncio
import copy
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path

from core.base.codec import Json
from core.base.errors import Refusal
from core.base.scratch import scratch_folder
from core.base.signing import Signer
from core.contracts.context import AppContext, LiveState, Tools
from core.contracts.crew import Crew
from core.contracts.models import Model, Models, Usage
from core.contracts.tool_rules import ToolRules
from core.contracts.tools import Tool, ToolContext
from core.models.budgets import OverBudget, add_spend, has_room
from core.models.calls import total_cost
from core.people.directory import prepare_identities
from core.runtime.jobs import make_runner
from core.services.waiting import wait_until
from storage.copying import scratch_database
from storage.runner import UNFINISHED
from storage.tables.missions import CHILD, ModelCall
from storage.transaction import Transaction

_SCRATCH_LOG = "rehearsal"

SELF_CONTAINED = ("deadline_create", "document_extract", "trade_journal", "trade_ticket")
"""They compute from what their context gives them, so in a replay they can really run."""

Answer = Callable[[str, ToolContext, Json], Awaitable[Json]]


@dataclass(frozen=True)
class FixedCrews:
    crews: Mapping[str, Crew]

    def all(self) -> Mapping[str, Crew]:
        return self.crews

    def problems(self) -> Mapping[str, str]:
        return {}


@dataclass(frozen=True)
class FixedModels:
    """One chain for every step, whichever model it names. With none, the offline responder."""

    models: tuple[Model, ...] = ()

    @property
    def configured(self) -> bool:
        return bool(self.models)

    def chain(self, name: str | None) -> list[Model]:
        return list(self.models)

    async def close(self) -> None:
        """Whoever made the models closes them."""


def only_model(ctx: AppContext, name: str | None) -> Models:
    """Without its fallbacks, whose answers would be counted as its own. Raises `BadSetting`."""
    return (
        ctx.services.models if name is None else FixedModels((ctx.services.models.chain(name)[0],))
    )


@asynccontextmanager
async def own_jobs(ctx: AppContext) -> AsyncIterator[AppContext]:
    """What is queued through the context that this gives is run by it, and by no other.

    Its tools are stubs, so today's rules for tools neither hold them up nor count them.
    """
    quiet = ctx.with_settings(
        after_approval={},
        mail={},
        memory=ctx.settings.memory.model_copy(update={"propose": False}),
        switched_on=frozenset(),
    ).with_services(tool_rules=ToolRules())
    apart = replace(quiet, db=copy.copy(ctx.db), live=LiveState(demo_url=ctx.live.demo_url))
    runner = make_runner(apart)
    apart.db.holder = runner.id
    running = asyncio.create_task(runner.run())
    running.add_done_callback(lambda _: runner.present.set())
    try:
        # Until it holds its lock, others would take what is reserved for it.
        await runner.present.wait()
        if running.done():
            running.result()
        yield apart
    finally:
        running.cancel()
        with suppress(asyncio.CancelledError):
            await running


@asynccontextmanager
async def scratch_context(ctx: AppContext, start: datetime) -> AsyncIterator[AppContext]:
    """On an empty database whose clock begins at `start`, with a key that signs nothing else."""
    began = time.monotonic()

    def clock() -> datetime:
        return start + timedelta(seconds=time.monotonic() - began)

    with scratch_folder(Path(tempfile.gettempdir()), ctx.services.signer.path.parent) as folder:
        db = await asyncio.to_thread(scratch_database, folder, clock)
        try:
            await asyncio.to_thread(prepare_identities, db)
            signer = Signer(folder / "scratch.key")
            async with own_jobs(replace(ctx.with_services(signer=signer), db=db)) as scratch:
                yield scratch
        finally:
            await asyncio.to_thread(db.close)


async def settled(scratch: AppContext, subject: str) -> None:
    """Wait until a mission or an inbox item has ended, or waits for people."""

    def idle(tx: Transaction) -> bool:
        children = (child.id for child in tx.missions.all(parent=subject, relation=CHILD))
        return not tx.jobs.count(subject=(subject, *children), status=UNFINISHED)

    await wait_until(scratch, ["jobs"], idle)


async def require_budget(ctx: AppContext, model: Model) -> None:
    """These calls cost real money, so the day's and the month's budgets hold for them."""
    priced = await asyncio.to_thread(model.price, Usage()) is not None
    try:
        await ctx.write(has_room, _SCRATCH_LOG, priced)
    except OverBudget as over:
        raise Refusal(f"No model was asked: {over.words} is used up.") from None


def charge(ctx: AppContext, tx: Transaction, calls: list[ModelCall]) -> Decimal | None:
    """Count a scratch run's calls towards the real budgets. Returns their cost, if it is known."""
    billed = [call for call in calls if call.input_tokens or call.output_tokens]
    for call in billed:
        add_spend(ctx, tx, _SCRATCH_LOG, call.cost, call.input_tokens + call.output_tokens)
    return total_cost([call.cost for call in billed])


@dataclass(frozen=True)
class StubTools:
    """No call needs an approval or a working provider, because none has an effect."""

    answer: Answer
    names: Collection[str]
    """Those that a step with every tool is offered."""
    real: Tools | None = None
    """Where the descriptions and schemas come from. Only a model that is asked needs them."""

    async def get(self, name: str) -> Tool:
        async def run(context: ToolContext, arguments: Json) -> Json:
            return await self.answer(name, context, arguments)

        bare = Tool(name=name, description=name, arguments={"type": "object"}, result={}, run=run)
        if self.real is None or (real := await self.real.get(name)) is None:
            return bare
        return replace(bare, description=real.description, arguments=real.arguments)

    async def all(self) -> Mapping[str, Tool]:
        return {name: await self.get(name) for name in self.names}


async def compute(real: Tools, name: str, context: ToolContext, arguments: Json) -> Json | None:
    """None for a tool that would have to reach outside."""
    tool = await real.get(name) if name in SELF_CONTAINED else None
    return await tool.run(context, arguments) if tool else None
