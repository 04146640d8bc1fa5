"""Work that is asked for outside a chat: of a named crew, through triage, or as one tool call.

A single tool call is a mission too, so it has the usual guards and a receipt.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from core.approvals.deciding import cast_vote
from core.base.audit import record, record_blob
from core.base.codec import Json, encode, strings_in
from core.base.errors import BadRequest, Forbidden, Refusal, refused_as
from core.base.files import File
from core.base.ids import random_id
from core.commands.dispatch import parse_command
from core.contracts.addresses import Address, Thread
from core.contracts.channels import current_address
from core.contracts.context import AppContext
from core.contracts.crew import Crew
from core.contracts.events import Author, Message, Quote
from core.inbox.receive import check_files, check_rate, check_size, receive
from core.missions.start import create_mission, find_crew, start_mission
from core.people.identity import Actor, Scope
from core.people.permissions import require_member, require_scope
from core.records.content import Brief, current_revision
from core.records.files import keep_file
from core.records.threads import MessageBody, masked
from core.records.tool_calls import outcome_of
from core.schedules.lookup import may_use, reachable, read_address
from core.services.lookup import token_chat
from core.services.mission_status import mission_outcome
from storage.rows import AtLeast
from storage.statuses import LIVE, ApprovalKind, ApprovalStatus, CallStatus, Choice, InboxStatus
from storage.tables.chat import InboxItem
from storage.tables.missions import Mission
from storage.transaction import Transaction

TOOL_CALL_CREW = "tool_call"
_STEP = "call"
_KEY = f"1/{_STEP}"


class NoSuchCrew(BadRequest):
    """Or none that works in that chat."""


@dataclass(frozen=True, kw_only=True)
class Task:
    text: str
    quotes: tuple[Quote, ...] = ()
    files: tuple[File, ...] = ()


def run_crew(
    ctx: AppContext,
    tx: Transaction,
    actor: Actor,
    crew_name: str,
    task: Task,
    *,
    priority: str = "normal",
    to: str | None = None,
) -> Mission:
    """`to` is a chat that hears of the mission as well, and whose settings then apply."""
    message = masked(ctx, _admitted(ctx, tx, actor, task))
    threads = [Thread(message.address, message.id)]
    if to is not None:
        threads.insert(0, Thread(_usable(ctx, tx, actor, to)))
    origin = threads[0].address
    with refused_as(NoSuchCrew):
        crew = find_crew(ctx, tx, crew_name, origin)
    text, quotes = message.text, message.quotes
    brief = Brief(objective=text, request=text, quotes=quotes, origin=str(origin))
    mission = create_mission(
        ctx, tx, crew, brief, actor.person, threads, private=False, priority=priority
    )
    said = tx.store(encode(MessageBody(text=text, quotes=quotes)))
    record_blob(tx, mission.id, "request.received", said, seen=True)
    _record_token(tx, mission.id, actor)
    for file in task.files:
        keep_file(tx, mission.id, file, attached=True, seen=True)
    start_mission(ctx, tx, mission)
    return mission


def send_to_triage(
    ctx: AppContext, tx: Transaction, actor: Actor, task: Task, answers: str | None = None
) -> InboxItem:
    """`answers` is an earlier request of this token's, about which triage had a question."""
    message = _admitted(ctx, tx, actor, task)
    # A command runs with all of the person's rights: `login` would let the token approve.
    if (command := parse_command(ctx, message.text)) and command.name != "run":
        raise BadRequest(
            f"{command.name} is a chat command, which a token cannot give. Send a request for "
            "work, or use the route that does the same."
        )
    if answers is not None:
        message = replace(message, root=_open_question(tx, message.address, answers).root)
    item = receive(ctx, tx, message, task.files, door=actor.door)
    if item is None or tx.inbox.need(item.id).status == InboxStatus.REFUSED:
        raise Refusal("The request was not taken. Send it again in a minute.")
    _record_token(tx, item.id, actor)
    return item


def _admitted(ctx: AppContext, tx: Transaction, actor: Actor, task: Task) -> Message:
    with refused_as(Forbidden):
        require_scope(actor, Scope.ASK)
        require_member(ctx, tx, actor)
    message = Message(
        address=token_chat(ctx, actor),
        id=random_id(),
        author=Author(id=actor.person.id, name=actor.person.name),
        text=task.text.strip(),
        quotes=task.quotes,
        addressed=True,
    )
    if not message.text:
        raise BadRequest("The request is empty. Say what should be done.")
    with refused_as(BadRequest):
        check_size(ctx, message, task.files)
    check_rate(ctx, tx, actor.person.id)
    return message


def _usable(ctx: AppContext, tx: Transaction, actor: Actor, text: str) -> Address:
    with refused_as(BadRequest):
        address = read_address(ctx, text)
    if address.platform not in ctx.settings.switched_on:
        raise BadRequest(f"I am not connected to {address.platform}. An admin can set it up.")
    if not may_use(ctx, tx, actor.person, address, ""):
        raise Forbidden(
            f"{actor.person.name} may not deliver to {address}. Write to me in that chat first, "
            "or use an admin's token."
        )
    return current_address(tx, reachable(tx, actor.person, address))


def _open_question(tx: Transaction, chat: Address, item_id: str) -> InboxItem:
    item = tx.inbox.first(id=item_id, room=chat.room, status=InboxStatus.ASKED)
    waiting = {"room": chat.room, "subject": item_id, "expires_at": AtLeast(tx.now)}
    if item is None or not tx.questions.count(**waiting):
        raise Refusal(
            "No request of this token's with that id waits for an answer. Send a new request."
        )
    return item


def _record_token(tx: Transaction, log: str, actor: Actor) -> None:
    record(tx, log, "request.external", {"door": actor.door, "token": actor.token}, seen=True)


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
    step = {"name": _STEP, "title": f"Running {tool}", "tool": tool, "with": "{{ arguments }}"}
    crew = Crew.model_validate(
        {
            "name": TOOL_CALL_CREW,
            "description": "Calls one tool.",
            "steps": [step],
            "deliverable": {"kind": "REPORT", "body": "The tool ran."},
        }
    )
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

    A form that the tool found, or a second run after a crash, is not what they typed.
    """
    mission = tx.missions.need(mission_id)
    if (mission.crew, mission.requester) != (TOOL_CALL_CREW, actor.person.id):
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
    step = tx.steps.first(mission_id=mission_id, name=_STEP)
    return tx.load_json(step.output)["output"] if step else None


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
