"""Where a mission stands with the changes that were asked of it."""

from core.approvals.content import current_content, deliverable_approval, load_content
from core.missions.brief import Change, brief_of
from storage.statuses import Choice
from storage.tables.missions import Mission
from storage.transaction import Transaction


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
