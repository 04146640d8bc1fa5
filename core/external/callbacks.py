"""Tells a program its answer, at the URL that it gave. Every attempt has the same id."""

from dataclasses import asdict
from datetime import timedelta

from core.approvals.content import deliverable_approval
from core.audit import record_for_gateway
from core.desk import Desk
from core.external.answers import answer_of
from core.external.contract import MaybeTaken, NotTaken
from core.external.records import CALLBACK
from core.external.signatures import send_signed
from core.models.contract import Json
from storage.runner import cancel_jobs, check_attempt
from storage.statuses import JobKind
from storage.tables.external import DispatchStatus
from storage.tables.jobs import Job
from storage.transaction import Transaction

RETRY_SECONDS = (5, 60, 600, 3600, 6 * 3600)


async def call_back(desk: Desk, job: Job) -> None:
    mission_id = job.subject.removeprefix(CALLBACK)
    if (call := await desk.read(_prepare, mission_id)) is None:
        return
    url, payload = call
    try:
        await send_signed(desk, url, f"answer-{payload['data']['id']}", payload)
    except (NotTaken, MaybeTaken) as error:
        await desk.write(_note, job, mission_id, desk.masker.mask(str(error)))
    else:
        await desk.write(_note, job, mission_id, None)


def _prepare(desk: Desk, tx: Transaction, mission_id: str) -> tuple[str, Json] | None:
    callback = tx.external_requests.need(mission_id).callback
    approval = deliverable_approval(tx, mission_id)
    # A reopened request that was stopped before its card went up has no answer to give.
    if approval is None or callback is None:
        return None
    ended = tx.missions.need(mission_id).ended_at or tx.now
    data = asdict(answer_of(desk, tx, approval))
    payload = {"type": "approval.answered", "timestamp": ended.isoformat(), "data": data}
    return tx.load_text(callback), payload


def _note(desk: Desk, tx: Transaction, job: Job, mission_id: str, error: str | None) -> None:
    check_attempt(tx, job)
    cancel_jobs(tx, job.subject)
    earlier = tx.external_requests.need(mission_id).callback_attempts
    tx.external_requests.update(mission_id, callback_attempts=earlier + 1, callback_error=error)
    if error and earlier < len(RETRY_SECONDS):
        later = tx.now + timedelta(seconds=RETRY_SECONDS[earlier])
        tx.enqueue(JobKind.CALL_BACK, job.subject, at=later)
        return
    status = DispatchStatus.FAILED if error else DispatchStatus.SENT
    tx.external_requests.update(mission_id, callback_status=status)
    details = {"mission": mission_id, "status": status, "error": error}
    record_for_gateway(tx, "callback.ended", details)
