"""Missions as material for training and analysis: whole trajectories, and what people changed."""

import json
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from core.approvals.content import Content, load_content
from core.desk import Desk
from core.errors import Refusal
from core.missions.brief import brief_of
from core.missions.status import find_mission
from core.missions.threads import may_see
from core.models.contract import Json
from core.people.identity import Actor
from core.receipts.issuing import latest_receipt
from core.tools.records import arguments_of
from storage.rows import AtLeast
from storage.statuses import LIVE, ApprovalStatus, Choice
from storage.tables.approvals import Approval
from storage.tables.missions import Mission, ModelCall
from storage.transaction import Transaction

_PAGE = 200


def exportable(
    desk: Desk, tx: Transaction, actor: Actor, named: Sequence[str] = (), crew: str = ""
) -> Iterator[Mission]:
    """Those named; or else each real, ended one that the actor may see, oldest first."""
    missions = [find_mission(desk, tx, actor, name.strip()) for name in named]
    if erased := [mission.id for mission in missions if mission.erased_at]:
        raise Refusal(f"The content of mission {erased[0]} was erased. Leave it out.")
    chosen = missions or (
        mission
        for mission in _oldest_first(tx)
        if mission.crew_file and mission.status not in LIVE and may_see(tx, actor.person, mission)
    )
    return (mission for mission in chosen if crew in ("", mission.crew))


def _oldest_first(tx: Transaction) -> Iterator[Mission]:
    real = {"erased_at": None, "demo": False}
    page, size = tx.missions.all("created_at id", _PAGE, **real), _PAGE
    while len(page) == size:
        last = page[-1].created_at
        earlier = [mission for mission in page if mission.created_at < last]
        yield from earlier
        size = _PAGE if earlier else size * 2
        page = tx.missions.all("created_at id", size, created_at=AtLeast(last), **real)
    yield from page


def trajectories(tx: Transaction, mission: Mission) -> Iterator[Json]:
    """One for a mission. People appear by their opaque ids."""
    logs = tuple(filter(None, [mission.inbox_id, mission.id]))
    cost, receipt = mission.known_cost, latest_receipt(tx, mission.id)
    yield _heading(tx, mission) | {
        "status": mission.status,
        "created_at": mission.created_at.isoformat(),
        "cost_usd": None if cost is None else float(cost),
        "receipt": receipt and receipt.hash,
        "model_calls": [_model_call(tx, call) for call in tx.model_calls.all(log=logs)],
        "tool_calls": [
            {
                "step": call.step,
                "tool": call.tool,
                "status": call.status,
                "arguments": arguments_of(tx, call),
                "result": _parsed(tx, call.result),
            }
            for call in tx.tool_calls.all(mission_id=mission.id)
        ],
        "steps": [tx.load_json(row.output) for row in tx.steps.all(mission_id=mission.id)],
        "approvals": [
            {
                "kind": approval.kind,
                "status": approval.status,
                "revisions": _revisions(tx, approval),
            }
            for approval in tx.approvals.all("created_at", mission_id=mission.id)
        ],
        "results": [
            _content(load_content(tx, row.content))
            for row in tx.deliverables.all(mission_id=mission.id)
        ],
    }


def edit_pairs(tx: Transaction, mission: Mission) -> Iterator[Json]:
    """One for each revision that replaced another, by a person's edit or after their note."""
    for approval in tx.approvals.all("created_at", mission_id=mission.id):
        for before, after in pairwise(_revisions(tx, approval)):
            notes = [v["note"] for v in before["votes"] if v["choice"] == Choice.REQUEST_CHANGES]
            final = after["number"] == approval.revision
            yield _heading(tx, mission) | {
                "kind": approval.kind,
                "change": "edit" if after["editor"] else "note",
                "note": notes[0] if notes else None,
                "before": before["content"],
                "after": after["content"],
                "approved": final and approval.status == ApprovalStatus.APPROVED,
            }


def _heading(tx: Transaction, mission: Mission) -> Json:
    brief = brief_of(tx, mission)
    return {
        "mission": mission.id,
        "crew": mission.crew,
        "demo": mission.demo,
        "request": brief.request,
        "objective": brief.objective,
        "quoted": [quote.text for quote in brief.quotes],
    }


def _model_call(tx: Transaction, call: ModelCall) -> Json:
    return {
        "step": call.step,
        "model": call.model,
        "status": call.status,
        "request": _parsed(tx, call.prompt),
        "response": _parsed(tx, call.response),
        "input_tokens": call.input_tokens,
        "output_tokens": call.output_tokens,
        "latency_ms": call.latency_ms,
    }


def _revisions(tx: Transaction, approval: Approval) -> list[Json]:
    return [
        {
            "number": revision.number,
            "editor": revision.editor,
            "content": _content(load_content(tx, revision.digest)),
            "votes": [
                {"person": v.person, "choice": v.choice, "note": v.note and tx.load_text(v.note)}
                for v in tx.votes.all(approval_id=approval.id, revision=revision.number)
            ],
        }
        for revision in tx.revisions.all("number", approval_id=approval.id)
    ]


def _content(content: Content) -> Json:
    return {"title": content.title, "fields": dict(content.fields), "body": content.body}


def _parsed(tx: Transaction, blob: str | None) -> Any:
    """A server's raw answer need not be JSON."""
    if blob is None:
        return None
    text = tx.load_text(blob)
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text
