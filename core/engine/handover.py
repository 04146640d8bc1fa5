"""Hands over a result: first to the destinations on its card, then to its thread.

An effect is sent once. Only a person can have it sent again.
"""

from dataclasses import replace

from core.approvals.cards import NOUNS, card_threads, remarks
from core.approvals.handlers import APPLY
from core.base.audit import record, record_blob
from core.base.codec import encode
from core.base.errors import Refusal
from core.base.files import StoredFile
from core.base.ids import random_id
from core.base.wording import excerpt, listing, sentence
from core.contracts.cards import Button, Card, Text, say
from core.contracts.content import MAIL_KINDS, Content
from core.contracts.context import AppContext, Attempt
from core.contracts.effects import SKIPPED, Outcome
from core.effects.outcomes import dispatch_summary, outcome_words, question_subject, record_outcome
from core.effects.registry import HANDLERS
from core.missions.ending import begin_waiting, end_mission, fail_mission
from core.outbox.queue import await_reason, post, settle_cards
from core.people.identity import ADMIN, Actor, Scope, name_of
from core.people.permissions import require_scope
from core.records.content import (
    approval_behind,
    brief_of,
    current_content,
    current_revision,
    deliverable_kind,
    result_blocks,
)
from core.records.policy import policy_of, signed_by
from core.records.status import mark_running, resume, show_progress
from core.records.threads import threads_of
from storage.statuses import ApprovalKind, Choice, DeliverableKind, JobKind, MissionStatus
from storage.tables.approvals import Approval, Dispatch, DispatchStatus
from storage.tables.jobs import Job
from storage.tables.missions import Deliverable, Mission
from storage.transaction import Transaction

NOTHING_TO_REPORT = "NOTHING_TO_REPORT"


def is_empty(content: Content) -> bool:
    return content.body.strip().strip(".") in ("", NOTHING_TO_REPORT) and not content.files


def deliver(
    ctx: AppContext, tx: Transaction, mission: Mission, kind: str, content: Content
) -> None:
    """For a result that needs no approval."""
    brief = brief_of(tx, mission)
    if is_empty(content):
        card = None if brief.quiet else _labelled(say("Nothing new to report."), brief.label)
        end_mission(ctx, tx, mission.id, MissionStatus.COMPLETED, card, reason="nothing to report")
        return
    _keep(tx, mission, kind, tx.store(encode(content)), content.files, None)
    blocks = [
        *result_blocks(kind, content, False),
        *remarks("Notes", (*content.notes, *content.warnings)),
    ]
    card = Card(title=excerpt(content.title, 200), blocks=tuple(blocks), files=content.files)
    end_mission(ctx, tx, mission.id, MissionStatus.COMPLETED, _labelled(card, brief.label))


def keep_approved(ctx: AppContext, tx: Transaction, mission: Mission, approval: Approval) -> None:
    if not tx.deliverables.first(mission_id=mission.id, approval_id=approval.id):
        kind = deliverable_kind(tx, mission)
        _keep(tx, mission, kind, current_revision(tx, approval).digest, (), approval.id)


def hand_over(
    ctx: AppContext,
    tx: Transaction,
    mission: Mission,
    approval: Approval,
    followed_by: tuple[str, Content] | None = None,
) -> None:
    """Release exactly the revision that was signed. `followed_by` is what the crew made of it."""
    content, mail = current_content(tx, approval), approval.kind in MAIL_KINDS
    if not dispatch_effects(ctx, tx, mission, content):
        return
    if mission.crew_file is None and approval.kind in APPLY:
        _apply(ctx, tx, mission, approval, content)
        return
    keep_approved(ctx, tx, mission, approval)
    kind, left = deliverable_kind(tx, mission), dispatch_summary(tx, mission.id)
    said = [f"{listing(signed_by(tx, approval))} approved revision {approval.revision}.", left]
    files: tuple[StoredFile, ...] = ()
    if followed_by:
        kind, content = followed_by
        files = content.files
        _keep(tx, mission, kind, tx.store(encode(content)), files, None)
    elif mail:
        files = (_file(tx, mission, "draft", ".eml", "message/rfc822", _mail(tx, content)),)
        start = "The" if left else "Nothing has been sent; the"
        said.append(f"{start} .eml file opens in your mail program.")
    elif kind != DeliverableKind.DRAFT:
        text = f"# {content.title}\n\n{content.body}\n".encode()
        files = (_file(tx, mission, "report", ".md", "text/markdown", text),)
    lead = "Approved" if approval.kind == ApprovalKind.EXTERNAL else "Ready"
    card = Card(
        title=f"{lead}: {excerpt(content.title, 200) or 'the ' + NOUNS[approval.kind]}",
        blocks=(Text((" ".join(filter(None, said)),)), *result_blocks(kind, content, mail)),
        files=files,
    )
    end_mission(ctx, tx, mission.id, MissionStatus.COMPLETED, card)


def _apply(
    ctx: AppContext, tx: Transaction, mission: Mission, approval: Approval, content: Content
) -> None:
    try:
        with tx.savepoint():
            card = APPLY[approval.kind](ctx, tx, mission, approval, content)
    except Refusal as refusal:
        fail_mission(ctx, tx, mission.id, str(refusal))
        return
    if left := dispatch_summary(tx, mission.id):
        card = replace(card, blocks=(*card.blocks, Text((left,))))
    end_mission(ctx, tx, mission.id, MissionStatus.COMPLETED, card)


def end_rejected(ctx: AppContext, tx: Transaction, mission: Mission, approval: Approval) -> None:
    vote = tx.votes.all(approval_id=approval.id, choice=Choice.REJECT)[0]
    name, revision = name_of(tx, vote.person), current_revision(tx, approval)
    text = f"{name} rejected the {NOUNS[approval.kind]}. Nothing was released."
    if vote.note:
        card = say(f"{text}\nThe reason: {sentence(tx.load_text(vote.note))}")
    else:
        button = Button(f"reason:{revision.id}", "Add a reason")
        card = say(f"{text} {name} can reply here with a reason.", buttons=(button,))
        await_reason(ctx, tx, vote.person, threads_of(tx, mission.id), button.id)
    end_mission(ctx, tx, mission.id, MissionStatus.REJECTED, card)


def _labelled(card: Card, label: str) -> Card:
    return replace(card, blocks=(Text((label,)), *card.blocks)) if label else card


def _keep(
    tx: Transaction,
    mission: Mission,
    kind: str,
    blob: str,
    files: tuple[StoredFile, ...],
    approval_id: str | None,
) -> None:
    tx.deliverables.add(
        Deliverable(
            mission_id=mission.id,
            kind=DeliverableKind(kind),
            content=blob,
            approval_id=approval_id,
            delivered_at=tx.now,
        )
    )
    record_blob(tx, mission.id, "deliverable.handed_over", blob, seen=True)
    for file in files:
        record_blob(tx, mission.id, "deliverable.file", file.blob, seen=True)


def _file(
    tx: Transaction, mission: Mission, stem: str, suffix: str, media_type: str, data: bytes
) -> StoredFile:
    file = StoredFile(f"{stem}-{mission.id}{suffix}", media_type, tx.store(data), len(data))
    record_blob(tx, mission.id, "deliverable.file", file.blob, seen=True)
    return file


def _mail(tx: Transaction, content: Content) -> bytes:
    from email.message import EmailMessage
    from email.policy import SMTP

    message = EmailMessage(SMTP)
    # A mail library decodes =?…?= in a header, which would change what was approved.
    heads = {"To": dict(content.fields).get("To", ""), "Subject": content.title}
    for name, value in heads.items():
        if value:
            message[name] = " ".join(value.split()).replace("=?", "= ?")
    message["Date"] = tx.now
    message["X-Unsent"] = "1"
    message.set_content(content.body)
    for file in content.files:
        main, _, sub = file.media_type.partition("/")
        message.add_attachment(tx.load(file.blob), maintype=main, subtype=sub, filename=file.name)
    return message.as_bytes()


def dispatch_effects(ctx: AppContext, tx: Transaction, mission: Mission, content: Content) -> bool:
    """Start what the signed content names. True once none of it is left to wait for."""
    if content.effects and not tx.dispatches.count(mission_id=mission.id):
        for effect in content.effects:
            row = Dispatch(
                id=random_id(24),
                mission_id=mission.id,
                name=effect.name,
                way=effect.way,
                target=effect.target,
                status=DispatchStatus.QUEUED,
            )
            _queue(tx, tx.dispatches.add(row))
        show_progress(ctx, tx, mission, "Approved. Sending it on…")
    return not tx.dispatches.count(mission_id=mission.id, closed=False)


def _queue(tx: Transaction, row: Dispatch) -> None:
    tx.enqueue(JobKind.DISPATCH, row.mission_id, rank=0, details={"dispatch": row.id})


async def dispatch(ctx: AppContext, job: Job) -> None:
    attempt = Attempt(ctx=ctx, job=job, person="", crew="")
    row = await attempt.write(_advance, (job.details or {})["dispatch"])
    if row and (outcome := await HANDLERS[row.way].send(ctx, row)):
        await attempt.write(_conclude, row, outcome)


def _advance(ctx: AppContext, tx: Transaction, dispatch_id: str) -> Dispatch | None:
    """Returns the row if an attempt has just started and is to be sent now."""
    row = tx.dispatches.need(dispatch_id)
    if row.status == DispatchStatus.QUEUED:
        return _start(ctx, tx, row)
    if row.status == DispatchStatus.STARTED and (outcome := HANDLERS[row.way].look_up(tx, row)):
        _conclude(ctx, tx, row, outcome)
    return None


def _start(ctx: AppContext, tx: Transaction, row: Dispatch) -> Dispatch | None:
    crew, kind = tx.missions.need(row.mission_id).crew, approval_behind(tx, row).kind
    handler = HANDLERS[row.way]
    if handler.targets(ctx, crew, kind).get(row.name) != row.target:
        _conclude(ctx, tx, row, Outcome(SKIPPED, "The settings no longer name it."))
        return None
    tx.dispatches.update(row.id, status=DispatchStatus.STARTED, attempts=row.attempts + 1)
    row = tx.dispatches.need(row.id)
    details = {"name": row.name, "to": row.target, "key": row.id, "attempt": row.attempts}
    record(tx, row.mission_id, "dispatch.started", details, seen=True)
    if outcome := handler.start(ctx, tx, row):
        _conclude(ctx, tx, row, outcome)
        return None
    return row


def _conclude(ctx: AppContext, tx: Transaction, row: Dispatch, outcome: Outcome) -> None:
    row = record_outcome(tx, row, outcome.status, ctx.services.masker.mask(outcome.detail))
    if row.closed or outcome.status == SKIPPED:
        _close(tx, row)
        return
    advice = " Check there before sending it again." * (row.status == DispatchStatus.UNKNOWN)
    attempt = f"{row.id}.{row.attempts}"
    card = Card(
        title="Send it again?",
        blocks=(Text((outcome_words(row) + advice,)),),
        footer=(
            ("It is approved, and is not sent again unasked.",),
            (f"Mission {row.mission_id}",),
        ),
        buttons=(Button(f"resend:{attempt}", "Send again"), Button(f"leave:{attempt}", "Leave it")),
    )
    for thread in card_threads(tx, approval_behind(tx, row)):
        post(ctx, tx, thread, card, subject=question_subject(row), mission=row.mission_id)
    begin_waiting(ctx, tx, row.mission_id, "Approved. Waiting for a choice about sending it.")


def _close(tx: Transaction, row: Dispatch) -> None:
    tx.dispatches.update(row.id, closed=True)
    if not tx.dispatches.count(mission_id=row.mission_id, closed=False):
        resume(tx, row.mission_id)


def resend_or_leave(
    ctx: AppContext, tx: Transaction, actor: Actor, attempt: str, again: bool
) -> None:
    """`attempt` is the dispatch's id, a dot, and the number of the attempt that did not succeed."""
    require_scope(actor, Scope.APPROVE)
    dispatch_id, _, number = attempt.partition(".")
    row = tx.dispatches.get(dispatch_id)
    undecided = (DispatchStatus.FAILED, DispatchStatus.UNKNOWN)
    if row is None or row.closed or row.status not in undecided or str(row.attempts) != number:
        raise Refusal("That was decided already, so nothing has changed.")
    approval = approval_behind(tx, row)
    policy = policy_of(approval)
    if not (ADMIN in actor.person.roles or policy.admits(actor.person, approval.escalated)):
        raise Refusal(f"Only an admin or {policy.who(approval.escalated)} can choose this.")
    name = actor.person.name
    details = {"key": row.id, "person": actor.person.id, "name": name, "door": actor.door}
    record(tx, row.mission_id, f"dispatch.{'repeated' if again else 'left'}", details, seen=True)
    outcome = f"{name} chose to {'send it again' if again else 'leave it'}"
    settle_cards(ctx, tx, question_subject(row), outcome)
    if again:
        tx.dispatches.update(row.id, status=DispatchStatus.QUEUED)
        mark_running(tx, row.mission_id)
        _queue(tx, row)
    else:
        _close(tx, row)
