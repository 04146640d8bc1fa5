"""Approve, Reject, Request changes and Edit: the same rules at every door.

An edit corrects the content in place, which makes a new revision.
"""

from collections.abc import Mapping
from dataclasses import replace

from core.approvals.cards import Settled, note_is_on_card, redraw_revision, settlement_of
from core.approvals.handlers import check_applicable, reviewed
from core.approvals.opening import add_revision, close_approval
from core.base.audit import record
from core.base.errors import Refusal
from core.base.json_schema import schema_errors
from core.base.mail_addresses import recipients_header
from core.base.wording import counted, listing
from core.contracts.content import DELIVERABLE, MAIL_KINDS, Content, spelled_out
from core.contracts.context import AppContext
from core.contracts.events import Input
from core.models.parsing import NotJson, load_json
from core.people.identity import Actor, Scope, present_row, remember_person
from core.people.permissions import may_ask, require_scope
from core.records.authors import authors_of
from core.records.content import load_content
from core.records.policy import barred, cannot_sign, policy_of, signers
from core.records.status import resume
from storage.statuses import ApprovalStatus, Choice, JobKind
from storage.tables.approvals import Approval, Revision, Vote
from storage.transaction import Erased, Transaction

LONGEST_NOTE = 4000
_VERBS = {Choice.APPROVE: "approve", Choice.REJECT: "reject", Choice.REQUEST_CHANGES: "revise"}
LONGEST_EDIT = 200_000
LONGEST_HEADING = 1000
_COUNTED_AS_ONE = "Someone who shared an account or a sign-in link with you"
_OLD_FILES = "The attached files were made before this edit, and do not include it."


class GapsRemain(Refusal):
    """The approval needs to be given once more, knowing that the draft has gaps."""


def open_revision(
    ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str, verb: str
) -> tuple[Approval, Revision]:
    """The revision, if it is still open and the actor may act on it."""
    require_scope(actor, Scope.APPROVE)
    revision = tx.revisions.get(revision_id)
    if revision is None:
        raise Refusal("I have no record of that card, so nothing has changed.")
    approval = tx.approvals.need(revision.approval_id)
    policy, mission = policy_of(approval), tx.missions.need(approval.mission_id)
    own = actor.person.id == mission.requester and may_ask(ctx, tx, actor.person, actor.thread)
    if not (policy.admits(actor.person, approval.escalated) or (own and verb == "revise")):
        raise Refusal(f"Only {policy.who(approval.escalated)} can {verb} this.")
    outcome = settlement_of(tx, approval, revision)
    if outcome and outcome.how is Settled.REPLACED:
        raise Refusal(f"Revision {approval.revision} replaced this one. Use the newest card.")
    overdue = outcome is None and approval.expires_at <= tx.now
    if overdue or (outcome and outcome.how is Settled.EXPIRED):
        raise Refusal("This card has expired, so nothing has changed. It can be reopened.")
    if outcome:
        raise Refusal(f"This is settled already: {outcome}. Nothing has changed.")
    return approval, revision


def cast_vote(
    ctx: AppContext,
    tx: Transaction,
    actor: Actor,
    revision_id: str,
    choice: Choice,
    note: str = "",
    *,
    despite_gaps: bool = False,
) -> Approval:
    approval, revision = open_revision(ctx, tx, actor, revision_id, _VERBS[choice])
    note = checked_note(ctx, note, required=choice == Choice.REQUEST_CHANGES)
    if choice == Choice.APPROVE:
        _check_approver(ctx, tx, actor, approval, revision, despite_gaps)
        check_applicable(ctx, tx, approval)
    person = remember_person(tx, actor.person)
    tx.votes.add(
        Vote(
            approval_id=approval.id,
            revision=revision.number,
            digest=revision.digest,
            person=person.id,
            choice=choice,
            door=actor.door,
            note=tx.store(note) if note else None,
            cast_at=tx.now,
        )
    )
    details = {"approval": approval.id, "revision": revision.number, "digest": revision.digest}
    details |= {"person": person.id, "name": person.name, "choice": choice, "door": actor.door}
    seen = note_is_on_card(tx.missions.need(approval.mission_id), person.id, choice)
    record(tx, approval.mission_id, "vote.cast", details | {"note": note}, seen=seen)
    verdict = _tally(ctx, tx, approval, revision, choice)
    if verdict and close_approval(ctx, tx, approval, verdict):
        resume(tx, approval.mission_id)
    else:
        redraw_revision(ctx, tx, revision)
    return tx.approvals.need(approval.id)


def checked_note(ctx: AppContext, note: str, *, required: bool) -> str:
    if required and not note.strip():
        raise Refusal("The note is empty. Say what should change; the draft stays as it is.")
    if len(note) > LONGEST_NOTE:
        raise Refusal(f"The note is over {LONGEST_NOTE:,} characters. Shorten it, or use Edit.")
    ctx.services.masker.refuse_secrets(note, "The note")
    return note.strip()


def _check_approver(
    ctx: AppContext,
    tx: Transaction,
    actor: Actor,
    approval: Approval,
    revision: Revision,
    despite_gaps: bool,
) -> None:
    if actor.person.id in barred(ctx, tx, approval, revision):
        who = policy_of(approval).who(approval.escalated)
        authors = {present_row(tx, one).id for one in authors_of(tx, approval, revision)}
        if actor.person.id not in authors:
            raise Refusal(f"{_COUNTED_AS_ONE} asked for this or edited it. It needs someone else.")
        raise Refusal(f"You asked for this or edited it, so it needs {who} other than you.")
    signed = [person.id for person in signers(ctx, tx, approval, revision)]
    # A role that was given back can complete the quorum with no new voter to notice it.
    if actor.person.id in signed and len(signed) < policy_of(approval).quorum:
        raise Refusal("You have approved this already. It needs someone else as well.")
    if actor.person.id in cannot_sign(ctx, tx, approval, revision).difference(signed):
        raise Refusal(f"{_COUNTED_AS_ONE} has approved this already. It needs someone else.")
    gaps = load_content(tx, revision.digest).gaps if approval.key == DELIVERABLE else []
    if gaps and not despite_gaps:
        raise GapsRemain(f"This draft still has {counted(len(gaps), 'gap')}: {listing(gaps)}.")


def _tally(
    ctx: AppContext, tx: Transaction, approval: Approval, revision: Revision, choice: Choice
) -> ApprovalStatus | None:
    if choice == Choice.REJECT:
        return ApprovalStatus.REJECTED
    if choice == Choice.REQUEST_CHANGES:
        return ApprovalStatus.NEEDS_CHANGES
    enough = len(signers(ctx, tx, approval, revision)) >= policy_of(approval).quorum
    return ApprovalStatus.APPROVED if enough else None


def refusals(ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str) -> dict[str, str]:
    """For each of approve, reject, revise and edit that the actor may not do, the reason."""
    found = {}
    for verb in (*_VERBS.values(), "edit"):
        try:
            approval, revision = open_revision(ctx, tx, actor, revision_id, verb)
            if verb == "approve":
                _check_approver(ctx, tx, actor, approval, revision, despite_gaps=True)
            elif verb == "edit":
                edit_inputs(ctx, tx, actor, revision_id)
        except (Refusal, Erased) as refusal:
            found[verb] = str(refusal)
    return found


def edit_inputs(
    ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str
) -> tuple[Input, ...]:
    """What can be edited, with its present values. The last input is the text itself."""
    approval, revision = open_revision(ctx, tx, actor, revision_id, "edit")
    content = load_content(tx, revision.digest)
    if content.arguments is not None:
        return (Input(name="body", label="Arguments (JSON)", value=spelled_out(content.arguments)),)
    if approval.key != DELIVERABLE:
        raise Refusal("A tool prepared this, so it cannot be edited. Use Request changes instead.")
    heads = []
    if approval.kind in MAIL_KINDS:
        heads.append(("to", "To", dict(content.fields).get("To", "")))
    first = tx.revisions.all(approval_id=approval.id, number=1)[0]
    if heads or load_content(tx, first.digest).title:
        heads.append(("title", "Subject" if heads else "Title", content.title))
    return (
        *(
            Input(name=n, label=text, value=v, required=False, multiline=False)
            for n, text, v in heads
        ),
        Input(name="body", label="Text", value=content.body),
    )


def edit_revision(
    ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str, values: Mapping[str, str]
) -> None:
    editable = {field.name for field in edit_inputs(ctx, tx, actor, revision_id)}
    approval, revision = open_revision(ctx, tx, actor, revision_id, "edit")
    if sum(map(len, values.values())) > LONGEST_EDIT:
        raise Refusal(f"The edit is over {LONGEST_EDIT:,} characters, so the draft stays as it is.")
    typed = {name: text.replace("\r\n", "\n") for name, text in values.items() if name in editable}
    if not typed.get("body", "").strip():
        raise Refusal("The edit is empty, so the draft stays as it is. To discard it, use Reject.")
    old = load_content(tx, revision.digest)
    new = _with_text(old, typed) if old.arguments is None else _with_arguments(old, typed["body"])
    for part in [new.title, dict(new.fields).get("To", ""), new.arguments or new.body]:
        ctx.services.masker.refuse_secrets(part, "The edit")
    if new == old or (old.arguments is not None and new.arguments == old.arguments):
        raise Refusal("Nothing was changed, so the card stays as it is.")
    if any(len(typed.get(name, "")) > LONGEST_HEADING for name in ("to", "title")):
        raise Refusal(
            f"The title or the recipient is over {LONGEST_HEADING:,} characters, "
            "so the draft stays as it is. Shorten it."
        )
    recipients_header(typed.get("to", ""))
    if new.files and new.arguments is None and _OLD_FILES not in new.warnings:
        new = replace(new, warnings=(*new.warnings, _OLD_FILES))
    editor = remember_person(tx, actor.person).id
    if not new.step:
        add_revision(ctx, tx, approval, reviewed(ctx, tx, approval, new), editor)
        return
    # The body comes from a tool, which has to run again, and that cannot happen in a transaction.
    details = {
        "revision": revision.id,
        "editor": editor,
        "arguments": tx.store(new.arguments or {}),
    }
    tx.enqueue(JobKind.APPLY_EDIT, approval.mission_id, rank=0, details=details)


def _with_text(content: Content, typed: Mapping[str, str]) -> Content:
    fields = dict(content.fields)
    if "to" in typed:
        fields["To"] = " ".join(typed["to"].split())
    return replace(
        content,
        title=" ".join(typed.get("title", content.title).split()),
        fields=tuple((label, value) for label, value in fields.items() if value),
        body=typed["body"],
    )


def _with_arguments(content: Content, text: str) -> Content:
    try:
        arguments = load_json(text)
    except NotJson as error:
        raise Refusal(
            f"The arguments stay as they are, because that is not JSON. {error}"
        ) from None
    errors = schema_errors(arguments, {"type": "object", **(content.schema or {})})
    if errors:
        raise Refusal(f"The arguments stay as they are: {'; '.join(errors[:3])}")
    return replace(content, arguments=arguments, body=spelled_out(arguments))
