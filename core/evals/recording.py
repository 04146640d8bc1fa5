"""What a mission recorded, and putting it into a scratch database for a replay."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from decimal import Decimal

from core.approvals.opening import add_revision, close_approval
from core.base.codec import Json
from core.base.errors import Refusal
from core.contracts.content import Content
from core.contracts.context import AppContext
from core.contracts.crew import Crew
from core.contracts.tools import ToolFailed
from core.missions.start import create_mission
from core.models.offline import OFFLINE
from core.people.identity import Actor, Person, person_by_id
from core.records.brief import Brief, brief_of, crew_of
from core.records.drafts import current_revision, deliverable_approval, load_content
from core.records.status import mark_running, resume
from core.records.tool_calls import arguments_of, outcome_of
from core.records.visibility import find_mission
from storage.statuses import (
    ApprovalKind,
    ApprovalStatus,
    CallStatus,
    Choice,
    JobKind,
    MissionStatus,
    ScheduleStatus,
)
from storage.tables.approvals import Vote
from storage.tables.memory import Memory, MemoryUse, SkillUse
from storage.tables.missions import FileRow, Mission, ModelCall, StepResult, ToolCall
from storage.tables.people import Account, PersonRow
from storage.tables.record import Blob, Fact
from storage.tables.schedules import Schedule
from storage.transaction import Transaction

_VERDICTS = {
    Choice.APPROVE: ApprovalStatus.APPROVED,
    Choice.REJECT: ApprovalStatus.REJECTED,
    Choice.REQUEST_CHANGES: ApprovalStatus.NEEDS_CHANGES,
}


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


def read_recording(ctx: AppContext, tx: Transaction, actor: Actor, mission_id: str) -> Recording:
    mission = find_mission(ctx, tx, actor, mission_id.strip())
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
        requester=person_by_id(ctx, tx, mission.requester),
        offline=any(call.model == OFFLINE for call in finished),
        answers=[call for call in finished if call.turn],
        exchanges=[
            _exchange(tx, c) for c in tx.tool_calls.all(mission_id=mission.id, status=ended)
        ],
        results=results_of(ctx, tx, mission.id),
    )


def _exchange(tx: Transaction, call: ToolCall) -> Exchange:
    arguments = arguments_of(tx, call)
    gate = tx.approvals.first(mission_id=call.mission_id, key=call.key, kind=ApprovalKind.TOOL_CALL)
    if gate:
        first = tx.revisions.all("number", 1, approval_id=gate.id)[0]
        arguments = load_content(tx, first.digest).arguments
    return Exchange(call.tool, arguments, outcome_of(tx, call))


def results_of(ctx: AppContext, tx: Transaction, mission_id: str) -> Results:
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


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    facts: list[Fact]
    people: list[PersonRow]
    accounts: list[Account]
    schedules: list[Schedule]
    files: list[FileRow]
    inherited: list[StepResult]
    """Steps that a retry took over from its parent, and so has no answers for."""
    memories: list[Memory]
    memory_uses: list[MemoryUse]
    skill_uses: list[SkillUse]
    blobs: list[Blob]


def take_snapshot(ctx: AppContext, tx: Transaction, recording: Recording) -> Snapshot:
    mission, drafts = recording.mission, recording.results.drafts
    people = [mission.requester, *recording.brief.editors, *(draft.editor for draft in drafts)]
    people += [draft.verdict.person for draft in drafts if draft.verdict]
    schedules = tx.schedules.all(id=mission.schedule) if mission.schedule else []
    parents = tx.steps.all(mission_id=mission.parent) if mission.parent else []
    inherited = tx.steps.all(mission_id=mission.id, output=tuple(row.output for row in parents))
    files = tx.files.all(log=mission.id)
    memory_uses = tx.memory_uses.all(mission_id=mission.id)
    skill_uses = tx.skill_uses.all(mission_id=mission.id)
    blobs = [
        *(call.turn for call in recording.answers),
        *(row.output for row in inherited),
        *(file.blob for file in files),
        *(use.text for use in memory_uses),
        *(use.text for use in skill_uses),
    ]
    return Snapshot(
        facts=tx.facts.all(),
        people=tx.people.all(id=(*filter(None, people), *(s.owner for s in schedules))),
        accounts=tx.accounts.all(id=recording.requester.accounts),
        schedules=schedules,
        files=files,
        inherited=inherited,
        memories=tx.memories.all(id=tuple(use.memory for use in memory_uses)),
        memory_uses=memory_uses,
        skill_uses=skill_uses,
        blobs=tx.blobs.all(id=tuple(blobs)),
    )


def restore_snapshot(
    ctx: AppContext,
    tx: Transaction,
    recording: Recording,
    snapshot: Snapshot,
    crew: Crew,
    recorded_steps: Collection[str],
) -> str:
    """Starts the mission, and returns its id. The engine reuses answers that are on record."""
    old = recording.mission
    tx.facts.remove()
    for fact in snapshot.facts:
        tx.facts.add(fact)
    for person in snapshot.people:
        tx.people.add(person)
    for account in snapshot.accounts:
        tx.accounts.add(account)
    for blob in snapshot.blobs:
        tx.blobs.add(blob)
    for schedule in snapshot.schedules:
        tx.schedules.add(replace(schedule, status=ScheduleStatus.PAUSED, next_due=None))
    brief, requester = recording.brief, recording.requester
    new = create_mission(
        ctx, tx, crew, brief, requester, [], private=old.private, schedule=old.schedule
    ).id
    for file in snapshot.files:
        tx.files.add(replace(file, id=0, log=new))
    for memory in snapshot.memories:
        tx.memories.add(memory)
    for use in snapshot.memory_uses:
        tx.memory_uses.add(replace(use, id=0, mission_id=new))
    for skill in snapshot.skill_uses:
        tx.skill_uses.add(replace(skill, id=0, mission_id=new))
    for step in snapshot.inherited:
        if step.name in recorded_steps:
            tx.steps.add(replace(step, id=0, mission_id=new))
    for call in recording.answers:
        if call.key.split("/")[1] in recorded_steps:
            tx.model_calls.add(replace(call, id=0, log=new, cost=Decimal(0)))
    tx.missions.update(new, created_at=old.created_at)
    mark_running(tx, new)
    tx.enqueue(JobKind.RUN_MISSION, new)
    return new


def repeat_decision(ctx: AppContext, tx: Transaction, mission_id: str, draft: Draft) -> bool:
    """The edit that made a draft, and the verdict on it. False if no draft waits.

    Who may decide was checked at the time, and today's roles have no bearing on it.
    """
    approval = deliverable_approval(tx, mission_id)
    if approval is None or approval.status != ApprovalStatus.PENDING:
        return False
    if draft.editor:
        approval = add_revision(ctx, tx, approval, draft.content, draft.editor)
    if draft.verdict:
        revision = current_revision(tx, approval)
        tx.votes.add(
            replace(
                draft.verdict,
                id=0,
                approval_id=approval.id,
                revision=revision.number,
                digest=revision.digest,
                note=tx.store(draft.note) if draft.note else None,
            )
        )
        close_approval(ctx, tx, approval, _VERDICTS[draft.verdict.choice])
        resume(tx, mission_id)
    return True
