"""What the people who decided on a mission corrected in it."""

from dataclasses import dataclass
from itertools import pairwise

from core.approvals.content import deliverable_approval, load_content
from core.desk import Desk
from core.missions.brief import crew_of
from storage.rows import Not
from storage.statuses import JobKind, MissionStatus
from storage.tables.missions import Mission
from storage.transaction import Transaction


@dataclass(frozen=True)
class Corrections:
    notes: list[str]
    edits: list[tuple[str, str]]
    """The text before and after each."""


def learning_log(mission_id: str) -> str:
    """The mission's own log is closed by then, so the work on a proposal has this one."""
    return f"memory:{mission_id}"


def corrections_of(tx: Transaction, mission: Mission) -> Corrections:
    approval = deliverable_approval(tx, mission.id)
    if approval is None:
        return Corrections([], [])
    votes = tx.votes.all(approval_id=approval.id, note=Not(None))
    return Corrections(
        [tx.load_text(vote.note) for vote in votes if vote.note],
        [
            (load_content(tx, before.digest).text, load_content(tx, after.digest).text)
            for before, after in pairwise(tx.revisions.all("number", approval_id=approval.id))
            if after.editor
        ],
    )


def queue_learning(desk: Desk, tx: Transaction, mission: Mission) -> None:
    crew = crew_of(tx, mission) if mission.status == MissionStatus.COMPLETED else None
    if crew and desk.rules.memory.propose:
        corrections = corrections_of(tx, mission)
        if corrections.notes or corrections.edits or crew.deliverable.remember:
            log, details = learning_log(mission.id), {"mission": mission.id}
            tx.enqueue(JobKind.PROPOSE_MEMORY, log, rank=9, details=details)
