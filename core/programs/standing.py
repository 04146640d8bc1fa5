"""How a mission stands, in words, for a caller who waits for its result."""

from contextlib import suppress
from dataclasses import dataclass

from core.approvals.content import load_content
from core.approvals.policy import policy_of
from core.desk import Desk
from core.missions.threads import CHILD
from core.models.offline import OFFLINE_LABEL, used_offline
from core.receipts.issuing import latest_receipt, receipt_url
from core.wording import dollars, sentence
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


def standing_of(desk: Desk, tx: Transaction, mission_id: str) -> Standing:
    mission, family = tx.missions.need(mission_id), _with_children(tx, mission_id)
    pending = tx.approvals.all("created_at", mission_id=family, status=ApprovalStatus.PENDING)
    result = _result(tx, mission)
    if mission.status not in LIVE:
        words = result or _ending(tx, mission)
    else:
        held = bool(tx.budget_holds.count(log=family))
        later = f"The result will be at {desk.base_url}/api/v1/missions/{mission.id}"
        words = f"{_waiting(desk, pending, held)}\n{later}"
    url = receipt_url(desk, mission) if latest_receipt(tx, mission.id) else None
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


def _waiting(desk: Desk, pending: list[Approval], held: bool) -> str:
    lines = [
        f"This waits for approval by {policy_of(one).who(one.escalated)}. "
        f"It can be decided at {desk.base_url}/approvals/{one.id} or on its card in chat."
        for one in pending
    ]
    if held:
        lines.append("This waits for budget. An admin can grant more: countersign budget grant.")
    return "\n".join(["There is no answer yet.", *(lines or ["The crew is still at work."])])
