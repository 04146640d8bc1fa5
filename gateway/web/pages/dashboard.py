"""What needs attention, what is running, what came of it, and the audit feed."""

from contextlib import suppress
from datetime import timedelta

from core.base.audit import GATEWAY_LOG
from core.contracts.context import AppContext
from core.outbox.health import health_problems
from core.people.identity import ADMIN, Person, name_of
from core.receipts.trust_ledger import last_days, overview
from core.records.drafts import current_revision, load_content
from core.records.policy import barred, signers
from core.records.visibility import viewer_of
from gateway.web.listing import line_of
from gateway.web.pages.approvals import approval_line
from gateway.web.timeline import Entry, entries
from gateway.web.visit import Answer, Page, Visit, reading
from storage.queries import pages
from storage.queries.pages import work_stamp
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


@reading
def show(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    person, viewer, few = visit.person, viewer_of(visit.person), pages.Window(_SHOWN)
    admin = ADMIN in person.roles
    pending = pages.approvals_to_decide(tx, viewer, 5 * _SHOWN)
    waiting = [approval for approval in pending if _awaits(ctx, tx, approval, person)]
    failed = pages.failures_since(tx, viewer, tx.now - timedelta(days=7), _SHOWN)
    proposed = pages.missions_page(tx, viewer, few, status=MissionStatus.DRAFT)
    running = pages.missions_page(tx, viewer, few, status=MissionStatus.RUNNING)
    events = pages.latest_events(tx, viewer, _FEED, [GATEWAY_LOG] if admin else [], 12)
    values = {
        "stamp": work_stamp(tx),
        "problems": health_problems(ctx) if admin else [],
        "held": tx.budget_holds.count() if admin else 0,
        "waiting": [approval_line(tx, approval) for approval in waiting[:_SHOWN]],
        "more_waiting": len(waiting) > _SHOWN,
        "troubled": [line_of(tx, mission) for mission in (*proposed, *failed)],
        "running": [line_of(tx, mission) for mission in running],
        "deliverables": [
            (row, _title(tx, row), line_of(tx, row.mission_id))
            for row in pages.latest_deliverables(tx, viewer, _SHOWN)
        ],
        "feed": [(entry, _by(tx, entry)) for entry in entries(tx, events, complete=True)],
        "week": overview(ctx, tx, visit.actor, last_days(ctx, tx, 7)).total,
        "is_empty": not pages.missions_page(tx, viewer, pages.Window(1)),
    }
    return Page("dashboard.html", values)


def _awaits(ctx: AppContext, tx: Transaction, approval: Approval, person: Person) -> bool:
    revision = current_revision(tx, approval)
    signed = {signer.id for signer in signers(ctx, tx, approval, revision)}
    return person.id not in signed | barred(ctx, tx, approval, revision)


def _title(tx: Transaction, deliverable: Deliverable) -> str:
    with suppress(Erased):
        return load_content(tx, deliverable.content).title
    return ""


def _by(tx: Transaction, entry: Entry) -> str:
    """Who did it, for an event of the gateway's own log."""
    person = entry.details.get("by") or entry.details.get("person")
    return name_of(tx, person) if isinstance(person, str) and tx.people.get(person) else ""
