"""A failed mission, or a request that could not be read: its cause, Retry and Dismiss."""

from contextlib import suppress

from core.base.audit import record_for_gateway
from core.base.errors import Missing
from core.commands.buttons import retry_triage
from core.contracts.context import AppContext
from core.missions.retry import retry_mission
from core.people.identity import Actor
from core.people.permissions import may_see, may_see_request
from storage.statuses import InboxStatus, JobStatus, MissionStatus
from storage.tables.chat import InboxItem
from storage.tables.missions import Mission
from storage.transaction import Erased, Transaction

Failure = Mission | InboxItem


def cause_of(tx: Transaction, failure: Failure) -> str:
    if isinstance(failure, InboxItem):
        job = tx.jobs.first("-id", subject=failure.id, status=JobStatus.FAILED)
        return (job and job.error) or ""
    ending = tx.events.first("-seq", log=failure.id, kind="mission.ended")
    with suppress(Erased):
        return str(tx.load_json(ending.blob)["reason"]) if ending else ""
    return ""


def _find(tx: Transaction, actor: Actor, id: str) -> Failure:
    if (mission := tx.missions.get(id)) and may_see(tx, actor.person, mission):
        return mission
    if (item := tx.inbox.get(id)) and may_see_request(actor.person, item):
        return item
    raise Missing("There is no such failure here that you may see.")


def retry_failure(ctx: AppContext, tx: Transaction, actor: Actor, id: str) -> str:
    """Says what happens now."""
    if isinstance(_find(tx, actor, id), Mission):
        return f"It goes on as mission {retry_mission(ctx, tx, actor, id).id}."
    retry_triage(ctx, tx, actor, id)
    return "The request will be read again."


def dismiss_failure(tx: Transaction, actor: Actor, id: str) -> None:
    """For everyone. It stays in its list, and can still be retried."""
    now, where = {"dismissed_at": tx.now}, {"id": id, "dismissed_at": None}
    if isinstance(_find(tx, actor, id), Mission):
        changed = tx.missions.change(now, status=MissionStatus.FAILED, **where)
    else:
        changed = tx.inbox.change(now, status=InboxStatus.FAILED, **where)
    if changed:
        details = {"subject": id, "person": actor.person.id, "door": actor.door}
        record_for_gateway(tx, "failure.dismissed", details)
