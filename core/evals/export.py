"""Exports missions: whole trajectories, before-and-after pairs of edits, and new eval cases."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from core.base.codec import Json
from core.base.errors import Refusal
from core.base.wording import ERASED
from core.contracts.content import Content
from core.contracts.context import AppContext
from core.contracts.tools import ToolFailed
from core.evals.recording import RecordedCall, Recording, read_recording
from core.evals.scratch import SELF_CONTAINED
from core.people.identity import Actor
from core.people.permissions import Level, find_mission, level_for
from core.receipts.issuing import latest_receipt
from core.records.content import brief_of, load_content
from core.records.threads import body_of
from core.records.tool_calls import arguments_of
from storage.rows import AtLeast
from storage.statuses import LIVE, ApprovalStatus, Choice, MissionStatus
from storage.tables.approvals import Approval
from storage.tables.missions import Mission, ModelCall
from storage.transaction import Transaction

_PAGE = 200

_FIGURE = re.compile(r"\b[^\W\d]*+\d(?:[\w.,-]*\w)?")
_MOST_FIGURES = 8


def exportable(
    ctx: AppContext, tx: Transaction, actor: Actor, named: Sequence[str] = (), crew: str = ""
) -> Iterator[Mission]:
    """Those named; or else each real, ended one that the actor may see, oldest first."""
    missions = [find_mission(tx, actor, name, Level.RECORD) for name in named]
    if erased := [mission.id for mission in missions if mission.erased_at]:
        raise Refusal(f"The content of mission {erased[0]} was erased. Leave it out.")
    chosen = missions or (
        mission
        for mission in _oldest_first(tx)
        if mission.crew_file
        and mission.status not in LIVE
        and level_for(tx, actor, mission) == Level.RECORD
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


def trajectory(tx: Transaction, mission: Mission) -> Json:
    """People appear by their opaque ids."""
    logs = tuple(filter(None, [mission.inbox_id, mission.id]))
    cost, receipt = mission.known_cost, latest_receipt(tx, mission.id)
    return _heading(tx, mission) | {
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
    text = tx.load_all([blob]).get(blob, ERASED.encode()).decode(errors="replace")
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text


def cases_from(ctx: AppContext, tx: Transaction, actor: Actor, mission_id: str) -> Json:
    """A suite: a case for the crew, and one for triage if the request went through it."""
    recording = read_recording(ctx, tx, actor, mission_id)
    mission, brief = recording.mission, recording.brief
    attached = tx.files.all(log=mission.id, attached=True)
    asked = {
        "say": brief.request,
        "quoted": [quote.text for quote in brief.quotes],
        # What a tool read from each is among the canned results.
        "files": {file.name: "(as attached)" for file in attached},
    }
    # Answers from the mission's own files cannot be computed again, because the files stay behind.
    computed = set(SELF_CONTAINED) - {"document_extract"}
    tool_calls = [one for one in recording.tool_calls if one.tool not in computed]
    work = {
        "name": f"mission-{mission.id}",
        "crew": mission.crew,
        **asked,
        "objective": brief.objective if brief.objective != brief.request else "",
        "draft": brief.changes[-1].previous if brief.changes else "",
        "notes": [change.note for change in brief.changes],
        "previous": brief.previous,
        "tools": [_canned(one, tool_calls) for one in tool_calls],
        "expect": _expected(recording),
    }
    cases: list[Json] = [work]
    item = tx.inbox.get(mission.inbox_id) if mission.inbox_id else None
    if item and not (item.crew or mission.parent) and body_of(tx, item).text:
        crews = [sibling.crew for sibling in tx.missions.all(inbox_id=item.id)]
        cases.append(
            {"name": f"triage-{mission.id}", **asked, "overheard": not item.addressed}
            | {"expect": {"intent": "work", "crews": crews}}
        )
    return {
        "labelled_by": f"code, from mission {mission.id}",
        "today": mission.created_at.astimezone(ctx.settings.zone).date(),
        "cases": [{k: v for k, v in case.items() if v or k == "say"} for case in cases],
    }


def _canned(call: RecordedCall, every: list[RecordedCall]) -> Json:
    """Another model words its calls differently, so only what tells two calls apart is kept."""
    given = call.arguments if isinstance(call.arguments, dict) else {}
    others = [e.arguments for e in every if e.tool == call.tool and isinstance(e.arguments, dict)]
    distinctive = {
        name: value
        for name, value in given.items()
        if any(other.get(name) != value for other in others)
    }
    failed = isinstance(call.outcome, ToolFailed)
    outcome = {"error": str(call.outcome)} if failed else {"result": call.outcome}
    return {"tool": call.tool} | ({"with": distinctive} if distinctive else {}) | outcome


def _expected(recording: Recording) -> Json:
    """A rejected mission says little about what is right, so it gets the fewest checks."""
    results = recording.results
    expected: dict[str, Any] = {"status": "done"}
    if results.status != MissionStatus.COMPLETED or not results.delivered:
        return expected
    approved: Content = results.delivered[0]
    sources = " ".join([recording.brief.request, *(q.text for q in recording.brief.quotes)])
    figures = [f for f in dict.fromkeys(_FIGURE.findall(sources)) if f in approved.text]
    if figures := [figure for figure in figures if len(figure) > 1]:
        expected["contains"] = figures[:_MOST_FIGURES]
    if (to := dict(approved.fields).get("To")) and to in sources:
        expected["to"] = to
    return expected | {"most_words": max(50, 2 * len(approved.body.split()))}
