"""Draws an approval's card from its rows, and keeps every copy in step."""

from dataclasses import dataclass, replace
from enum import Enum

from core.base.diff import word_diff
from core.base.screening import show_invisible
from core.base.wording import counted, excerpt, listing, moment
from core.contracts.addresses import Thread
from core.contracts.cards import Block, Button, Card, Line, Mention, Span, Styled, Text, Verbatim
from core.contracts.content import MAIL_KINDS, Content
from core.contracts.context import AppContext
from core.effects.registry import HANDLERS
from core.outbox.queue import redraw, remove_buttons, revision_subject, thread_of
from core.people.identity import Person, name_of, present_row
from core.records.content import content_blocks, current_revision, load_content
from core.records.policy import awaited, policy_of, signed_by, signers
from core.records.threads import threads_of
from storage.statuses import ApprovalKind, ApprovalStatus, Choice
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


class Settled(Enum):
    APPROVED = "Approved"
    REJECTED = "Rejected"
    NEEDS_CHANGES = "Changes requested"
    REPLACED = "Replaced"
    EXPIRED = "Expired"
    CANCELLED = "Cancelled"


@dataclass(frozen=True)
class Settlement:
    how: Settled
    by: str = ""

    def __str__(self) -> str:
        return f"{self.how.value} by {self.by}" if self.by else self.how.value


def remarks(heading: str, rows: tuple[str, ...] | list[str]) -> list[Block]:
    lines = (f"\n• {show_invisible(row)}" for row in rows)
    return [Text((Styled(heading, "bold"), *lines))] if rows else []


def card_body(tx: Transaction, approval: Approval, revision: Revision) -> Card:
    content = load_content(tx, revision.digest)
    blocks: list[Block] = [
        *_changes(tx, revision, content),
        *content_blocks(content, approval.kind in MAIL_KINDS),
    ]
    if content.diff:
        blocks += [Text((Styled("What changes", "bold"),)), Verbatim(show_invisible(content.diff))]
    blocks += [
        *remarks("Still missing", content.gaps),
        *remarks("From the crew", content.notes),
        *remarks("Before you decide", content.warnings),
    ]
    if content.files:
        names = ", ".join(show_invisible(file.name) for file in content.files)
        blocks.append(Text((f"Files: {names}",)))
    what = "This text and its files are" if content.files else "This text is"
    effects = [f"{what} {HANDLERS[e.way].words(e, in_full=True)}" for e in content.effects]
    blocks += remarks("On approval", effects)
    title = f"Approve this {NOUNS[approval.kind]}?"
    return Card(title=title, blocks=tuple(blocks), files=content.files)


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
    if outcome := settlement_of(tx, approval, revision):
        reopened = tx.missions.count(parent=mission.id, relation=AGAIN)
        can_reopen = outcome.how is Settled.EXPIRED and not reopened
        buttons = (Button(f"reopen:{mission.id}", "Reopen"),) if can_reopen else ()
        settled = (Styled(str(outcome), "bold"), *_reason(tx, mission, revision), f" · {asked}")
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


def settlement_of(tx: Transaction, approval: Approval, revision: Revision) -> Settlement | None:
    """None while the revision is open."""
    for vote in tx.votes.all(approval_id=approval.id, revision=revision.number):
        if vote.choice == Choice.REJECT:
            return Settlement(Settled.REJECTED, name_of(tx, vote.person))
        if vote.choice == Choice.REQUEST_CHANGES:
            return Settlement(Settled.NEEDS_CHANGES, name_of(tx, vote.person))
    if revision.number < approval.revision:
        return Settlement(Settled.REPLACED)
    if approval.status == ApprovalStatus.PENDING:
        return None
    signers = signed_by(tx, approval)
    return Settlement(Settled[approval.status], listing(signers) if signers else "")


def note_is_on_card(mission: Mission, person: str, choice: Choice) -> bool:
    """What a requester tells the crew in a direct chat is not for the card's other readers."""
    own = mission.private and person == mission.requester
    return not (own and choice == Choice.REQUEST_CHANGES)


def _reason(tx: Transaction, mission: Mission, revision: Revision) -> list[Span]:
    vote = tx.votes.first("-id", approval_id=revision.approval_id, revision=revision.number)
    shown = vote and note_is_on_card(mission, present_row(tx, vote.person).id, vote.choice)
    note = tx.load_text(vote.note) if vote and vote.note and shown else ""
    return [f": “{excerpt(show_invisible(note), 160)}”"] if note else []


def redraw_revision(ctx: AppContext, tx: Transaction, revision: Revision) -> None:
    approval = tx.approvals.need(revision.approval_id)

    def draw(card: Card, _: Thread) -> Card:
        return with_state(ctx, tx, card, approval, revision)

    redraw(ctx, tx, revision_subject(revision.id), draw)
    if settlement_of(tx, approval, revision):
        remove_buttons(ctx, tx, f"gaps:{revision.id}")
