"""A desk that runs the real engine on jobs of its own, and reaches no chat and no webhook."""

import asyncio
import copy
import tempfile
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path

from core.desk import Desk
from core.errors import Refusal
from core.jobs import make_runner
from core.missions.crew import Crew
from core.missions.threads import CHILD
from core.models.budgets import OverBudget, add_spend, has_room
from core.models.contract import Model, Models, Usage
from core.models.ledger import total_cost
from core.people.identity import prepare_identities
from core.receipts.signing import Signer
from storage.scratch import scratch_database
from storage.statuses import JobStatus
from storage.tables.missions import ModelCall
from storage.transaction import Transaction

_OFF_STAGE = "rehearsal"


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


def only_model(desk: Desk, name: str | None) -> Models:
    """Without its fallbacks, whose answers would be counted as its own. Raises `BadSetting`."""
    return desk.models if name is None else FixedModels((desk.models.chain(name)[0],))


@asynccontextmanager
async def own_jobs(desk: Desk) -> AsyncIterator[Desk]:
    """What is queued through the desk that this gives is run by that desk, and by no other."""
    silent = {
        "after_approval": {},
        "memory": desk.rules.memory.model_copy(update={"propose": False}),
    }
    apart = replace(
        desk,
        db=copy.copy(desk.db),
        rules=desk.rules.model_copy(update=silent),
        switched_on=frozenset(),
        connected={},
        outages={},
    )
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
async def scratch(desk: Desk, start: datetime) -> AsyncIterator[Desk]:
    """On an empty database whose clock begins at `start`, with a key that signs nothing else."""
    began = time.monotonic()

    def clock() -> datetime:
        return start + timedelta(seconds=time.monotonic() - began)

    with tempfile.TemporaryDirectory(prefix="countersign-") as folder:
        db = await asyncio.to_thread(scratch_database, Path(folder), clock)
        try:
            await asyncio.to_thread(prepare_identities, db)
            signer = Signer(Path(folder) / "scratch.key")
            async with own_jobs(replace(desk, db=db, signer=signer)) as stage:
                yield stage
        finally:
            await asyncio.to_thread(db.close)


async def settled(stage: Desk, subject: str) -> None:
    """Wait until a mission or an inbox item has ended, or waits for people."""

    def busy(tx: Transaction) -> int:
        children = (child.id for child in tx.missions.all(parent=subject, relation=CHILD))
        live = (JobStatus.QUEUED, JobStatus.RUNNING)
        return tx.jobs.count(subject=(subject, *children), status=live)

    with stage.db.watching("jobs") as changed:
        while await stage.db.read(busy):
            await changed.wait()
            changed.clear()


async def require_budget(desk: Desk, model: Model) -> None:
    """A rehearsal's calls cost real money, so the day's and the month's budgets hold for it."""
    priced = await asyncio.to_thread(model.price, Usage()) is not None
    try:
        await desk.write(has_room, _OFF_STAGE, priced)
    except OverBudget as over:
        raise Refusal(f"No model was asked: {over.words} is used up.") from None


def charge(desk: Desk, tx: Transaction, calls: list[ModelCall]) -> Decimal | None:
    """Count a rehearsal's calls towards the real budgets. Returns their cost, if it is known."""
    billed = [call for call in calls if call.input_tokens or call.output_tokens]
    for call in billed:
        add_spend(desk, tx, _OFF_STAGE, call.cost, call.input_tokens + call.output_tokens)
    costs = [call.cost for call in billed]
    return total_cost(costs)
