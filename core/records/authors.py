"""Whose words a revision may hold."""

import re
from collections.abc import Iterator
from contextlib import suppress

from core.contracts.content import DELIVERABLE
from core.records.content import current_revision, load_content
from storage.rows import Not
from storage.statuses import ApprovalKind, Choice
from storage.tables.approvals import Approval, Revision, Vote
from storage.tables.missions import AGAIN, Mission
from storage.transaction import Erased, Transaction

ASKED_OF_MORE = "/stricter"
"""Ends the key of a call's second approval, where the rules ask for more than its first had."""
_DICTATED_WORDS = 8


def lineage(tx: Transaction, mission: Mission) -> list[Mission]:
    """The mission, then each earlier one whose text it takes up."""
    line = [mission]
    while line[-1].relation in (*AGAIN, "follow_up") and (
        parent := tx.missions.get(str(line[-1].parent))
    ):
        line.append(parent)
    return line


def authors_of(tx: Transaction, approval: Approval, revision: Revision) -> set[str]:
    """Each draft is made from the one before it, so an edit lives on through later ones."""
    missions = lineage(tx, tx.missions.need(approval.mission_id))
    drafts = (a.id for m in missions for a in tx.approvals.all(mission_id=m.id, key=DELIVERABLE))
    approvals = tuple({approval.id, *drafts})
    edits = tx.revisions.all(approval_id=approvals, editor=Not(None))
    notes = tx.votes.all(approval_id=approvals, choice=Choice.REQUEST_CHANGES)
    return {
        *(mission.requester for mission in missions),
        *(str(edit.editor) for edit in edits),
        *_dictating(tx, notes, revision),
        *_of_the_call_before(tx, approval, revision),
    }


def _of_the_call_before(tx: Transaction, approval: Approval, revision: Revision) -> set[str]:
    """A standing approval, and a second card for one call, take up an earlier card's arguments."""
    with suppress(Erased):
        if approval.kind == ApprovalKind.STANDING:
            call = tx.revisions.need((load_content(tx, revision.digest).data or {})["revision"])
            return authors_of(tx, tx.approvals.need(call.approval_id), call)
        if approval.key.endswith(ASKED_OF_MORE):
            key = approval.key.removesuffix(ASKED_OF_MORE)
            [earlier] = tx.approvals.all(mission_id=approval.mission_id, key=key)
            return authors_of(tx, earlier, current_revision(tx, earlier))
    return set()


def _dictating(tx: Transaction, notes: list[Vote], revision: Revision) -> Iterator[str]:
    """Asking for changes is no authorship, unless the crew copied a passage from the note."""
    passages = _passages(load_content(tx, revision.digest).text) if notes else set()
    for vote in notes:
        with suppress(Erased):
            copied = passages & _passages(tx.load_text(vote.note or ""))
            if copied and copied - _passages(load_content(tx, vote.digest).text):
                yield vote.person


def _passages(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"\w+", text.casefold())
    return set(zip(*(words[start:] for start in range(_DICTATED_WORDS)), strict=False))
