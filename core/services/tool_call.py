"""One tool call that a person typed. It is a mission, so it has the usual guards and a receipt."""

from collections.abc import Sequence

from core.approvals.deciding import cast_vote
from core.base.codec import Json, strings_in
from core.base.errors import Refusal
from core.base.files import File
from core.base.masking import REMOVED
from core.contracts.addresses import Thread
from core.contracts.context import AppContext
from core.contracts.crew import Crew
from core.engine.proxied import STEP as PROXY_STEP
from core.inbox.limits import check_files
from core.missions.start import create_mission, start_mission
from core.people.identity import Actor
from core.people.permissions import require_member
from core.records.content import TOOL_CALL_CREW, Brief, brief_of, current_revision
from core.records.files import keep_file
from core.records.tool_calls import outcome_of
from core.services.mission_status import mission_outcome
from storage.statuses import LIVE, ApprovalKind, ApprovalStatus, CallStatus, Choice
from storage.tables.missions import Mission
from storage.transaction import Transaction

_STEP = "call"
_KEY = f"1/{_STEP}"


def crew_of_one_call(step_name: str, tool: str) -> Crew:
    step = {"name": step_name, "title": f"Running {tool}", "tool": tool, "with": "{{ arguments }}"}
    return Crew.model_validate(
        {
            "name": TOOL_CALL_CREW,
            "description": "Calls one tool.",
            "steps": [step],
            "deliverable": {"kind": "REPORT", "body": "The tool ran."},
        }
    )


def start_tool_call(
    ctx: AppContext,
    tx: Transaction,
    actor: Actor,
    tool: str,
    arguments: Json,
    files: Sequence[File] = (),
) -> Mission:
    """The arguments name each of `files` by its `safe_name`."""
    require_member(ctx, tx, actor)
    check_files(ctx, [(file.name, len(file.data)) for file in files])
    arguments = ctx.services.masker.mask_json(arguments)
    crew = crew_of_one_call(_STEP, tool)
    # What a person typed vouches for the URLs in it, as the words of a request do.
    words = "\n".join(strings_in(arguments))
    brief = Brief(objective=f"Call {tool}", request=words, arguments=arguments)
    threads: list[Thread] = [actor.thread] if actor.thread else []
    mission = create_mission(ctx, tx, crew, brief, actor.person, threads, private=True)
    for file in files:
        keep_file(tx, mission.id, file, attached=True, seen=True)
    start_mission(ctx, tx, mission)
    return mission


def vote_for_caller(ctx: AppContext, tx: Transaction, actor: Actor, mission_id: str) -> bool:
    """Approve what the caller typed, if the policy lets them. False if no vote was cast.

    A form that the tool found, a second run after a crash, or arguments that lost a secret are not
    what they typed.
    """
    mission = tx.missions.need(mission_id)
    if (mission.crew, mission.requester) != (TOOL_CALL_CREW, actor.person.id):
        return False
    if REMOVED in brief_of(tx, mission).request:
        return False
    for approval in tx.approvals.all(mission_id=mission.id, status=ApprovalStatus.PENDING):
        typed = approval.key == _KEY or approval.kind == ApprovalKind.REPORT_EXPORT
        if typed and approval.revision == 1:
            try:
                with tx.savepoint():
                    cast_vote(ctx, tx, actor, current_revision(tx, approval).id, Choice.APPROVE)
            except Refusal:
                continue
            return True
    return False


def tool_result(tx: Transaction, mission_id: str) -> Json | None:
    if step := tx.steps.first(mission_id=mission_id, name=_STEP):
        output: Json = tx.load_json(step.output)["output"]
        return output
    proxied = tx.tool_calls.first(
        mission_id=mission_id, step=PROXY_STEP, status=CallStatus.FINISHED
    )
    return tx.load_json(proxied.result or "") if proxied else None


def why_no_result(tx: Transaction, mission_id: str) -> str:
    outcome = mission_outcome(tx, mission_id)
    if outcome.mission.status in LIVE:
        return (
            "The call waits for a decision that your vote does not settle. "
            f"`countersign ask --resume {mission_id}` shows what it needs, and goes on from there."
        )
    if failed := tx.tool_calls.first(mission_id=mission_id, key=_KEY, status=CallStatus.FAILED):
        return str(outcome_of(tx, failed))
    return f"The call did not finish: {outcome.reason or 'it was cancelled'}"
