"""Decides whether a call runs, waits for a person, or is answered from the record."""

from dataclasses import replace

from core.approvals.content import Ask, Content, current_content, spelled_out
from core.audit import record, warnings
from core.desk import Desk
from core.missions.run import Paused, Run
from core.models.contract import Json
from core.people.identity import name_of
from core.tools import records
from core.tools.contract import Tool, ToolFailed
from core.tools.provenance import offered_by, on_trusted_host, stands_in
from core.tools.records import Call, ToolRefused
from storage.statuses import ApprovalKind, ApprovalStatus, CallStatus
from storage.tables.missions import ToolCall
from storage.transaction import Transaction

_MADE_UP = "This URL is not in the request, the crew file or a page that was read."
_INTERRUPTED = (
    "This call was interrupted and may have run already. Approve runs it again; Reject goes on "
    "without it."
)


def admit(
    desk: Desk, tx: Transaction, run: Run, call: Call, tool: Tool | None
) -> tuple[ToolCall, Json] | Json | ToolFailed:
    """The started row and the arguments to run with, or else the outcome. Raises `Paused`."""
    rows = tx.tool_calls.all(mission_id=run.mission.id)
    own = [row for row in rows if row.key == call.key]
    if own and own[-1].status in (CallStatus.FINISHED, CallStatus.FAILED):
        return records.outcome_of(tx, own[-1])
    try:
        if call.problem or tool is None:
            raise ToolFailed(call.problem)
        same = [
            row
            for row in rows
            if row.draft < run.draft
            and not tool.reads_desk
            and row.tool == call.tool
            and records.arguments_of(tx, row) == call.arguments
        ]
        if done := next((row for row in same if row.status == CallStatus.FINISHED), None):
            record(tx, run.mission.id, "tool.reused", {"tool": call.tool, "step": call.step.name})
            return records.outcome_of(tx, done)
        lost = [row for row in (*same, *own) if row.status == CallStatus.LOST]
        if tool.repeatable and not (own and own[-1] in lost and _submits_a_form(tx, run, call)):
            lost = []
        call = _through_gate(desk, tx, run, call, tool, lost)
    except ToolFailed as error:
        records.fail_row(tx, records.start_row(tx, run, call), error)
        return error
    if own and own[-1].status == CallStatus.WAITING:
        tx.tool_calls.update(own[-1].id, status=CallStatus.STARTED)
        return own[-1], call.arguments
    return records.start_row(tx, run, call, tool.reads_web), call.arguments


def _submits_a_form(tx: Transaction, run: Run, call: Call) -> bool:
    """From that approval on, even a tool that otherwise only reads has an effect."""
    approved = tx.approvals.all(
        mission_id=run.mission.id, kind=ApprovalKind.FORM_ACTION, status=ApprovalStatus.APPROVED
    )
    return any(approval.key.startswith(f"{call.key}>") for approval in approved)


def _through_gate(
    desk: Desk, tx: Transaction, run: Run, call: Call, tool: Tool, lost: list[ToolCall]
) -> Call:
    urls = [call.arguments[name] for name in tool.url_arguments if name in call.arguments]
    if lost:
        key, why = f"{call.key}/again/{len(lost)}", (_INTERRUPTED,)
        call = replace(call, arguments=records.arguments_of(tx, lost[-1]))
    elif any(not _is_vouched_for(desk, tx, run, str(url)) for url in urls):
        key, why = call.key, (_MADE_UP,)
    elif tool.gated or tx.approvals.first(mission_id=run.mission.id, key=call.key):
        key, why = call.key, ("",)
    else:
        return call
    content = Content(
        fields=(("Tool", tool.name),),
        body=spelled_out(call.arguments),
        warnings=tuple(filter(None, why)),
        arguments=call.arguments,
        schema={**tool.arguments},
    )
    approved = decided(tx, run, Ask(key=key, kind=ApprovalKind.TOOL_CALL, content=content))
    return replace(call, arguments=approved.arguments)


def decided(tx: Transaction, run: Run, ask: Ask) -> Content:
    """The content as it was approved. Raises `ToolRefused`, or `Paused` until people decide."""
    approval = tx.approvals.first(mission_id=run.mission.id, key=ask.key)
    if approval is None:
        noted = (*ask.content.warnings, *warnings(tx, run.mission.id))
        raise Paused(replace(ask, content=replace(ask.content, warnings=noted)))
    if approval.status == ApprovalStatus.PENDING:
        raise Paused
    if approval.status == ApprovalStatus.APPROVED:
        return current_content(tx, approval)
    vote = tx.votes.all(approval_id=approval.id)[-1]
    did = "rejected" if approval.status == ApprovalStatus.REJECTED else "asked for changes to"
    note = f" The note: {tx.load_text(vote.note)}" if vote.note else ""
    ran = "run again" if "/again/" in ask.key else "run"
    raise ToolRefused(f"{name_of(tx, vote.person)} {did} this call, so it was not {ran}.{note}")


def _is_vouched_for(desk: Desk, tx: Transaction, run: Run, url: str) -> bool:
    crew_file = run.plan.model_dump_json() if run.plan else ""
    if on_trusted_host(url, desk.trusted_hosts) or stands_in(url, [run.vouched, crew_file]):
        return True
    if desk.demo_url and (url + "/").startswith(desk.demo_url.rstrip("/") + "/"):
        return True
    pages = tx.tool_calls.all(mission_id=run.mission.id, reads_web=True, status=CallStatus.FINISHED)
    return any(
        offered_by(url, records.arguments_of(tx, row), tx.load_text(row.result or ""))
        for row in pages
    )
