"""Every tool call passes here: it runs, waits for people, or is answered from the record."""

import asyncio
from dataclasses import replace

from core.approvals.tool_rules import MAY_STAND, WHY
from core.base.audit import record, warnings
from core.base.codec import Json
from core.base.i18n import tr
from core.contracts.content import Ask, Content, spelled_out
from core.contracts.context import AppContext
from core.contracts.crew import Step
from core.contracts.skills import SKILL_TOOL
from core.contracts.tools import EVERY_TOOL, Tool, ToolFailed
from core.engine.run import Paused, Run
from core.engine.tools.rules import (
    Call,
    Refused,
    basis_of,
    policies_for,
    rules_met,
    ruling_for,
    wording_of,
)
from core.people.identity import name_of
from core.records import tool_calls
from core.records.authors import ASKED_OF_MORE
from core.records.content import current_content
from core.records.daily_uses import count_use
from core.records.policy import is_stricter, policy_of, tightened
from core.records.tool_calls import ToolRefused
from storage.statuses import ApprovalKind, ApprovalStatus, CallStatus
from storage.tables.approvals import Approval
from storage.tables.missions import ToolCall
from storage.transaction import Transaction

_INTERRUPTED = tr(
    "This call was interrupted and may have run already. Approve runs it again; Reject goes on "
    "without it."
)
_NOT_ENOUGH = tr("This was approved, but the team's rules ask for more people than that card did.")


def start_row(
    tx: Transaction, run: Run, call: Call, tool: Tool | None = None, basis: Json | None = None
) -> ToolCall:
    details = {"tool": call.tool, "step": call.step.name, "arguments": call.arguments}
    if tool and tool.repeatable and not tool.gated:
        details["harmless"] = True
    if basis:
        details["ruling"] = basis | wording_of(run.ctx, basis)
    return tx.tool_calls.add(
        ToolCall(
            mission_id=run.mission.id,
            draft=run.draft,
            key=call.key,
            step=call.step.name,
            tool=call.tool,
            status=CallStatus.STARTED,
            arguments=record(tx, run.mission.id, "tool.called", details),
            reads_web=bool(tool and tool.reads_web),
            ruling=basis,
            started_at=tx.now,
        )
    )


async def tools_of(ctx: AppContext, step: Step) -> list[Tool]:
    """Those that it lists and that are available."""
    if EVERY_TOOL in step.tools:
        listed: list[Tool | None] = [
            tool
            for name, tool in (await ctx.services.tools.all()).items()
            if name != SKILL_TOOL or name in step.tools
        ]
    else:
        listed = await asyncio.gather(*map(ctx.services.tools.get, step.tools))
    return [tool for tool in listed if tool and not tool.unavailable]


def admit(
    ctx: AppContext, tx: Transaction, run: Run, call: Call, tool: Tool | None
) -> tuple[ToolCall, Json] | Json | ToolFailed:
    """The started row and the arguments to run with, or else the outcome. Raises `Paused`."""
    rows = tx.tool_calls.all(mission_id=run.mission.id)
    own = [row for row in rows if row.key == call.key]
    if own and own[-1].status in (CallStatus.FINISHED, CallStatus.FAILED):
        return tool_calls.outcome_of(tx, own[-1])
    try:
        if call.problem or tool is None:
            raise ToolFailed(call.problem)
        same = [
            row
            for row in rows
            if row.draft < run.draft
            and not tool.reads_state
            and row.tool == call.tool
            and tool_calls.arguments_of(tx, row) == call.arguments
        ]
        if done := next((row for row in same if row.status == CallStatus.FINISHED), None):
            # Of a call with an effect, the record is the truth: to deny it would not undo it.
            if tool.repeatable:
                rules_met(ctx, tool, call.arguments)
            record(tx, run.mission.id, "tool.reused", {"tool": call.tool, "step": call.step.name})
            return tool_calls.outcome_of(tx, done)
        lost = [row for row in (*same, *own) if row.status == CallStatus.LOST]
        if tool.repeatable and not (own and own[-1] in lost and _submits_a_form(tx, run, call)):
            lost = []
        counted = own[-1].ruling if own else None
        call, basis = _through_gate(ctx, tx, run, call, tool, lost, counted)
    except ToolFailed as error:
        basis = error.basis if isinstance(error, Refused) else None
        tool_calls.fail_row(tx, start_row(tx, run, call, basis=basis), error)
        return error
    if own and own[-1].status == CallStatus.WAITING:
        tx.tool_calls.update(own[-1].id, status=CallStatus.STARTED, ruling=basis)
        return own[-1], call.arguments
    return start_row(tx, run, call, tool, basis), call.arguments


def _submits_a_form(tx: Transaction, run: Run, call: Call) -> bool:
    """From that approval on, even a tool that otherwise only reads has an effect."""
    approved = tx.approvals.all(
        mission_id=run.mission.id, kind=ApprovalKind.FORM_ACTION, status=ApprovalStatus.APPROVED
    )
    return any(approval.key.startswith(f"{call.key}>") for approval in approved)


def _through_gate(
    ctx: AppContext,
    tx: Transaction,
    run: Run,
    call: Call,
    tool: Tool,
    lost: list[ToolCall],
    counted: Json | None,
) -> tuple[Call, Json | None]:
    """The call as it is to run, and what decided that."""
    key, interrupted = call.key, (_INTERRUPTED,) if lost else ()
    guards: tuple[str, ...] = interrupted
    if lost:
        key = f"{call.key}/again/{len(lost)}"
        call = replace(call, arguments=tool_calls.arguments_of(tx, lost[-1]))
    while approval := tx.approvals.first(mission_id=run.mission.id, key=key):
        if approval.status == ApprovalStatus.PENDING:
            raise Paused
        # The arguments may have been edited since the card went up, and so may the rules.
        call = replace(call, arguments=current_content(tx, approval).arguments)
        found, had = rules_met(ctx, tool, call.arguments), policy_of(approval)
        basis = basis_of("policy", found.policies)
        if approval.status != ApprovalStatus.APPROVED:
            raise Refused(_why_not(tx, approval), basis)
        if not is_stricter(tightened(had, approval.kind, found.tightening), had):
            return call, basis
        key, guards = key + ASKED_OF_MORE, (*interrupted, _NOT_ENOUGH)
    ruling = ruling_for(ctx, tx, run, call, tool, guards, counted)
    if not ruling.needs_approval:
        if ruling.count:
            count_use(ctx, tx, *ruling.count)
        return call, ruling.basis
    content = Content(
        fields=(("Tool", tool.name),),
        body=spelled_out(call.arguments),
        warnings=ruling.warnings,
        data={WHY: list(ruling.reasons), MAY_STAND: ruling.may_stand},
        arguments=call.arguments,
        schema={**tool.arguments},
    )
    ask = Ask(key=key, kind=ApprovalKind.TOOL_CALL, content=content, policies=ruling.policies)
    raise _asking(tx, run, call, ask)


def _asking(tx: Transaction, run: Run, call: Call, ask: Ask) -> Paused:
    noted = (*ask.content.warnings, *warnings(tx, run.mission.id))
    policies = (*ask.policies, *policies_for(run, call, ask.kind))
    return Paused(replace(ask, content=replace(ask.content, warnings=noted), policies=policies))


def decided(tx: Transaction, run: Run, call: Call, ask: Ask) -> Content:
    """The content as it was approved. Raises `ToolFailed`, or `Paused` until people decide."""
    approval = tx.approvals.first(mission_id=run.mission.id, key=ask.key)
    if approval is None:
        raise _asking(tx, run, call, ask)
    if approval.status == ApprovalStatus.PENDING:
        raise Paused
    if approval.status == ApprovalStatus.APPROVED:
        return current_content(tx, approval)
    raise ToolRefused(_why_not(tx, approval))


def _why_not(tx: Transaction, approval: Approval) -> str:
    vote = tx.votes.all(approval_id=approval.id)[-1]
    did = (
        tr("{name} rejected this call")
        if approval.status == ApprovalStatus.REJECTED
        else tr("{name} asked for changes to this call")
    )
    said = (
        tr("{act}, so it was not run again.")
        if "/again/" in approval.key
        else tr("{act}, so it was not run.")
    )
    note = " " + tr("The note: {note}", note=tx.load_text(vote.note)) if vote.note else ""
    return said.format(act=did.format(name=name_of(tx, vote.person))) + note
