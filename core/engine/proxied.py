"""Runs the one tool call that another program made through the MCP proxy.

The program gets the result. Its chat hears of the call only if people have to decide on it.
"""

import math
import time
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from core.approvals.opening import open_approval
from core.base.audit import record
from core.base.codec import Json
from core.base.errors import TooManyRequests
from core.base.i18n import recalled, tr
from core.base.wording import excerpt
from core.contracts.cards import Card, Text, Verbatim, say
from core.contracts.content import Ask
from core.contracts.context import AppContext
from core.contracts.server_tools import Progress, ServerTool
from core.contracts.tools import Tool, ToolContext, ToolFailed
from core.engine.run import Paused, Run
from core.engine.tools.calls import call_tool
from core.engine.tools.rules import Call
from core.missions.ending import end_mission, wait_for
from core.records.content import TOOL_CALL_CREW
from core.records.tool_calls import ToolRefused
from storage.rows import AtLeast
from storage.runner import Superseded
from storage.statuses import MissionStatus
from storage.transaction import Transaction

STEP = "proxy"
PROGRESS = "tool.progress"
ERROR_RESULT = "tool.error_result"
_KEY = f"1/{STEP}"
# Each report is a commit and a line of the receipt's log.
_PROMPT_REPORTS, _SECONDS_BETWEEN_LATER_ONES = 100, 2


def is_proxied(run: Run) -> bool:
    steps = run.definition.steps if run.definition else ()
    return run.mission.crew == TOOL_CALL_CREW and [step.name for step in steps] == [STEP]


async def run_proxied(run: Run) -> None:
    assert run.definition
    [step] = run.definition.steps
    tool = await run.ctx.services.tools.get(step.tool)
    relayed = _relayed(run, tool) if isinstance(tool, ServerTool) else tool
    try:
        await call_tool(run, Call(_KEY, step, step.tool, run.brief.arguments), relayed)
    except Paused as paused:
        await run.write(_ask, run, paused.asks)
    except ToolRefused as refusal:
        card = say(recalled(str(refusal)))
        await run.write(end_mission, run.log, MissionStatus.REJECTED, card)
    except ToolFailed as error:
        reason = excerpt(str(error), 300)
        card = Card(
            blocks=(Text((tr("{tool} did not work.", tool=step.tool),)), Verbatim(reason)),
        )
        await run.write(end_mission, run.log, MissionStatus.FAILED, card, reason=reason)
    else:
        card = say(tr("{tool} has run. Its result is for the program that asked.", tool=step.tool))
        await run.write(end_mission, run.log, MissionStatus.COMPLETED, card)


def _relayed(run: Run, tool: ServerTool) -> Tool:
    async def relay(context: ToolContext, arguments: Json) -> Json:
        result = await tool.relay(context, arguments, _recorder(run))
        if not result.get("isError"):
            return result
        masked = run.ctx.services.masker.mask_json(result)
        await run.write(lambda _, tx: record(tx, run.log, ERROR_RESULT, masked))
        texts = (block["text"] for block in masked["content"] if block["type"] == "text")
        raise ToolFailed(f"{tool.name} failed: " + "\n".join(texts))

    return replace(tool, run=relay, result={})


def _recorder(run: Run) -> Progress:
    """Progress is a row, because the program may wait in another process."""
    count, last = 0, 0.0

    async def report(progress: float, total: float | None, message: str | None) -> None:
        nonlocal count, last
        now = time.monotonic()
        too_soon = count >= _PROMPT_REPORTS and now < last + _SECONDS_BETWEEN_LATER_ONES
        if too_soon or not math.isfinite(progress + (total or 0)):
            return
        count, last = count + 1, now
        said = message and run.ctx.services.masker.mask(message)[:1000]
        details = {"progress": progress, "total": total, "message": said}
        # This runs in the server's session, which other calls share and which must not end.
        with suppress(Superseded):
            await run.write(lambda _, tx: record(tx, run.log, PROGRESS, details))

    return report


def _ask(ctx: AppContext, tx: Transaction, run: Run, asks: tuple[Ask, ...]) -> None:
    most = ctx.settings.limits.requests_per_minute
    if not tx.approvals.count(mission_id=run.log) and _cards_of_late(tx, run) >= most:
        end_mission(ctx, tx, run.log, MissionStatus.FAILED, None, reason=str(TooManyRequests(most)))
        return
    if chat := tx.destinations.first("id", mission_id=run.log):
        tx.destinations.update(chat.id, cards_only=False)
    for ask in asks:
        content = replace(ask.content, notes=(run.brief.label, *ask.content.notes))
        # This may be the program's own process, which does not know which chats are on.
        open_approval(ctx, tx, run.mission, replace(ask, content=content), post_now=False)
    wait_for(ctx, tx, run.log, ())


def _cards_of_late(tx: Transaction, run: Run) -> int:
    return tx.missions.count(
        status=MissionStatus.WAITING_APPROVAL,
        created_at=AtLeast(tx.now - timedelta(minutes=1)),
        requester=run.mission.requester,
        crew=TOOL_CALL_CREW,
    )
