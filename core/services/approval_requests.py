"""Another program asks the team for an approval, and hears the answer at the URL that it gave."""

import hashlib
import json
from dataclasses import asdict, astuple, dataclass
from datetime import timedelta

from core.base.audit import record, record_for_gateway
from core.base.codec import Json
from core.base.errors import BadRequest, Refusal
from core.base.i18n import tr
from core.base.masking import was_masked
from core.contracts.channels import top_of
from core.contracts.content import Content
from core.contracts.context import AppContext
from core.contracts.effects import SENT
from core.contracts.settings import webhook_url
from core.effects.outcomes import CALLBACK_PREFIX
from core.effects.webhook import send_signed
from core.inbox.limits import check_rate
from core.missions.ending import stop_mission
from core.missions.start import ask_without_steps
from core.people.identity import Actor, Scope
from core.people.permissions import require_member, require_scope
from core.records.content import deliverable_approval
from core.services.approvals import answer_of
from core.services.idempotency import LONGEST_KEY, KeyedRequest, once
from core.services.lookup import asker_of, made_request
from core.services.tasks import usable_address
from storage.runner import cancel_jobs, check_attempt
from storage.statuses import ApprovalKind, JobKind
from storage.tables.approvals import Approval, DispatchStatus, ExternalRequest
from storage.tables.jobs import Job
from storage.transaction import Transaction

LONGEST_TITLE = 200

RETRY_SECONDS = (5, 60, 600, 3600, 6 * 3600)


@dataclass(frozen=True, kw_only=True)
class ApprovalRequest:
    to: str
    title: str
    body: str
    callback: str | None = None


async def request_approval(
    ctx: AppContext, actor: Actor, wanted: ApprovalRequest, key: str | None = None
) -> tuple[str, bool]:
    """The approval's id, and whether it is an earlier one that was asked for under this `key`."""
    require_scope(actor, Scope.ASK)
    _check_request(ctx, wanted, key)
    if wanted.callback is not None:
        try:
            await ctx.services.webhooks.check(webhook_url(wanted.callback))
        except (ValueError, Refusal) as error:
            raise BadRequest(f"The callback cannot be used: {error}") from error
    asked = hashlib.sha256(json.dumps(astuple(wanted)).encode()).hexdigest()
    # A card may stay open for any time, and a script comes back to it by its key.
    keyed = (
        KeyedRequest(caller=(asker_of(actor),), key=key, request=asked.encode(), kept_for=None)
        if key
        else None
    )

    def open_once(tx: Transaction) -> tuple[str, bool]:
        require_member(ctx, tx, actor)
        return once(tx, keyed, lambda: _open_request(ctx, tx, actor, wanted).id)

    return await ctx.db.write(open_once, subject=actor.person.id)


def _check_request(ctx: AppContext, wanted: ApprovalRequest, key: str | None) -> None:
    longest = ctx.settings.limits.message_characters
    texts = [("address", wanted.to, LONGEST_TITLE), ("title", wanted.title, LONGEST_TITLE)]
    texts.append(("body", wanted.body, longest))
    if key is not None:
        texts.append(("idempotency key", key, LONGEST_KEY))
    for name, text, most in texts:
        if not text.strip():
            raise BadRequest(f"The {name} is empty. Give one.")
        if len(text) > most:
            raise BadRequest(f"The {name} has {len(text):,} characters. Keep it to {most:,}.")
        if "\0" in text or text.encode(errors="replace").decode() != text:
            raise BadRequest(f"The {name} is not text. Send it as UTF-8.")


def _open_request(
    ctx: AppContext, tx: Transaction, actor: Actor, wanted: ApprovalRequest
) -> Approval:
    address = usable_address(ctx, tx, actor, wanted.to)
    check_rate(ctx, tx, actor.person.id)
    program = tr("a program ({door})", door=actor.door)
    if actor.token:
        program = tr("the API token {name}", name=actor.token)
    written = [" ".join(wanted.title.split()), wanted.body]
    title, body = map(ctx.services.masker.mask, written)
    content = Content(
        title=title,
        fields=(("From", program),),
        body=body,
        warnings=() if [title, body] == written else (was_masked(tr("The request")),),
    )
    approval = ask_without_steps(
        ctx,
        tx,
        ApprovalKind.EXTERNAL,
        content,
        actor.person,
        [top_of(ctx, address)],
        private=False,
        post_now=False,
    )
    callback = tx.store(wanted.callback) if wanted.callback else None
    tx.external_requests.add(
        ExternalRequest(id=approval.mission_id, asker=asker_of(actor), callback=callback)
    )
    details = {"door": actor.door, "token": actor.token, "to": str(address)}
    record(tx, approval.mission_id, "request.external", details, seen=True)
    return approval


def withdraw_request(ctx: AppContext, tx: Transaction, actor: Actor, approval_id: str) -> None:
    """Nobody should approve what no program waits for any more."""
    require_scope(actor, Scope.ASK)
    approval = tx.approvals.get(approval_id)
    if approval is None or not made_request(tx, actor, approval):
        raise Refusal("Only the program that made a request can withdraw it.")
    stop_mission(ctx, tx, actor, approval.mission_id)


async def call_back(ctx: AppContext, job: Job) -> None:
    mission_id = job.subject.removeprefix(CALLBACK_PREFIX)
    if (call := await ctx.read(_prepare_callback, mission_id)) is None:
        return
    url, payload = call
    outcome = await send_signed(ctx, url, f"answer-{payload['data']['id']}", payload)
    error = None if outcome.status == SENT else ctx.services.masker.mask(outcome.detail)
    await ctx.write_about(job.subject, _record_callback, job, mission_id, error)


def _prepare_callback(ctx: AppContext, tx: Transaction, mission_id: str) -> tuple[str, Json] | None:
    callback = tx.external_requests.need(mission_id).callback
    approval = deliverable_approval(tx, mission_id)
    # A reopened request that was stopped before its card went up has no answer to give.
    if approval is None or callback is None:
        return None
    ended = tx.missions.need(mission_id).ended_at or tx.now
    data = asdict(answer_of(ctx, tx, approval))
    payload = {"type": "approval.answered", "timestamp": ended.isoformat(), "data": data}
    return tx.load_text(callback), payload


def _record_callback(
    ctx: AppContext, tx: Transaction, job: Job, mission_id: str, error: str | None
) -> None:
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
