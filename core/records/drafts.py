"""A mission's drafts and result, and the changes that people asked for or made."""

from dataclasses import dataclass
from itertools import pairwise

from core.base.codec import decode
from core.contracts.content import DELIVERABLE, Content
from core.records.brief import Change, brief_of
from storage.rows import Not
from storage.statuses import Choice
from storage.tables.approvals import Approval, Revision
from storage.tables.missions import Mission
from storage.transaction import Transaction


def deliverable_approval(tx: Transaction, mission_id: str) -> Approval | None:
    return tx.approvals.first(mission_id=mission_id, key=DELIVERABLE)


def current_revision(tx: Transaction, approval: Approval) -> Revision:
    return tx.revisions.all(approval_id=approval.id, number=approval.revision)[0]


def load_content(tx: Transaction, blob: str) -> Content:
    return decode(Content, tx.load_json(blob))


def current_content(tx: Transaction, approval: Approval) -> Content:
    return load_content(tx, current_revision(tx, approval).digest)


def draft_and_changes(tx: Transaction, mission: Mission) -> tuple[int, tuple[Change, ...]]:
    """The revision that the latest pass over the steps leads to, and every note so far."""
    changes = brief_of(tx, mission).changes
    approval = deliverable_approval(tx, mission.id)
    votes = tx.votes.all(approval_id=approval.id, choice=Choice.REQUEST_CHANGES) if approval else []
    asked = (Change(tx.load_text(v.note or ""), load_content(tx, v.digest).text) for v in votes)
    return (votes[-1].revision + 1 if votes else 1), (*changes, *asked)


def latest_text(tx: Transaction, mission: Mission) -> str:
    """Its result or its newest draft, if it has either."""
    if mission.erased_at:
        return ""
    if delivered := tx.deliverables.first("-id", mission_id=mission.id):
        return load_content(tx, delivered.content).text
    approval = deliverable_approval(tx, mission.id)
    return current_content(tx, approval).text if approval else ""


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
