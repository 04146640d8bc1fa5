"""Approvals: the whole content, what changed in it, the decisions, and the edit form."""

from contextlib import suppress
from dataclasses import dataclass

from core.approvals.cards import NOUNS, card_body, offers_standing, settlement_of, with_state
from core.approvals.changes import earlier_revision, labelled_values
from core.approvals.cover import any_case_words, cover_of
from core.approvals.deciding import cast_vote, edit_inputs, edit_revision, refusals
from core.approvals.questions import question_for, tool_of
from core.base.diff import Piece, word_diff
from core.base.errors import Refusal
from core.contracts.content import DELIVERABLE
from core.contracts.context import AppContext
from core.knowledge.search import search_for
from core.missions.standing import propose_standing, widen_standing
from core.people.identity import name_of
from core.people.permissions import may_see
from core.records.content import current_content, deliverable_kind, load_content
from gateway.web.downloads import download_numbered
from gateway.web.handlers import Answer, Page, PageRequest, Redirect, int_or_zero, not_found
from gateway.web.kept_text import inputs_for, missed, newest_revision, typed_values
from gateway.web.listing import MissionLine, mission_line, paged, search_limits, window_of
from storage.queries.pages import approvals_page
from storage.statuses import ApprovalKind, ApprovalStatus, Choice, DeliverableKind
from storage.tables.approvals import Approval, Revision, Vote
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
    mission, title = mission_line(tx, approval.mission_id), ""
    with suppress(Erased):
        content = current_content(tx, approval)
        title = question_for(tx, approval, content) if tool_of(approval, content) else content.title
    return ApprovalLine(approval, NOUNS[approval.kind], title or mission.title, mission)


def index(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    where = {name: request.query(name) for name in ("status", "kind")}
    search = search_for(request.query("q"))
    rows = approvals_page(tx, request.viewer, window_of(request), search, **where)
    page = paged(request, rows, lambda row: approval_line(tx, row))
    values = {
        "unsearched": search_limits(tx, request),
        "page": page,
        "statuses": list(ApprovalStatus),
        "kinds": list(ApprovalKind),
    }
    return Page("approvals.html", values)


def _find(tx: Transaction, request: PageRequest) -> tuple[Approval, Revision]:
    approval = tx.approvals.get(request.path("approval"))
    if approval and may_see(tx, request.person, tx.missions.need(approval.mission_id)):
        number = int_or_zero(request.query("revision")) or approval.revision
        if revision := tx.revisions.first(approval_id=approval.id, number=number):
            return approval, revision
    raise not_found("approval")


def show(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    approval, revision = _find(tx, request)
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
                    (vote, name_of(tx, vote.person), note_of(tx, vote))
                    for vote in votes
                    if vote.revision == earlier.number
                ],
            )
            for earlier in tx.revisions.all("-number", approval_id=approval.id)
        ],
        "refusals": refusals(ctx, tx, request.actor, revision.id),
        "formatted": is_report(tx, approval),
        "card": None,
    }
    with suppress(Erased):
        content = load_content(tx, revision.digest)
        # This page shows the whole diff, in place of the card's short one.
        body = card_body(tx, approval, revision, with_changes=False)
        values |= {
            "card": with_state(ctx, tx, body, approval, revision),
            "changes": _changes(tx, approval, revision),
            "may_stand": offers_standing(ctx, approval, content),
            "any_case": approval.kind == ApprovalKind.STANDING
            and any_case_words(cover_of(content)),
            "gaps": content.gaps if approval.key == DELIVERABLE else [],
        }
    return Page("approval.html", values)


def note_of(tx: Transaction, vote: Vote) -> str:
    with suppress(Erased):
        return tx.load_text(vote.note) if vote.note else ""
    return ""


def is_report(tx: Transaction, approval: Approval) -> bool:
    """Its text is Markdown, and is handed over formatted. Any other is taken as it is written."""
    with suppress(Erased):
        kind = deliverable_kind(tx, tx.missions.need(approval.mission_id))
        return approval.key == DELIVERABLE and kind != DeliverableKind.DRAFT
    return False


def _changes(tx: Transaction, approval: Approval, revision: Revision) -> list[Piece]:
    earlier = earlier_revision(tx, approval, revision)
    return word_diff(*(_text(tx, approval, one) for one in (earlier, revision))) if earlier else []


def _text(tx: Transaction, approval: Approval, revision: Revision) -> str:
    content = load_content(tx, revision.digest)
    if not tool_of(approval, content):
        return content.text
    fields = labelled_values(approval, content).items()
    return "\n".join(f"{label}: {value}".replace("\n", " ¶ ") for label, value in fields)


def decide(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    approval, _ = _find(tx, request)
    # The form names the revision that was read, which need not be the newest any more.
    revision = tx.revisions.first(id=request.posted("revision"), approval_id=approval.id)
    if revision and request.posted("choice") == "WIDEN":
        widen_standing(ctx, tx, request.actor, revision.id)
        return Redirect(f"/approvals/{revision.approval_id}")
    if revision and request.posted("choice") == ApprovalKind.STANDING:
        proposal = propose_standing(ctx, tx, request.actor, revision.id)
        return Redirect(f"/approvals/{proposal.id}", "Nothing is allowed until this is approved.")
    choice = Choice.__members__.get(request.posted("choice"))
    if revision is None or choice is None:
        raise not_found("decision")
    note, despite_gaps = request.posted("note"), bool(request.posted("despite_gaps"))
    after = cast_vote(ctx, tx, request.actor, revision.id, choice, note, despite_gaps=despite_gaps)
    return Redirect(f"/missions/{approval.mission_id}", _DONE[after.status])


def file(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    files = load_content(tx, _find(tx, request)[1].digest).files
    return download_numbered(tx, files, int_or_zero(request.path("number")))


def edit(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    """Also for text that is too long for a platform's form."""
    opened, values = request.path("revision"), typed_values(request)
    target = newest_revision(tx, opened) if values else opened
    try:
        inputs = edit_inputs(ctx, tx, request.actor, target)
    except Refusal:
        if not values:
            raise
        return Page("edit.html", {"approval": None, "inputs": inputs_for(values), "changes": []})
    approval = tx.approvals.need(tx.revisions.need(target).approval_id)
    shown = {"approval": approval, "revision": target, "noun": NOUNS[approval.kind]}
    return Page("edit.html", shown | {"inputs": inputs, "changes": missed(tx, opened, target)})


def save_edit(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    revision_id = request.path("revision")
    edit_revision(ctx, tx, request.actor, revision_id, typed_values(request))
    approval_id = tx.revisions.need(revision_id).approval_id
    return Redirect(f"/approvals/{approval_id}", "Saved as a new revision. Earlier votes lapse.")
