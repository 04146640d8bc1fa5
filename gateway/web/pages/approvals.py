"""Approvals: the whole content, what changed in it, and the decisions."""

from contextlib import suppress
from dataclasses import dataclass, replace

from core.approvals.cards import NOUNS, card_body, settlement_of, with_state
from core.approvals.editing import edit_inputs
from core.approvals.voting import cast_vote, open_revision
from core.base.diff import Piece, word_diff
from core.base.errors import Refusal
from core.contracts.content import DELIVERABLE
from core.contracts.context import AppContext
from core.knowledge.search import search_for
from core.people.identity import name_of
from core.records.drafts import current_content, load_content
from core.records.visibility import may_see, viewer_of
from gateway.web.downloads import PICTURES, download
from gateway.web.listing import MissionLine, line_of, paged, window_of
from gateway.web.visit import Answer, Page, Redirect, Visit, not_found, reading, row_number, writing
from storage.queries.pages import approvals_page
from storage.statuses import ApprovalKind, ApprovalStatus, Choice
from storage.tables.approvals import Approval, Revision
from storage.transaction import Erased, Transaction

_DONE = {
    ApprovalStatus.PENDING: "Your approval is stored. It needs someone else as well.",
    ApprovalStatus.APPROVED: "Approved.",
    ApprovalStatus.REJECTED: "Rejected.",
    ApprovalStatus.NEEDS_CHANGES: "Your note is with the crew.",
}


@dataclass(frozen=True)
class ApprovalLine:
    row: Approval
    noun: str
    title: str
    mission: MissionLine


def approval_line(tx: Transaction, approval: Approval) -> ApprovalLine:
    mission, title = line_of(tx, approval.mission_id), ""
    with suppress(Erased):
        title = current_content(tx, approval).title
    return ApprovalLine(approval, NOUNS[approval.kind], title or mission.title, mission)


@reading
def index(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    where = {name: visit.asked(name) for name in ("status", "kind")}
    viewer, search = viewer_of(visit.person), search_for(visit.asked("q"))
    rows = approvals_page(tx, viewer, window_of(visit), search, **where)
    page = paged(visit, rows, lambda row: approval_line(tx, row))
    values = {"page": page, "statuses": list(ApprovalStatus), "kinds": list(ApprovalKind)}
    return Page("approvals.html", values)


def _opened(tx: Transaction, visit: Visit) -> tuple[Approval, Revision]:
    approval = tx.approvals.get(visit.part("approval"))
    if approval and may_see(tx, visit.person, tx.missions.need(approval.mission_id)):
        number = row_number(visit.asked("revision")) or approval.revision
        if revision := tx.revisions.first(approval_id=approval.id, number=number):
            return approval, revision
    raise not_found("such approval")


@reading
def show(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    approval, revision = _opened(tx, visit)
    votes = tx.votes.all(approval_id=approval.id)
    values = {
        "approval": approval_line(tx, approval),
        "revision": revision,
        "outcome": settlement_of(tx, approval, revision),
        "history": [
            (
                earlier,
                name_of(tx, earlier.editor) if earlier.editor else "",
                [
                    (vote, name_of(tx, vote.person), _note(tx, vote.note))
                    for vote in votes
                    if vote.revision == earlier.number
                ],
            )
            for earlier in tx.revisions.all("-number", approval_id=approval.id)
        ],
        "refusals": _refusals(ctx, tx, visit, revision),
        "pictures": PICTURES,
        "card": None,
    }
    with suppress(Erased):
        content = load_content(tx, revision.digest)
        # With no editor the card has no short diff, and this page shows the whole one.
        body = card_body(tx, approval, replace(revision, editor=None))
        values |= {
            "card": with_state(ctx, tx, body, approval, revision),
            "changes": _changes(tx, revision, content.text),
            "gaps": content.gaps if approval.key == DELIVERABLE else [],
        }
    return Page("approval.html", values)


def _note(tx: Transaction, blob: str | None) -> str:
    with suppress(Erased):
        return tx.load_text(blob) if blob else ""
    return ""


def _changes(tx: Transaction, revision: Revision, text: str) -> list[Piece]:
    earlier = tx.revisions.first(approval_id=revision.approval_id, number=revision.number - 1)
    return word_diff(load_content(tx, earlier.digest).text, text) if earlier else []


def _refusals(ctx: AppContext, tx: Transaction, visit: Visit, revision: Revision) -> dict[str, str]:
    """Why they may not, for each thing that they may not do."""
    refusals = {}
    for verb in ("approve", "revise", "edit"):
        try:
            open_revision(ctx, tx, visit.actor, revision.id, verb)
            if verb == "edit":
                edit_inputs(ctx, tx, visit.actor, revision.id)
        except (Refusal, Erased) as refusal:
            refusals[verb] = str(refusal)
    return refusals


@writing
def decide(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    approval, _ = _opened(tx, visit)
    # The form names the revision that was read, which need not be the newest any more.
    revision = tx.revisions.first(id=visit.typed("revision"), approval_id=approval.id)
    choice = Choice.__members__.get(visit.typed("choice"))
    if revision is None or choice is None:
        raise not_found("such decision")
    note, despite_gaps = visit.typed("note"), bool(visit.typed("despite_gaps"))
    after = cast_vote(ctx, tx, visit.actor, revision.id, choice, note, despite_gaps=despite_gaps)
    return Redirect(f"/missions/{approval.mission_id}", _DONE[after.status])


@reading
def file(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    files = load_content(tx, _opened(tx, visit)[1].digest).files
    if not 0 < (number := row_number(visit.part("number"))) <= len(files):
        raise not_found("such file")
    chosen = files[number - 1]
    return download(chosen.name, chosen.media_type, tx.load(chosen.blob))
