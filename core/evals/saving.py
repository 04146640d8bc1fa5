"""Writes a real mission down as eval cases, with checks drawn from what people approved."""

import re
from typing import Any

from core.approvals.content import Content
from core.desk import Desk
from core.inbox.items import said_in
from core.models.contract import Json
from core.people.identity import Actor
from core.replay.recording import Exchange, Recording, read_recording
from core.replay.tools import SELF_CONTAINED
from core.tools.contract import ToolFailed
from storage.statuses import MissionStatus
from storage.transaction import Transaction

_FIGURE = re.compile(r"\w*\d(?:[\w.,-]*\w)?")
_MOST_FIGURES = 8


def cases_from(desk: Desk, tx: Transaction, actor: Actor, mission_id: str) -> Json:
    """A suite: a case for the crew, and one for triage if the request went through it."""
    recording = read_recording(desk, tx, actor, mission_id)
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
    exchanges = [one for one in recording.exchanges if one.tool not in computed]
    work = {
        "name": f"mission-{mission.id}",
        "crew": mission.crew,
        **asked,
        "objective": brief.objective if brief.objective != brief.request else "",
        "draft": brief.changes[-1].previous if brief.changes else "",
        "notes": [change.note for change in brief.changes],
        "previous": brief.previous,
        "tools": [_canned(one, exchanges) for one in exchanges],
        "expect": _expected(recording),
    }
    cases: list[Json] = [work]
    item = tx.inbox.get(mission.inbox_id) if mission.inbox_id else None
    if item and not (item.crew or mission.parent) and said_in(tx, item).text:
        crews = [sibling.crew for sibling in tx.missions.all(inbox_id=item.id)]
        cases.append(
            {"name": f"triage-{mission.id}", **asked, "overheard": not item.addressed}
            | {"expect": {"intent": "work", "crews": crews}}
        )
    return {
        "labelled_by": f"code, from mission {mission.id}",
        "today": mission.created_at.astimezone(desk.zone).date(),
        "cases": [{k: v for k, v in case.items() if v or k == "say"} for case in cases],
    }


def _canned(exchange: Exchange, every: list[Exchange]) -> Json:
    """Another model words its calls differently, so only what tells two calls apart is kept."""
    given = exchange.arguments if isinstance(exchange.arguments, dict) else {}
    others = [
        e.arguments for e in every if e.tool == exchange.tool and isinstance(e.arguments, dict)
    ]
    telling = {
        name: value
        for name, value in given.items()
        if any(other.get(name) != value for other in others)
    }
    failed = isinstance(exchange.outcome, ToolFailed)
    outcome = {"error": str(exchange.outcome)} if failed else {"result": exchange.outcome}
    return {"tool": exchange.tool} | ({"with": telling} if telling else {}) | outcome


def _expected(recording: Recording) -> Json:
    """A mission that people turned down says little of what is right, and gets the least checks."""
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
