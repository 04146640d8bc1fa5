"""Carries out what triage proposed, as far as the asker has the right to it."""

import re
from dataclasses import replace

from core.approvals.content import current_revision, deliverable_approval
from core.approvals.voting import cast_vote
from core.audit import record, warnings
from core.channels import channel_settings
from core.chat.cards import Card, Prose
from core.commands.dispatch import READ_ONLY, Command, parse_command, run_command
from core.desk import Desk
from core.errors import Refusal
from core.inbox.history import note_reply, sources_that_echo_us
from core.inbox.items import author_of, parts_of, restate, said_in, thread_of
from core.inbox.questions import CLARIFY, ask
from core.inbox.triage_prompt import Case
from core.missions.brief import Brief
from core.missions.linking import follow_up
from core.missions.starting import (
    create_mission,
    find_crew,
    inherit_files,
    propose_mission,
    start_mission,
)
from core.missions.status import recent_missions
from core.missions.threads import missions_in
from core.models.contract import Json
from core.outbox.queue import post, react
from core.people.identity import Actor
from core.schedules.requests import schedule_from_triage
from core.search.indexing import is_lesson
from storage.statuses import LIVE, ApprovalStatus, Choice, InboxStatus, MissionStatus
from storage.tables.chat import InboxItem
from storage.tables.missions import Mission
from storage.transaction import Transaction

_PRIORITY_WORDS = {"low": "low", "high": "high", "urgent": "high"}


def carry_out(desk: Desk, tx: Transaction, item: InboxItem, case: Case, answer: Json) -> None:
    actor, intent = author_of(desk, tx, item), answer["intent"]
    record(tx, item.id, "triage.decided", answer)
    tx.inbox.update(item.id, status=InboxStatus.HANDLED)
    footer = tuple((warning,) for warning in warnings(tx, item.id))
    match intent:
        case "work":
            if not item.addressed:
                react(desk, tx, thread_of(item), item.message)
            wanted = any(part.confirm for part in parts_of(tx, item))
            confirm = wanted or channel_settings(desk, tx, thread_of(item).address).confirm
            for request in answer["requests"]:
                _open_mission(desk, tx, actor, item, case, request, confirm)
        case "answer":
            note_reply(tx, item, answer["reply"])
            card = Card(blocks=(Prose(answer["reply"]),), footer=footer)
            post(desk, tx, thread_of(item), card)
        case "ask":
            said = replace(said_in(tx, tx.inbox.need(item.id)), question=answer["reply"])
            restate(tx, item.id, said)
            tx.inbox.update(item.id, status=InboxStatus.ASKED)
            card = Card(blocks=(Prose(answer["reply"]),), footer=footer)
            ask(desk, tx, actor, CLARIFY, item.id, card)
        case "command":
            run_command(desk, tx, actor, _read_only_command(desk, answer, case.text), item)
        case "follow_up":
            _follow_up(desk, tx, actor, item, case.text)
        case "schedule":
            schedule_from_triage(desk, tx, actor, item, case.text, answer)
        case _:
            tx.inbox.update(item.id, status=InboxStatus.IGNORED)


def start_named_crew(desk: Desk, tx: Transaction, item: InboxItem, case: Case) -> None:
    first, _, rest = case.text.partition("\n")
    command = parse_command(desk, case.text)
    text = command.text if command else rest or first
    if not (text or case.files or case.quotes):
        raise Refusal(f"Say what to do as well, as in: run {item.crew} followed by the task.")
    tx.inbox.update(item.id, status=InboxStatus.HANDLED)
    request = {"crew": item.crew, "objective": text or "Handle what is attached or quoted."}
    _open_mission(
        desk, tx, author_of(desk, tx, item), item, replace(case, text=text), request, False
    )


def _open_mission(
    desk: Desk,
    tx: Transaction,
    actor: Actor,
    item: InboxItem,
    case: Case,
    request: Json,
    confirm: bool,
) -> None:
    thread = thread_of(item)
    brief = Brief(
        objective=request["objective"].strip() or case.text,
        request=case.text,
        quotes=case.quotes,
        unvouched=tuple(sources_that_echo_us(tx, item, case.quotes)),
        origin=item.address,
    )
    mission = create_mission(
        desk,
        tx,
        find_crew(desk, tx, request["crew"], thread.address),
        brief,
        actor.person,
        [thread],
        private=item.direct,
        priority=_PRIORITY_WORDS.get(str(request.get("priority")).lower(), "normal"),
        item=item,
    )
    for part in parts_of(tx, item):
        inherit_files(tx, mission, part.id, attached=True)
    if confirm:
        propose_mission(desk, tx, mission, brief, thread)
    else:
        start_mission(desk, tx, mission)


def _read_only_command(desk: Desk, answer: Json, message: str) -> Command:
    for named in (answer.get("command"), answer.get("reply")):
        text = str(named or "")
        command = parse_command(desk, text) or parse_command(desk, "".join(text.split()[:1]))
        if command and command.name in READ_ONLY:
            return command
        if command:
            raise Refusal(f"I do that only on command. Write `{command.name}` if you want it.")
    # Small models often give the intent and leave its field out.
    commands = (parse_command(desk, word) for word in re.findall(r"[A-Za-z]+", message[:500]))
    named_by_asker = (c for c in commands if c and c.name in READ_ONLY and c.name != "help")
    return next(named_by_asker, Command("help"))


def current_mission(desk: Desk, tx: Transaction, actor: Actor, item: InboxItem) -> Mission | None:
    """The thread's latest mission; in a direct chat, the chat's."""
    here = missions_in(tx, thread_of(item))
    latest = here[::-1] or (recent_missions(desk, tx, actor, 10) if item.direct else [])
    return next((mission for mission in latest if not is_lesson(mission)), None)


def _follow_up(desk: Desk, tx: Transaction, actor: Actor, item: InboxItem, note: str) -> None:
    mission = current_mission(desk, tx, actor, item)
    if mission is None or mission.crew_file is None:
        raise Refusal("I see no earlier work here to change. Write in its thread, or ask afresh.")
    approval = deliverable_approval(tx, mission.id)
    if mission.status not in LIVE:
        follow_up(desk, tx, actor, mission, note, item)
    elif approval and approval.status == ApprovalStatus.PENDING:
        inherit_files(tx, mission, item.id, attached=True)
        cast_vote(desk, tx, actor, current_revision(tx, approval).id, Choice.REQUEST_CHANGES, note)
    elif mission.status != MissionStatus.RUNNING:
        raise Refusal("There is no draft to change yet. The work waits at its card above.")
    else:
        raise Refusal("I am still working on that. Tell me again once the draft is here.")
