"""Gives a scratch database what a mission had before it, and repeats what people did to it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from decimal import Decimal

from core.approvals.content import current_revision, deliverable_approval
from core.approvals.opening import add_revision, close_approval
from core.approvals.voting import resume
from core.desk import Desk
from core.missions.crew import Crew
from core.missions.starting import create_mission
from core.replay.recording import Draft, Recording
from storage.statuses import ApprovalStatus, Choice, JobKind, MissionStatus, ScheduleStatus
from storage.tables.memory import Memory, MemoryUse, SkillUse
from storage.tables.missions import FileRow, StepResult
from storage.tables.people import Account, PersonRow
from storage.tables.record import Blob, Fact
from storage.tables.schedules import Schedule
from storage.transaction import Transaction

_VERDICTS = {
    Choice.APPROVE: ApprovalStatus.APPROVED,
    Choice.REJECT: ApprovalStatus.REJECTED,
    Choice.REQUEST_CHANGES: ApprovalStatus.NEEDS_CHANGES,
}


@dataclass(frozen=True, kw_only=True)
class Props:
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


def gather_props(desk: Desk, tx: Transaction, recording: Recording) -> Props:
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
    return Props(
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


def set_stage(
    desk: Desk,
    tx: Transaction,
    recording: Recording,
    props: Props,
    crew: Crew,
    recorded_steps: Collection[str],
) -> str:
    """Starts the mission, and returns its id. The engine reuses answers that are on record."""
    old = recording.mission
    tx.facts.remove()
    for fact in props.facts:
        tx.facts.add(fact)
    for person in props.people:
        tx.people.add(person)
    for account in props.accounts:
        tx.accounts.add(account)
    for blob in props.blobs:
        tx.blobs.add(blob)
    for schedule in props.schedules:
        tx.schedules.add(replace(schedule, status=ScheduleStatus.PAUSED, next_due=None))
    brief, requester = recording.brief, recording.requester
    new = create_mission(
        desk, tx, crew, brief, requester, [], private=old.private, schedule=old.schedule
    ).id
    for file in props.files:
        tx.files.add(replace(file, id=0, log=new))
    for memory in props.memories:
        tx.memories.add(memory)
    for use in props.memory_uses:
        tx.memory_uses.add(replace(use, id=0, mission_id=new))
    for skill in props.skill_uses:
        tx.skill_uses.add(replace(skill, id=0, mission_id=new))
    for step in props.inherited:
        if step.name in recorded_steps:
            tx.steps.add(replace(step, id=0, mission_id=new))
    for call in recording.answers:
        if call.key.split("/")[1] in recorded_steps:
            tx.model_calls.add(replace(call, id=0, log=new, cost=Decimal(0)))
    tx.missions.update(new, status=MissionStatus.RUNNING, created_at=old.created_at)
    tx.enqueue(JobKind.RUN_MISSION, new)
    return new


def repeat_decision(desk: Desk, tx: Transaction, mission_id: str, draft: Draft) -> bool:
    """The edit that made a draft, and the verdict on it. False if no draft waits.

    Who may decide was checked at the time, and today's roles have no bearing on it.
    """
    approval = deliverable_approval(tx, mission_id)
    if approval is None or approval.status != ApprovalStatus.PENDING:
        return False
    if draft.editor:
        approval = add_revision(desk, tx, approval, draft.content, draft.editor)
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
        close_approval(desk, tx, approval, _VERDICTS[draft.verdict.choice])
        resume(tx, mission_id)
    return True
