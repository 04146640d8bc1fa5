"""How a result looks in a chat."""

from dataclasses import replace

from core.approvals.cards import content_blocks, signed_by
from core.approvals.content import MAIL_KINDS, Content, current_content
from core.chat.cards import Block, Card, Prose
from core.missions.brief import crew_of
from core.wording import excerpt, listing
from storage.statuses import DeliverableKind
from storage.tables.approvals import Approval
from storage.tables.missions import Mission
from storage.transaction import Transaction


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
