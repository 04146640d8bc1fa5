"""Draws an approval's card from its rows, and keeps every copy in step."""

from dataclasses import replace

from core.base.diff import word_diff
from core.base.screening import show_invisible
from core.base.wording import counted, excerpt, listing, moment
from core.contracts.addresses import Thread
from core.contracts.cards import (
    Block,
    Button,
    Card,
    Fields,
    Line,
    Mention,
    Prose,
    Span,
    Styled,
    Text,
    Verbatim,
)
from core.contracts.content import MAIL_KINDS, WEBHOOK, Content, Effect
from core.contracts.context import AppContext
from core.outbox.queue import redraw, remove_buttons, revision_subject, thread_of
from core.people.identity import Person, name_of
from core.records.brief import crew_of
from core.records.drafts import current_content, current_revision, load_content
from core.records.policy import awaited, policy_of, signers
from core.records.threads import threads_of
from storage.statuses import ApprovalKind, ApprovalStatus, Choice, DeliverableKind
from storage.tables.approvals import Approval, Revision
from storage.tables.missions import AGAIN, Mission
from storage.transaction import Transaction

NOUNS = {
    ApprovalKind.EMAIL_DRAFT: "email draft",
    ApprovalKind.TRADE_SIMULATION: "simulated trade",
    ApprovalKind.REPORT_EXPORT: "report",
    ApprovalKind.FOLLOW_UP: "follow-up",
    ApprovalKind.FORM_ACTION: "form submission",
    ApprovalKind.TOOL_CALL: "tool call",
    ApprovalKind.MEMORY: "memory",
    ApprovalKind.SKILL: "skill",
    ApprovalKind.EXTERNAL: "request",
}
_LONGEST_DIFF = 1200


def content_blocks(content: Content, mail: bool) -> list[Block]:
    """The content as literal text, with invisible characters shown."""
    title = [("Subject" if mail else "Title", content.title)] if content.title else []
    pairs = tuple((label, show_invisible(value)) for label, value in (*content.fields, *title))
    return [*([Fields(pairs)] if pairs else []), Verbatim(show_invisible(content.body))]


def remarks(heading: str, rows: tuple[str, ...] | list[str]) -> list[Block]:
    lines = (f"\n• {show_invisible(row)}" for row in rows)
    return [Text((Styled(heading, "bold"), *lines))] if rows else []


def card_body(tx: Transaction, approval: Approval, revision: Revision) -> Card:
    content = load_content(tx, revision.digest)
    blocks: list[Block] = [
        *_changes(tx, revision, content),
        *content_blocks(content, approval.kind in MAIL_KINDS),
        *_against_the_present(content),
        *remarks("Still missing", content.gaps),
        *remarks("From the crew", content.notes),
        *remarks("Before you decide", content.warnings),
    ]
    if content.files:
        names = ", ".join(show_invisible(file.name) for file in content.files)
        blocks.append(Text((f"Files: {names}",)))
    blocks += remarks("On approval", [_effect_words(e, content) for e in content.effects])
    title = f"Approve this {NOUNS[approval.kind]}?"
    return Card(title=title, blocks=tuple(blocks), files=content.files)


def _against_the_present(content: Content) -> list[Block]:
    if not content.diff:
        return []
    return [Text((Styled("What changes", "bold"),)), Verbatim(show_invisible(content.diff))]


def _effect_words(effect: Effect, content: Content) -> str:
    what = "This text and its files are" if content.files else "This text is"
    if effect.way == WEBHOOK:
        return f"{what} sent to the webhook {effect.name}, at {effect.target}"
    return f"{what} posted to {effect.target}"


def _changes(tx: Transaction, revision: Revision, content: Content) -> list[Block]:
    earlier = tx.revisions.first(approval_id=revision.approval_id, number=revision.number - 1)
    if earlier is None or revision.editor is None:
        return []
    spans: list[Span] = []
    for kind, piece in word_diff(load_content(tx, earlier.digest).text, content.text):
        text = show_invisible(piece).replace("\n", " ¶ " if kind != "same" else " ")
        if kind == "same":
            spans.append(text if len(text) < 70 else f"{text[:30]} … {text[-30:]}")
        else:
            spans += [Styled(text, "strike" if kind == "removed" else "bold"), " "]
    if sum(len(s.text if isinstance(s, Styled) else str(s)) for s in spans) > _LONGEST_DIFF:
        spans = ["Too much changed to list. Please read all of it again."]
    return [Text((f"Edited by {name_of(tx, revision.editor)}:\n", *spans))]


def mentions(people: list[Person], to: Thread) -> list[Span]:
    spans: list[Span] = []
    for person in people:
        if user := person.user_on(to.address.platform):
            spans += [Mention(user, person.name), ", "]
    return spans[:-1]


def card_threads(tx: Transaction, approval: Approval) -> list[Thread]:
    """Every place that has the newest card: the mission's threads, then the direct chats."""
    shared = threads_of(tx, approval.mission_id, cards=True)
    copies = tx.outbox.all(subject=revision_subject(current_revision(tx, approval).id))
    addresses = {thread.address for thread in shared}
    return [*shared, *(at for at in map(thread_of, copies) if at.address not in addresses)]


def signed_by(tx: Transaction, approval: Approval) -> list[str]:
    """The names of those whose votes met the quorum."""
    return [name_of(tx, person) for person in approval.signers or ()]


def with_state(
    ctx: AppContext,
    tx: Transaction,
    card: Card,
    approval: Approval,
    revision: Revision,
    calling: list[Span] | None = None,
) -> Card:
    mission = tx.missions.need(approval.mission_id)
    asked = f"Asked by {name_of(tx, mission.requester)}"
    ids = (f"{mission.crew} · mission {mission.id} · revision {revision.number}",)
    if outcome := outcome_of(ctx, tx, approval, revision):
        reopened = tx.missions.count(parent=mission.id, relation=AGAIN)
        can_reopen = outcome == "Expired" and not reopened
        buttons = (Button(f"reopen:{mission.id}", "Reopen"),) if can_reopen else ()
        settled = (Styled(outcome, "bold"), *_reason(tx, revision), f" · {asked}")
        return replace(card, footer=(settled, ids), buttons=buttons)
    expires = moment(approval.expires_at, ctx.settings.zone)
    footer: list[Line] = [(f"{asked} · {_needs(ctx, tx, approval, revision)} · expires {expires}",)]
    return replace(
        card,
        footer=(*footer, ids, *([("For ", *calling)] if calling else [])),
        buttons=(
            Button(f"approve:{revision.id}", "Approve", "primary"),
            Button(f"reject:{revision.id}", "Reject", "danger"),
            Button(f"changes:{revision.id}", "Request changes"),
            Button(f"edit:{revision.id}", "Edit"),
        ),
    )


def _needs(ctx: AppContext, tx: Transaction, approval: Approval, revision: Revision) -> str:
    policy = policy_of(approval)
    if policy.only:
        return f"needs {name_of(tx, policy.only)}"
    signed = signers(ctx, tx, approval, revision)
    needs = f"needs {counted(policy.quorum, 'approver')}"
    if signed:
        needs = f"{len(signed)} of {policy.quorum}, signed by {listing(p.name for p in signed)}"
    elif policy.roles != ("approver",):
        needs += f" ({', '.join(policy.roles)})"
    more_to_come = policy.escalate_to and not approval.escalated
    able = len(signed) + len(awaited(ctx, tx, approval, revision))
    return (
        needs
        if more_to_come or able >= policy.quorum
        else f"{needs}, but too few people may approve it"
    )


def outcome_of(
    ctx: AppContext, tx: Transaction, approval: Approval, revision: Revision
) -> str | None:
    """How a revision was settled, or None while it is open."""
    votes = tx.votes.all(approval_id=approval.id, revision=revision.number)
    for vote in votes:
        if vote.choice == Choice.REJECT:
            return f"Rejected by {name_of(tx, vote.person)}"
        if vote.choice == Choice.REQUEST_CHANGES:
            return f"Changes requested by {name_of(tx, vote.person)}"
    if revision.number < approval.revision:
        return "Replaced"
    if approval.status == ApprovalStatus.APPROVED:
        return f"Approved by {listing(signed_by(tx, approval))}"
    return None if approval.status == ApprovalStatus.PENDING else approval.status.capitalize()


def _reason(tx: Transaction, revision: Revision) -> list[Span]:
    vote = tx.votes.first("-id", approval_id=revision.approval_id, revision=revision.number)
    note = tx.load_text(vote.note) if vote and vote.note else ""
    return [f": “{excerpt(show_invisible(note), 160)}”"] if note else []


def redraw_revision(ctx: AppContext, tx: Transaction, revision: Revision) -> None:
    approval = tx.approvals.need(revision.approval_id)

    def draw(card: Card, _: Thread) -> Card:
        return with_state(ctx, tx, card, approval, revision)

    redraw(ctx, tx, revision_subject(revision.id), draw)
    if outcome_of(ctx, tx, approval, revision):
        remove_buttons(ctx, tx, f"gaps:{revision.id}")


def deliverable_kind(tx: Transaction, mission: Mission) -> str:
    crew = crew_of(tx, mission)
    return crew.deliverable.kind if crew else DeliverableKind.DRAFT


def result_blocks(kind: str, content: Content, mail: bool) -> list[Block]:
    if kind != DeliverableKind.DRAFT:
        return [Prose(content.body)]
    return content_blocks(content if mail else replace(content, title=""), mail)


def copy_for_another_chat(tx: Transaction, mission: Mission, approval: Approval) -> Card:
    """The content alone: the crew's notes and the receipt's link were for those who decided."""
    content, mail = current_content(tx, approval), approval.kind in MAIL_KINDS
    return Card(
        title="" if mail else excerpt(content.title, 200),
        blocks=tuple(result_blocks(deliverable_kind(tx, mission), content, mail)),
        footer=((f"Approved by {listing(signed_by(tx, approval))} · mission {mission.id}",),),
        files=content.files,
    )
