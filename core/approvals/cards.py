"""Draws an approval's card from its rows, and keeps every copy in step."""

from dataclasses import replace

from core.approvals.content import MAIL_KINDS, Content, load_content
from core.approvals.diff import word_diff
from core.approvals.policy import awaited, policy_of, signers
from core.chat.addresses import Thread
from core.chat.cards import Block, Button, Card, Fields, Line, Mention, Span, Styled, Text, Verbatim
from core.desk import Desk
from core.outbox.queue import redraw, remove_buttons
from core.people.identity import Person, name_of
from core.screening import show_invisible
from core.wording import counted, excerpt, listing, moment
from storage.statuses import ApprovalKind, ApprovalStatus, Choice
from storage.tables.approvals import Approval, Revision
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
_MOST_MENTIONS = 6
_LONGEST_DIFF = 1200


def revision_subject(revision_id: str) -> str:
    return f"revision:{revision_id}"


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
    blocks = [
        *_changes(tx, revision, content),
        *content_blocks(content, approval.kind in MAIL_KINDS),
        *remarks("Still missing", content.gaps),
        *remarks("From the crew", content.notes),
        *remarks("Before you decide", content.warnings),
    ]
    if content.files:
        names = ", ".join(show_invisible(file.name) for file in content.files)
        blocks.append(Text((f"Files: {names}",)))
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
        if (user := person.user_on(to.address.platform)) and len(spans) < 2 * _MOST_MENTIONS:
            spans += [Mention(user, person.name), " "]
    return spans[:-1]


def with_state(
    desk: Desk,
    tx: Transaction,
    card: Card,
    approval: Approval,
    revision: Revision,
    calling: list[Span] | None = None,
) -> Card:
    mission = tx.missions.need(approval.mission_id)
    asked = f"Asked by {name_of(tx, mission.requester)}"
    ids = (f"{mission.crew} · mission {mission.id} · revision {revision.number}",)
    if outcome := outcome_of(desk, tx, approval, revision):
        reopened = tx.missions.count(parent=mission.id, relation="reopen")
        can_reopen = outcome == "Expired" and not reopened
        buttons = (Button(f"reopen:{mission.id}", "Reopen"),) if can_reopen else ()
        settled = (Styled(outcome, "bold"), *_reason(tx, revision), f" · {asked}")
        return replace(card, footer=(settled, ids), buttons=buttons)
    expires = moment(approval.expires_at, desk.zone)
    footer: list[Line] = [
        (f"{asked} · {_needs(desk, tx, approval, revision)} · expires {expires}",)
    ]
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


def _needs(desk: Desk, tx: Transaction, approval: Approval, revision: Revision) -> str:
    policy = policy_of(approval)
    if policy.only:
        return f"needs {name_of(tx, policy.only)}"
    if signed := signers(desk, tx, approval, revision):
        return f"{len(signed)} of {policy.quorum}, signed by {listing(p.name for p in signed)}"
    needs = f"needs {counted(policy.quorum, 'approver')}"
    if policy.roles != ("approver",):
        needs += f" ({', '.join(policy.roles)})"
    if not policy.self_approval and len(awaited(desk, tx, approval, revision)) < policy.quorum:
        needs += ", but too few people may approve it"
    return needs


def outcome_of(desk: Desk, tx: Transaction, approval: Approval, revision: Revision) -> str | None:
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
        return f"Approved by {listing(dict.fromkeys(name_of(tx, v.person) for v in votes))}"
    return None if approval.status == ApprovalStatus.PENDING else approval.status.capitalize()


def _reason(tx: Transaction, revision: Revision) -> list[Span]:
    vote = tx.votes.first("-id", approval_id=revision.approval_id, revision=revision.number)
    note = tx.load_text(vote.note) if vote and vote.note else ""
    return [f": “{excerpt(show_invisible(note), 160)}”"] if note else []


def redraw_revision(desk: Desk, tx: Transaction, revision: Revision) -> None:
    approval = tx.approvals.need(revision.approval_id)

    def draw(card: Card, _: Thread) -> Card:
        return with_state(desk, tx, card, approval, revision)

    redraw(desk, tx, revision_subject(revision.id), draw)
    if outcome_of(desk, tx, approval, revision):
        remove_buttons(desk, tx, f"gaps:{revision.id}")
