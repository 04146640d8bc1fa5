"""Runs a tool call under the guards: validated, gated, timed, masked, screened and recorded."""

import asyncio
import json
import logging
import re
import time
from collections.abc import Awaitable, Iterable
from dataclasses import replace
from typing import TypeVar

from core.base.audit import Risk, note_omission, notice
from core.base.codec import Json
from core.base.errors import Refusal
from core.base.i18n import ENGLISH, in_language, tr
from core.base.json_schema import schema_errors
from core.base.masking import was_masked
from core.base.omissions import cut, reported_in
from core.base.screening import screen
from core.contracts.context import AppContext
from core.contracts.tools import Tool, ToolFailed
from core.engine.run import Paused, Run
from core.engine.tools.context import Context
from core.engine.tools.gate import admit, tools_of
from core.engine.tools.rules import Call, may_run_unasked
from core.models.budgets import OverBudget
from core.records import tool_calls
from storage.statuses import CallStatus
from storage.tables.missions import ToolCall
from storage.transaction import Transaction

log = logging.getLogger(__name__)
Result = TypeVar("Result")

LARGEST_RESULT = 8_000_000


async def run_concurrently(calls: Iterable[Awaitable[Result]]) -> list[Result]:
    """Let every call finish or pause, so that one approval holds up no other call."""

    async def settled(call: Awaitable[Result]) -> Result | BaseException:
        try:
            return await call
        except asyncio.CancelledError:
            raise
        except BaseException as stop:
            return stop

    outcomes = await asyncio.gather(*map(settled, calls))
    stops = [outcome for outcome in outcomes if isinstance(outcome, BaseException)]
    pauses = [stop for stop in stops if isinstance(stop, Paused)]
    if len(pauses) < len(stops):
        raise next(stop for stop in stops if stop not in pauses)
    if pauses:
        raise Paused(*(ask for pause in pauses for ask in pause.asks))
    return [outcome for outcome in outcomes if not isinstance(outcome, BaseException)]


async def call_tool(run: Run, call: Call, found: Tool | None = None) -> Json:
    """Raises `ToolFailed`, and `Paused` if the call needs a decision.

    `found` is the tool of that name, if the caller has looked it up.
    """
    ctx = run.ctx
    tool = None if call.problem else found or await ctx.services.tools.get(call.tool)
    # The name goes onto the receipt, where nothing can be erased, so a made-up one does not.
    name = call.tool if re.fullmatch(r"[\w.-]{1,64}", call.tool, re.ASCII) else "unknown"
    call = replace(call, tool=name, arguments=ctx.services.masker.mask_json(call.arguments))
    call = replace(call, problem=call.problem or _problem(call, tool))
    admitted = await run.write(admit, run, call, tool)
    if isinstance(admitted, ToolFailed):
        raise admitted
    if isinstance(admitted, dict):
        return admitted
    assert tool is not None
    row, arguments = admitted
    began = time.monotonic()
    try:
        result = await _run(run, call, tool, arguments)
        result, remarks = await asyncio.to_thread(_inspected, ctx, tool, result)
    except (Paused, OverBudget):
        await run.write(lambda _, tx: tx.tool_calls.update(row.id, status=CallStatus.WAITING))
        raise
    except ToolFailed as error:
        masked = type(error)(cut(ctx.services.masker.mask(str(error)), 4000))
        await run.write(lambda _, tx: tool_calls.fail_row(tx, row, masked, _since(began)))
        raise masked from None
    await run.write(_finish, row, result, remarks, _since(began))
    return result


def _since(began: float) -> int:
    return round((time.monotonic() - began) * 1000)


def _problem(call: Call, tool: Tool | None) -> str:
    if tool is None:
        return f"There is no tool named {call.tool}. `countersign tools list` shows them all."
    if tool.unavailable:
        return f"{tool.name} is not available. {tool.unavailable}"
    errors = schema_errors(call.arguments, {"type": "object", **tool.arguments})
    return f"The arguments do not fit: {'; '.join(errors[:5])}" if errors else ""


async def _run(run: Run, call: Call, tool: Tool, arguments: Json) -> Json:
    others = [t.name for t in await tools_of(run.ctx, call.step) if may_run_unasked(run.ctx, t)]
    context = Context(run, call, [name for name in others if name != tool.name], call_tool)
    try:
        async with asyncio.timeout(tool.timeout):
            result = await tool.run(context, arguments)
        if run.language == ENGLISH:
            return result
        # A crew's templates may show a tool's own sentences as they are.
        return await asyncio.to_thread(in_language, result, run.language)
    except ToolFailed:
        raise
    except Refusal as refusal:
        raise ToolFailed(str(refusal)) from refusal
    except TimeoutError as error:
        effect = "" if tool.repeatable else " It may have had an effect."
        raise ToolFailed(f"{tool.name} was stopped after {tool.timeout:g} s.{effect}") from error
    except Exception as error:
        log.exception("The tool %s crashed.", tool.name)
        raise ToolFailed(f"{tool.name} crashed: {type(error).__name__}: {error}") from error


def _inspected(ctx: AppContext, tool: Tool, result: Json) -> tuple[Json, dict[str, Risk]]:
    """The masked result, and what people should know about it."""
    try:
        text = json.dumps(result, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise ToolFailed(f"{tool.name} returned something that is not JSON: {error}") from error
    if len(text) > LARGEST_RESULT:
        raise ToolFailed(f"{tool.name} returned over {LARGEST_RESULT:,} characters. Ask for less.")
    plain = json.loads(text.encode(errors="replace"))
    if errors := schema_errors(plain, {"type": "object", **tool.result}):
        raise ToolFailed(f"{tool.name} returned a result of the wrong shape: {errors[0]}")
    masked, found = ctx.services.masker.mask_json(plain), screen(text.replace("\\n", "\n"))
    remarks: dict[str, Risk] = {
        tr("Text read by {name} holds {what}.", name=tool.name, what=what): "high" for what in found
    }
    if masked != plain:
        remarks[was_masked(tr("Text read by {name}", name=tool.name))] = "low"
    return masked, remarks


def _finish(
    ctx: AppContext,
    tx: Transaction,
    row: ToolCall,
    result: Json,
    remarks: dict[str, Risk],
    latency_ms: int,
) -> None:
    tool_calls.finish_row(tx, row, result, latency_ms)
    for remark, risk in remarks.items():
        notice(tx, row.mission_id, risk, remark, on_card=True)
    for omission, count in reported_in(result):
        note_omission(tx, row.mission_id, omission, count)
