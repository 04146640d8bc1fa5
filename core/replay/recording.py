"""All that a mission recorded and that a replay needs, read in one go."""

from dataclasses import dataclass

from core.approvals.content import Content, deliverable_approval, load_content
from core.desk import Desk
from core.errors import Refusal
from core.missions.brief import Brief, brief_of, crew_of
from core.missions.crew import Crew
from core.missions.status import find_mission
from core.models.contract import Json
from core.models.offline import OFFLINE
from core.people.identity import Actor, Person, person_by_id
from core.tools.contract import ToolFailed
from core.tools.records import arguments_of, outcome_of
from storage.statuses import ApprovalKind, ApprovalStatus, CallStatus, Choice, MissionStatus
from storage.tables.approvals import Vote
from storage.tables.missions import Mission, ModelCall, ToolCall
from storage.transaction import Transaction


@dataclass(frozen=True)
class Draft:
    content: Content
    editor: str | None
    verdict: Vote | None
    """The vote that settled it."""
    note: str


@dataclass(frozen=True)
class Results:
    status: MissionStatus
    drafts: list[Draft]
    delivered: list[Content]
    reason: str
    """Why it ended, where it did not complete."""


@dataclass(frozen=True)
class Exchange:
    tool: str
    arguments: Json
    """As they were asked for, before any approver's edit."""
    outcome: Json | ToolFailed


@dataclass(frozen=True, kw_only=True)
class Recording:
    mission: Mission
    crew: Crew
    brief: Brief
    requester: Person
    offline: bool
    answers: list[ModelCall]
    exchanges: list[Exchange]
    results: Results


def read_recording(desk: Desk, tx: Transaction, actor: Actor, mission_id: str) -> Recording:
    mission = find_mission(desk, tx, actor, mission_id.strip())
    if mission.erased_at:
        raise Refusal(f"The content of mission {mission.id} was erased, so nothing is left to run.")
    if mission.status in (MissionStatus.DRAFT, MissionStatus.RUNNING):
        raise Refusal(f"Mission {mission.id} is not that far yet. Try once it waits or has ended.")
    crew = crew_of(tx, mission)
    if crew is None:
        raise Refusal(f"Mission {mission.id} only asked for an approval, and has no steps to run.")
    finished = tx.model_calls.all(log=mission.id, status=CallStatus.FINISHED)
    ended = (CallStatus.FINISHED, CallStatus.FAILED)
    return Recording(
        mission=mission,
        crew=crew,
        brief=brief_of(tx, mission),
        requester=person_by_id(desk, tx, mission.requester),
        offline=any(call.model == OFFLINE for call in finished),
        answers=[call for call in finished if call.turn],
        exchanges=[
            _exchange(tx, c) for c in tx.tool_calls.all(mission_id=mission.id, status=ended)
        ],
        results=results_of(desk, tx, mission.id),
    )


def _exchange(tx: Transaction, call: ToolCall) -> Exchange:
    arguments = arguments_of(tx, call)
    gate = tx.approvals.first(mission_id=call.mission_id, key=call.key, kind=ApprovalKind.TOOL_CALL)
    if gate:
        first = tx.revisions.all("number", 1, approval_id=gate.id)[0]
        arguments = load_content(tx, first.digest).arguments
    return Exchange(call.tool, arguments, outcome_of(tx, call))


def results_of(desk: Desk, tx: Transaction, mission_id: str) -> Results:
    drafts = []
    if approval := deliverable_approval(tx, mission_id):
        last_votes = {vote.revision: vote for vote in tx.votes.all(approval_id=approval.id)}
        signed = approval.revision if approval.status == ApprovalStatus.APPROVED else None
        for revision in tx.revisions.all("number", approval_id=approval.id):
            vote = last_votes.get(revision.number)
            settled = vote and (vote.choice != Choice.APPROVE or revision.number == signed)
            note = tx.load_text(vote.note) if vote and vote.note else ""
            content = load_content(tx, revision.digest)
            drafts.append(Draft(content, revision.editor, vote if settled else None, note))
    ending = tx.events.first(log=mission_id, kind="mission.ended")
    return Results(
        tx.missions.need(mission_id).status,
        drafts,
        [load_content(tx, row.content) for row in tx.deliverables.all(mission_id=mission_id)],
        tx.load_json(ending.blob)["reason"] if ending else "",
    )
