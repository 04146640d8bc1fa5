"""Posts approved content to another chat. The outbox sends it, and queues the job when done."""

from core.base.i18n import tr
from core.base.wording import excerpt, listing
from core.contracts.addresses import Address
from core.contracts.cards import Card
from core.contracts.channels import top_of
from core.contracts.content import MAIL_KINDS, Content, Effect
from core.contracts.context import AppContext
from core.contracts.effects import FAILED, SENT, UNKNOWN, Outcome
from core.effects.handler import EffectHandler, after_approval
from core.outbox.queue import DISPATCH_PREFIX, post
from core.records.content import approval_behind, current_content, deliverable_kind, result_blocks
from core.records.policy import signed_by
from storage.statuses import OutboxStatus
from storage.tables.approvals import Approval, Dispatch
from storage.transaction import Transaction


class ChatPost(EffectHandler):
    def targets(
        self, ctx: AppContext, tx: Transaction, approval: Approval, content: Content
    ) -> dict[str, str]:
        return {name: e.post_to for name, e in after_approval(ctx, tx, approval) if e.post_to}

    def words(self, effect: Effect, *, in_full: bool) -> str:
        return tr("posted to {chat}", chat=effect.target)

    def start(self, ctx: AppContext, tx: Transaction, row: Dispatch) -> Outcome | None:
        address = Address.parse(row.target)
        if address.platform not in ctx.settings.switched_on:
            return Outcome(FAILED, tr("{platform} is not switched on.", platform=address.platform))
        if row.outbox_id:
            # The same item goes on from the part where it stopped.
            tx.posts.change({"unknown_outcomes": 0}, outbox_id=row.outbox_id)
            tx.outbox.update(
                row.outbox_id, status=OutboxStatus.PENDING, attempts=0, not_before=None
            )
        else:
            to, subject = top_of(ctx, address), DISPATCH_PREFIX + row.id
            item = post(ctx, tx, to, _card(tx, row), subject=subject)
            tx.dispatches.update(row.id, outbox_id=item.id)
        return None

    def look_up(self, tx: Transaction, row: Dispatch) -> Outcome | None:
        assert row.outbox_id is not None
        item = tx.outbox.need(row.outbox_id)
        if item.status != OutboxStatus.FAILED:
            return Outcome(SENT) if item.status == OutboxStatus.SENT else None
        parts = tx.posts.all(outbox_id=item.id)
        some = any(part.message or part.in_doubt or part.unknown_outcomes for part in parts)
        return Outcome(UNKNOWN if some else FAILED, item.error or "")


def _card(tx: Transaction, row: Dispatch) -> Card:
    """The content alone: the crew's notes and the receipt's link were for those who decided."""
    mission, approval = tx.missions.need(row.mission_id), approval_behind(tx, row)
    content, mail = current_content(tx, approval), approval.kind in MAIL_KINDS
    return Card(
        title="" if mail else excerpt(content.title, 200),
        blocks=tuple(result_blocks(deliverable_kind(tx, mission), content, mail)),
        footer=(
            (tr("Approved by {name}", name=listing(signed_by(tx, approval))), f" · {mission.id}"),
        ),
        files=content.files,
    )
