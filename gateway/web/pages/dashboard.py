"""What needs attention, what is running, what came of it, and the audit feed."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from core.base.audit import GATEWAY_LOG
from core.contracts.context import AppContext
from core.outbox.health import health_problems
from core.people.identity import Person, name_of
from core.people.permissions import is_admin
from core.receipts.trust_ledger import last_days, overview
from core.records.content import current_revision, load_content
from core.records.policy import cannot_sign
from core.records.threads import body_of
from core.services.failures import Failure, cause_of, dismiss_failure, retry_failure
from gateway.web.handlers import Answer, Page, PageRequest, Redirect
from gateway.web.listing import PAGE_SIZE, MissionLine, mission_line, paged, window_of
from gateway.web.pages.approvals import approval_line
from gateway.web.timeline import Entry, entries
from storage.queries import pages
from storage.statuses import MissionStatus
from storage.tables.approvals import Approval
from storage.tables.missions import Deliverable, Mission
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
    failed = pages.open_failures(tx, viewer, window_of(request))
    proposed = pages.missions_page(tx, viewer, pages.Window(_SHOWN + 1), status=MissionStatus.DRAFT)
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
        "proposed": [mission_line(tx, mission) for mission in proposed[:_SHOWN]],
        "more_proposed": len(proposed) > _SHOWN,
        "failures": paged(request, failed, lambda failure: _failure_line(tx, failure)),
        "running": [mission_line(tx, mission) for mission in running],
        "deliverables": [
            (row, _title(tx, row), mission_line(tx, row.mission_id))
            for row in pages.latest_deliverables(tx, viewer, _SHOWN)
        ],
        "feed": [(entry, _actor_name(tx, entry)) for entry in feed],
        "week": overview(ctx, tx, request.actor, last_days(ctx, tx, 7)).total,
        "is_empty": not (failed or pages.missions_page(tx, viewer, pages.Window(1))),
    }
    return Page("dashboard.html", values)


@dataclass(frozen=True)
class FailureLine:
    id: str
    at: datetime
    cause: str
    mission: MissionLine | None = None
    request: str = ""
    author: str = ""


def _failure_line(tx: Transaction, failure: Failure) -> FailureLine:
    cause = cause_of(tx, failure)
    if isinstance(failure, Mission):
        return FailureLine(failure.id, failure.created_at, cause, mission_line(tx, failure))
    text, author = body_of(tx, failure).text, name_of(tx, failure.person)
    return FailureLine(failure.id, failure.received_at, cause, request=text, author=author)


def retry_or_dismiss(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    if failure := request.posted("retry"):
        return Redirect("/", retry_failure(ctx, tx, request.actor, failure))
    for failure in request.posted("dismiss").split()[:PAGE_SIZE]:
        dismiss_failure(tx, request.actor, failure)
    return Redirect("/", "Dismissed. Missions and Inbox still list what failed.")


async def back_to_section(request: PageRequest) -> Answer:
    """A form's address stays in the browser's bar and history, from where it is opened again."""
    return Redirect("/" + request.http.scope["path"].split("/")[1])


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
