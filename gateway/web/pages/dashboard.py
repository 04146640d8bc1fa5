"""What needs attention, what is running, what came of it, and the audit feed."""

from contextlib import suppress
from datetime import timedelta

from core.base.audit import GATEWAY_LOG
from core.contracts.context import AppContext
from core.outbox.health import health_problems
from core.people.identity import Person, name_of
from core.people.permissions import is_admin
from core.receipts.trust_ledger import last_days, overview
from core.records.content import current_revision, load_content
from core.records.policy import cannot_sign
from gateway.web.handlers import Answer, Page, PageRequest
from gateway.web.listing import mission_line
from gateway.web.pages.approvals import approval_line
from gateway.web.timeline import Entry, entries
from storage.queries import pages
from storage.statuses import MissionStatus
from storage.tables.approvals import Approval
from storage.tables.missions import Deliverable
from storage.transaction import Erased, Transaction

_SHOWN = 6
_FEED = (
    "mission.created",
    "mission.stopped",
    "mission.ended",
    "approval.requested",
    "approval.edited",
    "approval.escalated",
    "vote.cast",
    "budget.reached",
    "budget.granted",
    "model.switched",
    "tool.failed",
)


def show(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    person, viewer, few = request.person, request.viewer, pages.Window(_SHOWN)
    admin = is_admin(person)
    pending = pages.approvals_to_decide(tx, viewer, 5 * _SHOWN)
    waiting = [approval for approval in pending if _may_still_sign(ctx, tx, approval, person)]
    failed = pages.failures_since(tx, viewer, tx.now - timedelta(days=7), _SHOWN)
    proposed = pages.missions_page(tx, viewer, few, status=MissionStatus.DRAFT)
    running = pages.missions_page(tx, viewer, few, status=MissionStatus.RUNNING)
    events = pages.latest_events(tx, viewer, _FEED, [GATEWAY_LOG] if admin else [], 12)
    # The feed shows only titles, which hold names and no content.
    feed = entries(tx, events, lambda event: True)
    values = {
        "stamp": pages.work_stamp(tx),
        "problems": health_problems(ctx) if admin else [],
        "held": tx.budget_holds.count() if admin else 0,
        "waiting": [approval_line(tx, approval) for approval in waiting[:_SHOWN]],
        "more_waiting": len(waiting) > _SHOWN,
        "needs_attention": [mission_line(tx, mission) for mission in (*proposed, *failed)],
        "running": [mission_line(tx, mission) for mission in running],
        "deliverables": [
            (row, _title(tx, row), mission_line(tx, row.mission_id))
            for row in pages.latest_deliverables(tx, viewer, _SHOWN)
        ],
        "feed": [(entry, _actor_name(tx, entry)) for entry in feed],
        "week": overview(ctx, tx, request.actor, last_days(ctx, tx, 7)).total,
        "is_empty": not pages.missions_page(tx, viewer, pages.Window(1)),
    }
    return Page("dashboard.html", values)


def _may_still_sign(ctx: AppContext, tx: Transaction, approval: Approval, person: Person) -> bool:
    revision = current_revision(tx, approval)
    return person.id not in cannot_sign(ctx, tx, approval, revision)


def _title(tx: Transaction, deliverable: Deliverable) -> str:
    with suppress(Erased):
        return load_content(tx, deliverable.content).title
    return ""


def _actor_name(tx: Transaction, entry: Entry) -> str:
    """Who did it, for an event of the gateway's own log."""
    person = entry.details.get("by") or entry.details.get("person")
    return name_of(tx, person) if isinstance(person, str) and tx.people.get(person) else ""
