"""Editing a revision, for text that is too long for a platform's form."""

from core.approvals.cards import NOUNS
from core.approvals.editing import edit_inputs, edit_revision
from core.base.errors import Refusal
from core.contracts.context import AppContext
from core.contracts.events import Input
from gateway.web.visit import Answer, Page, Redirect, Visit, reading, writing
from storage.transaction import Transaction


@reading
def show(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    revision_id = visit.part("revision")
    try:
        inputs = edit_inputs(ctx, tx, visit.actor, revision_id)
    except Refusal:
        if not visit.typed("input-body"):
            raise
        # The card was settled while they wrote. Their text is still theirs to copy.
        return Page("edit.html", {"approval": None, "inputs": (Input(name="body", label="Text"),)})
    approval = tx.approvals.need(tx.revisions.need(revision_id).approval_id)
    return Page("edit.html", {"approval": approval, "noun": NOUNS[approval.kind], "inputs": inputs})


@writing
def save(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    revision_id = visit.part("revision")
    names = (field.name for field in edit_inputs(ctx, tx, visit.actor, revision_id))
    values = {name: visit.typed(f"input-{name}") for name in names if f"input-{name}" in visit.form}
    edit_revision(ctx, tx, visit.actor, revision_id, values)
    approval_id = tx.revisions.need(revision_id).approval_id
    return Redirect(f"/approvals/{approval_id}", "Saved as a new revision. Earlier votes lapse.")
