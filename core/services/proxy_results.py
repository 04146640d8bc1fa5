"""What a program hears of its call through the proxy, in the form of an MCP tool result."""

import base64
import json
from contextlib import suppress

from core.base.codec import Json
from core.base.json_schema import schema_errors
from core.base.masking import REMOVED
from core.contracts.context import AppContext
from core.contracts.server_tools import STORED_FILE, bytes_in
from core.engine.proxied import ERROR_RESULT
from core.receipts.issuing import latest_receipt
from core.records.content import brief_of
from core.records.tool_calls import arguments_of, outcome_of
from core.services.approvals import answer_of
from core.services.mission_status import mission_outcome
from core.services.proxy_calls import ProxiedCall, latest, release
from storage.statuses import LIVE, ApprovalStatus, CallStatus, MissionStatus
from storage.tables.missions import Mission
from storage.transaction import Transaction

_MAY_HAVE_RUN = (
    "The outcome is unknown: this call was interrupted, and may have run. Check before you rely on "
    "it or repeat it."
)
_COME_BACK = (
    "Call the same tool again with the same arguments to go on waiting and get the result. That "
    "joins this call, and starts no second one."
)


def error_result(*sentences: str) -> Json:
    return {"content": [_text(" ".join(filter(None, sentences)))], "isError": True}


def _text(words: str) -> Json:
    return {"type": "text", "text": words}


def hand_over(ctx: AppContext, tx: Transaction, call: ProxiedCall, mission_id: str) -> Json | None:
    """None if the call needed no decision and another request has had its result.

    A program that makes an allowed call twice at once means two runs.
    """
    mission = latest(tx, mission_id)
    if mission.status in LIVE:
        # Someone has reopened it in the meantime.
        return pending_result(ctx, tx, mission_id)
    first = release(tx, mission_id, call.key)
    if not (first or tx.approvals.count(mission_id=mission.id)):
        return None
    return result_of(ctx, tx, mission, call.output_schema)


def pending_result(ctx: AppContext, tx: Transaction, mission_id: str) -> Json:
    mission = latest(tx, mission_id)
    return _with_receipt(tx, mission, _pending(ctx, tx, mission))


def result_of(
    ctx: AppContext, tx: Transaction, mission: Mission, output_schema: Json | None = None
) -> Json:
    """For a call that has ended."""
    if mission.erased_at:
        return error_result("This call has ended, and its result was erased.")
    return _with_receipt(tx, mission, _final(ctx, tx, mission, output_schema))


def _with_receipt(tx: Transaction, mission: Mission, result: Json) -> Json:
    receipt = latest_receipt(tx, mission.id)
    ours = {"mission": mission.id, "status": mission.status, "receipt": receipt and receipt.hash}
    return result | {"_meta": result.get("_meta", {}) | {"countersign/call": ours}}


def _pending(ctx: AppContext, tx: Transaction, mission: Mission) -> Json:
    approval = tx.approvals.first(mission_id=mission.id, status=ApprovalStatus.PENDING)
    if approval is None:
        return error_result(
            "This call is pending: it needs no further decision, and is under way.", _COME_BACK
        )
    if tx.tool_calls.count(mission_id=mission.id, status=CallStatus.LOST):
        state = f"{_MAY_HAVE_RUN} The team's decision on running it again is pending."
    else:
        state = "This call is pending: the team has been asked to approve it, and it has not run."
    return error_result(state, answer_of(ctx, tx, approval).undelivered or "", _COME_BACK)


def _final(ctx: AppContext, tx: Transaction, mission: Mission, output_schema: Json | None) -> Json:
    rows = tx.tool_calls.all(mission_id=mission.id)
    lost = _MAY_HAVE_RUN if any(row.status == CallStatus.LOST for row in rows) else ""
    ended = [row for row in rows if row.status in (CallStatus.FINISHED, CallStatus.FAILED)]
    if not ended:
        return error_result(_why_not_run(tx, mission), lost or "It was not run.")
    outcome = outcome_of(tx, ended[-1])
    if isinstance(outcome, dict):
        result = _with_bytes(ctx, tx, mission, outcome)
    elif error := tx.events.first("-seq", log=mission.id, kind=ERROR_RESULT):
        result = _with_bytes(ctx, tx, mission, tx.load_json(error.blob))
    else:
        result = error_result(lost, str(outcome))
    ran_with, remarks = arguments_of(tx, ended[-1]), []
    if ran_with != brief_of(tx, mission).arguments and mission.status != MissionStatus.REJECTED:
        edited = json.dumps(ran_with, ensure_ascii=False)
        remarks.append(f"An approver edited the arguments. The call was made with: {edited}")
    elif REMOVED in json.dumps(ran_with):
        remarks.append(f"What looked like a secret in the arguments was replaced with {REMOVED}.")
    if lost and isinstance(outcome, dict):
        remarks.append("An earlier run of this call was interrupted, and may have had an effect.")
    return _with_remarks(result, remarks, output_schema)


def _with_remarks(result: Json, remarks: list[str], output_schema: Json | None) -> Json:
    """Some clients, such as Codex, show their model only the structured content if there is any."""
    data = result.get("structuredContent")
    if remarks and isinstance(data, dict) and output_schema is not None:
        noted = data | {"countersign/notes": remarks}
        result = (
            result if schema_errors(noted, output_schema) else result | {"structuredContent": noted}
        )
    return result | {"content": [*result["content"], *map(_text, remarks)]}


def _why_not_run(tx: Transaction, mission: Mission) -> str:
    if tx.approvals.count(mission_id=mission.id, status=ApprovalStatus.EXPIRED):
        return "The request for approval expired with no decision. The same call asks again."
    reason = mission_outcome(tx, mission.id).reason
    if mission.status == MissionStatus.FAILED:
        return f"This call failed. {reason}"
    if reason == "restored":
        return f"This call was cancelled when a backup was restored. {_MAY_HAVE_RUN}"
    return "Someone stopped this call."


def _with_bytes(ctx: AppContext, tx: Transaction, mission: Mission, result: Json) -> Json:
    for holder, key in filter(None, map(bytes_in, result["content"])):
        [file] = tx.files.all(log=mission.id, name=holder.pop(STORED_FILE))
        data = tx.load(file.blob)
        with suppress(UnicodeDecodeError):
            data = ctx.services.masker.mask(data.decode()).encode()
        holder[key] = base64.b64encode(data).decode()
    return result
