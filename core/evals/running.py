"""Runs cases on scratch databases. Only the measurements and the spend reach the real one."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime

from core.chat.addresses import Address
from core.desk import Desk
from core.evals.cases import Case, Suite
from core.evals.results import keep_run
from core.evals.staging import ASKER, begin_case, faults_of
from core.evals.timing import MORNING
from core.missions.threads import CHILD, threads_of
from core.models.contract import Json
from core.models.offline import OFFLINE
from core.people.identity import Actor, require_admin
from core.replay.stage import charge, only_model, require_budget, scratch, settled
from core.replay.tools import StandIns, compute
from core.settings import ChannelSettings, Limits, PersonSettings
from core.tools.contract import ToolContext, ToolFailed
from core.trust.recording import CORRECTIONS
from storage.tables.evals import EvalResult, EvalRun
from storage.tables.missions import ModelCall
from storage.transaction import Transaction

AT_ONCE = 4


@dataclass(frozen=True)
class _Entry:
    suite: str
    labelled_by: str
    case: Case
    address: Address


async def run_evals(
    desk: Desk,
    actor: Actor,
    suites: Mapping[str, Suite],
    *,
    model: str | None = None,
    at_once: int = AT_ONCE,
    on_result: Callable[[EvalResult], None] = lambda result: None,
) -> tuple[EvalRun, list[EvalResult]]:
    require_admin(actor, "run evals")
    cast = replace(desk, models=only_model(desk, model))
    door = next(name for name, platform in desk.platforms.items() if platform.reads_outbox)
    today = desk.db.clock().astimezone(desk.zone).date()
    days: dict[date, list[_Entry]] = defaultdict(list)
    listed = [(name, suite, case) for name, suite in suites.items() for case in suite.cases]
    for number, (name, suite, case) in enumerate(listed):
        entry = _Entry(name, suite.labelled_by, case, Address(door, f"case{number}"))
        days[case.today or suite.today or today].append(entry)
    results = []
    for day, entries in days.items():
        results += await _run_day(cast, day, entries, asyncio.Semaphore(at_once), on_result)
    name = OFFLINE
    if cast.models.configured:
        steps = {None if case.crew else "triage" for _, _, case in listed}
        name = " and ".join(sorted({cast.models.chain(step)[0].name for step in steps}))
    return await desk.write(keep_run, name, results), results


async def _run_day(
    desk: Desk,
    day: date,
    entries: Sequence[_Entry],
    turns: asyncio.Semaphore,
    on_result: Callable[[EvalResult], None],
) -> list[EvalResult]:
    cases = {entry.address: entry.case for entry in entries}

    async def answer(tool: str, context: ToolContext, arguments: Json) -> Json:
        threads = await stage.db.read(lambda tx: threads_of(tx, context.mission, cards=True))
        for canned in cases[threads[0].address].tools:
            if canned.tool == tool and canned.arguments.items() <= arguments.items():
                if canned.result is None:
                    raise ToolFailed(canned.error)
                return canned.result
        if (computed := await compute(desk.tools, tool, context, arguments)) is None:
            raise ToolFailed(f"The case has no result for this call of {tool}.")
        return computed

    async def run(entry: _Entry) -> EvalResult:
        async with turns:
            if desk.models.configured:
                await require_budget(desk, desk.models.chain(None)[0])
            if log := await stage.write(begin_case, entry.case, entry.address):
                await settled(stage, log)
            calls, corrections = await stage.read(_effort, log or "")
            result = EvalResult(
                suite=entry.suite,
                name=entry.case.name,
                labelled_by=entry.labelled_by,
                faults=await stage.read(faults_of, entry.case, log),
                corrections=corrections,
                cost=await desk.write(charge, calls),
                latency_ms=sum(call.latency_ms for call in calls),
            )
        on_result(result)
        return result

    # With `confirm`, what triage proposes waits for a tap that never comes, and so never runs.
    channels = {
        str(address): ChannelSettings(listen="all", confirm=True, instructions=case.instructions)
        for address, case in cases.items()
    }
    settings = {
        "people": {ASKER: PersonSettings(roles=("member", "approver"), local=True)},
        "channels": channels,
        "limits": Limits(requests_per_minute=len(cases)),
    }
    names = dict.fromkeys(canned.tool for case in cases.values() for canned in case.tools)
    cast = replace(
        desk,
        rules=desk.rules.model_copy(update=settings),
        timezone=desk.zone,
        tools=StandIns(answer, names, desk.tools),
    )
    async with scratch(cast, datetime.combine(day, MORNING, desk.zone)) as stage:
        running = [asyncio.create_task(run(entry)) for entry in entries]
        try:
            return await asyncio.gather(*running)
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)


def _effort(desk: Desk, tx: Transaction, log: str) -> tuple[list[ModelCall], int]:
    logs = (log, *(child.id for child in tx.missions.all(parent=log, relation=CHILD)))
    return tx.model_calls.all(log=logs), tx.events.count(log=logs, kind=CORRECTIONS)
