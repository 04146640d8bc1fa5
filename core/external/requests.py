"""Another program asks the team for an approval, under the same policies as anyone."""

import hashlib
import json
from dataclasses import astuple, dataclass
from datetime import timedelta

from core.approvals.asking import ask_without_steps
from core.approvals.content import DELIVERABLE, Content
from core.audit import record
from core.chat.addresses import Thread
from core.desk import Desk
from core.errors import Refusal
from core.external.contract import NotTaken
from core.external.settings import webhook_url
from core.missions.ending import stop_mission
from core.people.identity import Actor, Scope, require_member, require_scope
from core.programs.refusals import BadRequest, TooManyRequests, refused_as
from core.programs.repeats import KEY_REUSED, LONGEST_KEY
from core.schedules.addresses import read_address
from storage.rows import AtLeast
from storage.statuses import ApprovalKind
from storage.tables.approvals import Approval
from storage.tables.external import ExternalRequest
from storage.transaction import Transaction

LONGEST_TITLE = 200


@dataclass(frozen=True, kw_only=True)
class Wanted:
    to: str
    title: str
    body: str
    callback: str | None = None


def asker_of(actor: Actor) -> str:
    return f"token:{actor.token}" if actor.token else f"{actor.door}:{actor.person.id}"


async def request_approval(
    desk: Desk, actor: Actor, wanted: Wanted, key: str | None = None
) -> tuple[Approval, bool]:
    """The approval, and whether it is new. A `key` that was used before gives the earlier one."""
    require_scope(actor, Scope.ASK)
    _check(desk, wanted, key)
    if wanted.callback is not None:
        try:
            await desk.webhooks.check(webhook_url(wanted.callback))
        except (ValueError, NotTaken) as error:
            raise BadRequest(f"The callback cannot be used: {error}") from error
    return await desk.write(_open, actor, wanted, key)


def _check(desk: Desk, wanted: Wanted, key: str | None) -> None:
    longest = desk.rules.limits.message_characters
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


def _open(
    desk: Desk, tx: Transaction, actor: Actor, wanted: Wanted, key: str | None
) -> tuple[Approval, bool]:
    require_member(desk, tx, actor)
    with refused_as(BadRequest):
        address = read_address(desk, wanted.to)
    asker = asker_of(actor)
    fingerprint = hashlib.sha256(json.dumps(astuple(wanted)).encode()).hexdigest() if key else ""
    if key and (earlier := tx.external_requests.first(asker=asker, key=key)):
        if earlier.fingerprint != fingerprint:
            raise Refusal(KEY_REUSED)
        return tx.approvals.all(mission_id=earlier.id, key=DELIVERABLE)[0], False
    most, minute = desk.rules.limits.requests_per_minute, AtLeast(tx.now - timedelta(minutes=1))
    if tx.missions.count(requester=actor.person.id, created_at=minute) >= most:
        raise TooManyRequests(most)
    program = f"the API token {actor.token}" if actor.token else f"a program ({actor.door})"
    content = Content(
        title=desk.masker.mask(" ".join(wanted.title.split())),
        fields=(("From", program),),
        body=desk.masker.mask(wanted.body),
    )
    approval = ask_without_steps(
        desk,
        tx,
        ApprovalKind.EXTERNAL,
        content,
        actor.person,
        [Thread(address)],
        private=False,
        post_now=False,
    )
    tx.external_requests.add(
        ExternalRequest(
            id=approval.mission_id,
            asker=asker,
            key=key,
            fingerprint=fingerprint,
            callback=tx.store(wanted.callback) if wanted.callback else None,
        )
    )
    details = {"door": actor.door, "token": actor.token, "to": str(address)}
    record(tx, approval.mission_id, "request.external", details, seen=True)
    return approval, True


def made_request(tx: Transaction, actor: Actor, approval: Approval) -> bool:
    request = tx.external_requests.get(approval.mission_id)
    return request is not None and request.asker == asker_of(actor)


def withdraw_request(desk: Desk, tx: Transaction, actor: Actor, approval_id: str) -> None:
    """Nobody should approve what no program waits for any more."""
    require_scope(actor, Scope.ASK)
    approval = tx.approvals.get(approval_id)
    if approval is None or not made_request(tx, actor, approval):
        raise Refusal("Only the program that made a request can withdraw it.")
    stop_mission(desk, tx, actor, approval.mission_id)
