"""Runs steps in order. A step that has finished is never run again for the same draft."""

import asyncio
from collections.abc import Sequence
from typing import Any

from core.base.audit import record_blob
from core.base.codec import Json
from core.base.urls import urls_in
from core.contracts.context import AppContext
from core.contracts.crew import Step
from core.contracts.tools import ToolFailed
from core.engine.agent import run_agent
from core.engine.offline_extraction import find_clues
from core.engine.run import Failure, Run
from core.engine.templates import render
from core.engine.tools.calls import call_tool, run_concurrently
from core.engine.tools.gate import Call
from core.models.offline import answer_offline, example_of
from core.records.progress import show_progress
from core.records.tool_calls import ToolRefused
from storage.tables.missions import StepResult
from storage.transaction import Transaction

MOST_ITEMS = 20


def variables(run: Run, outputs: Json) -> Json:
    today = run.mission.created_at.astimezone(run.zone).date()
    clues = find_clues(run.said, today)
    if run.brief.unvouched:
        clues["sites"] = find_clues(run.vouched, today)["sites"]
    return {
        "objective": run.brief.objective,
        "request": run.brief.request,
        "urls": urls_in(run.vouched),
        "attachments": list(run.attachments),
        "requester": run.requester,
        "today": today.isoformat(),
        "previous": run.brief.previous,
        "changes": [change.note for change in run.changes],
        "follow_up": run.brief.approval == "FOLLOW_UP",
        "clues": clues,
        "demo_url": run.ctx.live.demo_url,
        "arguments": run.brief.arguments,
    } | outputs


def recorded_outputs(ctx: AppContext, tx: Transaction, run: Run) -> Json:
    rows = tx.steps.all(mission_id=run.mission.id, draft=run.draft)
    return {row.name: tx.load_json(row.output)["output"] for row in rows}


async def run_steps(run: Run, steps: Sequence[Step], earlier: Json | None = None) -> Json:
    """`earlier` stands in for the outputs on record."""
    outputs = earlier or await run.ctx.read(recorded_outputs, run)
    for step in steps:
        if step.name in outputs:
            continue
        known = await asyncio.to_thread(variables, run, outputs)
        if step.when and not _is_true(await asyncio.to_thread(render, step.when, known)):
            continue
        if outputs or run.draft > 1:
            await run.write(show_progress, run.mission, f"{step.title or 'Working on it'}…")
        if step.tool:
            output = await _run_tool_step(run, step, known)
        elif run.ctx.services.models.configured:
            output = await run_agent(run, step, outputs)
        else:
            given = await asyncio.to_thread(render, step.offline or {}, known)
            output = example_of(step.answer_schema, run.brief.objective) | given
            key = f"{run.draft}/{step.name}"
            await run.write(answer_offline, run, key, step.name, run.brief.objective, output)
        await run.write(_finish_step, run, step, output)
        outputs[step.name] = output
    return outputs


def _is_true(value: Any) -> bool:
    return (
        value.strip().lower() not in ("", "false", "none")
        if isinstance(value, str)
        else bool(value)
    )


def _finish_step(ctx: AppContext, tx: Transaction, run: Run, step: Step, output: Any) -> None:
    blob = tx.store({"step": step.name, "output": output})
    tx.steps.add(
        StepResult(
            mission_id=run.mission.id,
            draft=run.draft,
            name=step.name,
            output=blob,
            finished_at=tx.now,
        )
    )
    record_blob(tx, run.mission.id, "step.output", blob)


async def _run_tool_step(run: Run, step: Step, known: Json) -> Any:
    key = f"{run.draft}/{step.name}"
    if not step.for_each:
        return await _call(run, step, key, known)
    items = render(step.for_each, known) or []
    if not isinstance(items, list):
        raise Failure(f"for_each of the step {step.name} is not a list", "Correct the crew file.")
    results = await run_concurrently(
        _call(run, step, f"{key}/{at}", known | {"item": item})
        for at, item in enumerate(items[:MOST_ITEMS])
    )
    results += [{"error": f"Only the first {MOST_ITEMS} were read."}] * len(items[MOST_ITEMS:])
    return [{"item": item} | result for item, result in zip(items, results, strict=True)]


async def _call(run: Run, step: Step, key: str, known: Json) -> Json:
    try:
        return await call_tool(run, Call(key, step, step.tool, render(step.arguments, known)))
    except ToolFailed as error:
        if step.optional:
            return {"error": str(error)}
        if isinstance(error, ToolRefused):
            raise
        raise Failure(f"{step.tool} did not work. {error}") from error
