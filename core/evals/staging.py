"""Puts one case before the real engine, in a chat of its own, and reads what came of it."""

import mimetypes

from core.approvals.content import Content
from core.chat.addresses import Address, Thread
from core.chat.events import Author, Message, Quote
from core.codec import decode, encode
from core.desk import Desk
from core.evals.cases import Case
from core.evals.checks import crew_faults, triage_faults
from core.files import File
from core.inbox.receiving import receive
from core.inbox.triage_prompt import ACCEPTED
from core.missions.brief import Brief, Change
from core.missions.files import keep_file
from core.missions.starting import create_mission, start_mission
from core.models.contract import Json, ModelTurn
from core.models.parsing import read_answer
from core.people.identity import Person, person_by_handle, remember_person
from core.replay.recording import results_of
from storage.statuses import CallStatus, DeliverableKind, InboxStatus, MissionStatus
from storage.tables.missions import Deliverable
from storage.transaction import Transaction

ASKER = "alex"
_ROOT = "first"


def begin_case(desk: Desk, tx: Transaction, case: Case, address: Address) -> str | None:
    """Returns the id of its mission or its inbox item; None if the message was not even heard."""
    asker = remember_person(tx, person_by_handle(desk, tx, ASKER))
    quotes = tuple(Quote("a forwarded message", text) for text in case.quoted)
    files = [
        File(name, mimetypes.guess_type(name)[0] or "text/plain", text.encode(errors="replace"))
        for name, text in case.files.items()
    ]
    thread = Thread(address, _ROOT)
    if not case.crew:
        if case.draft:
            _earlier_result(desk, tx, asker, thread, case.draft)
        message = Message(
            address=address,
            id="case",
            author=Author(id=asker.id),
            text=case.say,
            addressed=not case.overheard,
            root=_ROOT if case.draft else "",
            quotes=quotes,
        )
        item = receive(desk, tx, message, files)
        return item.id if item else None
    brief = Brief(
        objective=case.objective or case.say,
        request=case.say,
        quotes=quotes,
        origin=str(address),
        changes=tuple(Change(note, case.draft) for note in case.notes),
        previous=case.previous,
    )
    crew = desk.crews.all()[case.crew]
    mission = create_mission(desk, tx, crew, brief, asker, [thread], private=False)
    for file in files:
        keep_file(tx, mission.id, file, attached=True, seen=True)
    start_mission(desk, tx, mission)
    return mission.id


def _earlier_result(desk: Desk, tx: Transaction, asker: Person, thread: Thread, text: str) -> None:
    """It has no steps, so a follow-up runs nothing, and costs nothing."""
    brief = Brief(objective="Write the text below.", request="Write the text below.")
    mission = create_mission(desk, tx, "writer", brief, asker, [thread], private=False)
    tx.missions.update(mission.id, status=MissionStatus.COMPLETED, ended_at=tx.now)
    tx.deliverables.add(
        Deliverable(
            mission_id=mission.id,
            kind=DeliverableKind.DRAFT,
            content=tx.store(encode(Content(body=text))),
            delivered_at=tx.now,
        )
    )


def faults_of(desk: Desk, tx: Transaction, case: Case, log: str | None) -> list[str]:
    if log and case.crew:
        return _of_crew(desk, tx, case, log)
    answer = _triage_answer(tx, log) if log else {"intent": "ignore"}
    if isinstance(answer, str):
        return [answer]
    return list(triage_faults(case.expect, answer, tx.now, desk.zone))


def _of_crew(desk: Desk, tx: Transaction, case: Case, mission: str) -> list[str]:
    results = results_of(desk, tx, mission)
    if tx.budget_holds.count(log=mission):
        return ["The crew paused, because a budget was used up."]
    contents = [*(draft.content for draft in results.drafts), *results.delivered, Content(body="")]
    failure = results.reason if results.status == MissionStatus.FAILED else ""
    called = [call.tool for call in tx.tool_calls.all(mission_id=mission)]
    return list(crew_faults(case.expect, contents[0], failure, called))


def _triage_answer(tx: Transaction, item_id: str) -> Json | str:
    """Or else why there is none."""
    item = tx.inbox.need(item_id)
    if decided := tx.events.first(log=item.id, kind="triage.decided"):
        return dict(tx.load_json(decided.blob))
    call = tx.model_calls.first("-id", log=item.id, step="triage", status=CallStatus.FINISHED)
    if item.status == InboxStatus.REFUSED and call:
        # Code refused to carry the answer out, which undid the note of it.
        if call.turn is None:
            return dict(tx.load_json(str(call.response)))
        return read_answer(decode(ModelTurn, tx.load_json(call.turn)).text, ACCEPTED).value
    if item.status == InboxStatus.HANDLED:
        return "The message is a command as it stands, so it never reaches triage."
    failed = tx.events.first("-seq", log=item.id, kind="model.failed")
    if item.status == InboxStatus.FAILED:
        cause = tx.load_json(failed.blob)["error"] if failed else "its answers were unusable"
        return f"Triage failed: {cause}."
    return f"The message was {item.status.lower()} before triage."
