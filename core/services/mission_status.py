"""How a mission stands, in words, for a caller who waits for its result."""

from contextlib import suppress
from dataclasses import dataclass

from core.base.codec import Json
from core.base.files import StoredFile
from core.base.wording import dollars, sentence
from core.contracts.context import AppContext
from core.models.offline import OFFLINE_LABEL, used_offline
from core.outbox.queue import card_of
from core.people.identity import name_of
from core.receipts.issuing import latest_receipt, receipt_url
from core.records.drafts import load_content
from core.records.files import stored_file
from core.records.policy import policy_of
from core.records.threads import CHILD, threads_of
from storage.statuses import LIVE, ApprovalStatus, MissionStatus
from storage.tables.approvals import Approval
from storage.tables.missions import Mission
from storage.transaction import Erased, Transaction


@dataclass(frozen=True, kw_only=True)
class Standing:
    mission: Mission
    result: str | None
    """Only what was handed over. A draft that waits or was rejected is no result."""
    words: str
    """The result or else why there is none, and then the cost and the receipt."""
    pending: list[str]
    receipt_url: str | None
    input_tokens: int
    cached_tokens: int
    output_tokens: int


def _with_children(tx: Transaction, mission_id: str) -> tuple[str, ...]:
    children = tx.missions.all(parent=mission_id, relation=CHILD)
    return (mission_id, *(one for child in children for one in _with_children(tx, child.id)))


def needs_no_waiting_for(tx: Transaction, mission_id: str) -> bool:
    """It has ended, or only a person can move it on."""
    mission, family = tx.missions.get(mission_id), _with_children(tx, mission_id)
    return bool(
        mission is None
        or mission.status != MissionStatus.RUNNING
        or tx.approvals.count(mission_id=family, status=ApprovalStatus.PENDING)
        or tx.budget_holds.count(log=family)
    )


def standing_of(ctx: AppContext, tx: Transaction, mission_id: str) -> Standing:
    mission, family = tx.missions.need(mission_id), _with_children(tx, mission_id)
    pending = tx.approvals.all("created_at", mission_id=family, status=ApprovalStatus.PENDING)
    result = _result(tx, mission)
    if mission.status not in LIVE:
        words = result or _ending(tx, mission)
    else:
        held = bool(tx.budget_holds.count(log=family))
        later = f"The result will be at {ctx.settings.base_url}/api/v1/missions/{mission.id}"
        words = f"{_waiting(ctx, pending, held)}\n{later}"
    url = receipt_url(ctx, mission) if latest_receipt(tx, mission.id) else None
    footer = [f"Mission {mission.id}", dollars(mission.known_cost)]
    footer += [OFFLINE_LABEL.capitalize()] * used_offline(tx, mission.id)
    footer += [f"Receipt {url}"] if url else []
    calls = tx.model_calls.all(log=family)
    return Standing(
        mission=mission,
        result=result,
        words=f"{words}\n\n{' · '.join(footer)}",
        pending=[approval.id for approval in pending],
        receipt_url=url,
        input_tokens=sum(call.input_tokens for call in calls),
        cached_tokens=sum(call.cached_tokens for call in calls),
        output_tokens=sum(call.output_tokens for call in calls),
    )


def _result(tx: Transaction, mission: Mission) -> str | None:
    row = tx.deliverables.first("-id", mission_id=mission.id)
    if row and mission.status == MissionStatus.COMPLETED:
        with suppress(Erased):
            return load_content(tx, row.content).text
    return None


def _ending(tx: Transaction, mission: Mission) -> str:
    if mission.erased_at:
        return "This mission has ended, and its content was erased."
    if mission.status == MissionStatus.COMPLETED:
        return "Nothing new to report."
    if mission.status == MissionStatus.REJECTED:
        return "An approver rejected the result. Nothing was released."
    ended = tx.events.all(log=mission.id, kind="mission.ended")[0]
    verb = "failed" if mission.status == MissionStatus.FAILED else "was cancelled"
    return f"{mission.crew} {verb}: {sentence(tx.load_json(ended.blob)['reason'])}"


def _waiting(ctx: AppContext, pending: list[Approval], held: bool) -> str:
    lines = [
        f"This waits for approval by {policy_of(one).who(one.escalated)}. "
        f"It can be decided at {ctx.settings.base_url}/approvals/{one.id} or on its card in chat."
        for one in pending
    ]
    if held:
        lines.append("This waits for budget. An admin can grant more: countersign budget grant.")
    return "\n".join(["There is no answer yet.", *(lines or ["The crew is still at work."])])


def report_on(ctx: AppContext, tx: Transaction, mission: Mission) -> Json:
    receipt = latest_receipt(tx, mission.id)
    ended = tx.events.first(log=mission.id, kind="mission.ended")
    result = tx.deliverables.first("-id", mission_id=mission.id)
    return {
        "requester": name_of(tx, mission.requester),
        "destinations": [str(thread.address) for thread in threads_of(tx, mission.id)],
        "reason": tx.load_json(ended.blob)["reason"] if ended and _kept(tx, ended.blob) else None,
        "steps": list(dict.fromkeys(step.name for step in tx.steps.all(mission_id=mission.id))),
        "tools": [
            {"tool": call.tool, "step": call.step, "status": call.status}
            for call in tx.tool_calls.all(mission_id=mission.id)
        ],
        "approvals": [
            {"id": one.id, "status": one.status, "kind": one.kind, "revision": one.revision}
            for one in tx.approvals.all("created_at", mission_id=mission.id)
        ],
        "result": _text(tx, result.content) if result else None,
        "receipt": receipt and {"hash": receipt.hash, "url": receipt_url(ctx, mission)},
    }


def _kept(tx: Transaction, blob: str | None) -> bool:
    return blob is not None and tx.blobs.count(id=blob) > 0


def _text(tx: Transaction, blob: str) -> str:
    return load_content(tx, blob).text if _kept(tx, blob) else "(erased)"


def files_of(tx: Transaction, mission: Mission) -> list[StoredFile]:
    """What its tools made and what it handed over."""
    made = [stored_file(row) for row in tx.files.all(log=mission.id, attached=False)]
    posts = (item for item in tx.outbox.all(mission_id=mission.id) if _kept(tx, item.card))
    posted = [file for item in posts for file in card_of(tx, item).files]
    return [file for file in {f.name: f for f in (*made, *posted)}.values() if _kept(tx, file.blob)]
