"""Enters a mission in the trust ledger, once, as it ends. The ledger holds no content."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

from core.approvals.content import DELIVERABLE
from core.desk import Desk
from core.missions.brief import brief_of
from core.trust.audience import audience_of
from storage.queries.trust import add_to_tallies
from storage.statuses import ApprovalStatus, CallStatus, Choice, MissionStatus
from storage.tables.approvals import Approval
from storage.tables.missions import Mission, ModelCall, ToolCall
from storage.tables.trust import Outcome
from storage.transaction import Transaction

CORRECTIONS = ("agent.json_parse_retry", "agent.schema_correction")


def enter_in_ledger(desk: Desk, tx: Transaction, mission: Mission) -> None:
    whole = _outcome(desk, tx, mission)
    asked, used = tx.model_calls.all(log=mission.id), tx.tool_calls.all(mission_id=mission.id)
    authors = {call.key: call.model for call in asked if call.status == CallStatus.FINISHED}
    corrected = [
        authors.get(tx.load_json(event.blob)["call"])
        for event in tx.events.all(log=mission.id, kind=CORRECTIONS)
        # The log opens with triage's events, and those are not this crew's doing.
        if tx.load_json(event.blob)["call"] in authors
    ]
    whole = replace(whole, corrections=len(corrected))
    outcomes = [_with_calls(whole, asked)]
    for model in dict.fromkeys(call.model for call in asked):
        own = [call for call in asked if call.model == model]
        share = replace(
            whole,
            subject="model",
            name=model,
            corrections=corrected.count(model),
            cost=sum((call.cost for call in own if call.cost), Decimal(0)),
            unpriced=int(any(c.cost is None and c.status == CallStatus.FINISHED for c in own)),
        )
        outcomes.append(_with_calls(share, own))
    for tool in dict.fromkeys(call.tool for call in used):
        ran = [call for call in used if call.tool == tool and call.draft]
        outcomes.append(_with_calls(replace(whole, subject="tool", name=tool), ran))
    for outcome in outcomes:
        add_to_tallies(tx, tx.outcomes.add(outcome))


def strike_from_ledger(tx: Transaction, mission_id: str) -> None:
    for outcome in tx.outcomes.all(mission_id=mission_id):
        add_to_tallies(tx, outcome, -1)
    tx.outcomes.remove(mission_id=mission_id)


def _with_calls(outcome: Outcome, calls: Sequence[ModelCall | ToolCall]) -> Outcome:
    return replace(
        outcome,
        calls=len(calls),
        failed_calls=sum(call.status in (CallStatus.FAILED, CallStatus.LOST) for call in calls),
        latency_ms=sum(call.latency_ms for call in calls),
    )


def _outcome(desk: Desk, tx: Transaction, mission: Mission) -> Outcome:
    approvals = tx.approvals.all("created_at", mission_id=mission.id)
    risks = {notice.risk for notice in tx.notices.all(log=mission.id)}
    waits = [wait for approval in approvals for wait in _waits(tx, approval)]
    outcome = Outcome(
        mission_id=mission.id,
        subject="crew",
        name=mission.crew,
        day=tx.now.astimezone(desk.zone).date().isoformat(),
        audience=audience_of(mission, approvals),
        requester=mission.requester,
        missions=1,
        completed=int(mission.status == MissionStatus.COMPLETED),
        failed=int(mission.status == MissionStatus.FAILED),
        cancelled=int(mission.status == MissionStatus.CANCELLED),
        rejected=int(mission.status == MissionStatus.REJECTED),
        decisions=len(waits),
        decision_seconds=round(sum(waits, timedelta()).total_seconds()),
        cost=mission.cost,
        unpriced=int(mission.unpriced_tokens > 0),
        medium_risk=int("medium" in risks and "high" not in risks),
        high_risk=int("high" in risks),
    )
    result = next((a for a in approvals if a.key == DELIVERABLE), None)
    if result is None or result.status not in (ApprovalStatus.APPROVED, ApprovalStatus.REJECTED):
        return outcome
    # A reopened card starts again at revision 1, and its brief remembers what came before.
    brief = brief_of(tx, mission)
    edited = bool(brief.editors) or any(r.editor for r in tx.revisions.all(approval_id=result.id))
    revised = bool(
        brief.changes or tx.votes.count(approval_id=result.id, choice=Choice.REQUEST_CHANGES)
    )
    return replace(
        outcome,
        reviewed=1,
        first_time=int(result.status == ApprovalStatus.APPROVED and not (edited or revised)),
        edited=int(edited),
        revised=int(revised),
    )


def _waits(tx: Transaction, approval: Approval) -> Iterator[timedelta]:
    """From each text that the crew put up to the vote that settled it, across any edits."""
    last_votes = {vote.revision: vote for vote in tx.votes.all(approval_id=approval.id)}
    since = approval.created_at
    for revision in tx.revisions.all("number", approval_id=approval.id):
        since = since if revision.editor else revision.created_at
        signed = approval.status == ApprovalStatus.APPROVED and revision.number == approval.revision
        if (vote := last_votes.get(revision.number)) and (signed or vote.choice != Choice.APPROVE):
            yield max(vote.cast_at - since, timedelta())
