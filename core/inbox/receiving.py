"""A message becomes a row, or is recognised as none of our business, in one short transaction."""

from collections.abc import Sequence

from core.actions import answer_question
from core.audit import record_blob
from core.channels import channel_settings
from core.chat.addresses import Thread
from core.chat.cards import say, with_commands
from core.chat.events import Message
from core.codec import encode
from core.commands.dispatch import Command, parse_command, run_command
from core.desk import Desk
from core.errors import Refusal
from core.files import File
from core.ids import random_id
from core.inbox.items import Said, masked, thread_of
from core.inbox.joining import album_of, join, queue_triage, under_triage, waiting_lead
from core.inbox.limits import Flood, check_pace, check_size, heeds_bot, tell_of_flood
from core.inbox.questions import CLARIFY, answered_by
from core.missions.files import keep_file
from core.missions.starting import find_crew
from core.missions.threads import missions_in
from core.outbox.queue import post, react
from core.people.admin_codes import redeem_code
from core.people.identity import Actor, may_ask, meet, require_member
from core.people.pairing import greet_stranger
from core.schedules.finding import schedule_in
from core.schedules.when import is_change
from storage.statuses import InboxStatus
from storage.tables.chat import InboxItem, Question
from storage.transaction import Transaction


def receive(
    desk: Desk, tx: Transaction, message: Message, files: Sequence[File] = (), door: str = ""
) -> InboxItem | None:
    """`files` come from a door that has the bytes at hand. Returns None for what is not for us."""
    address = message.address
    if tx.inbox.first(room=address.room, message=message.id) or not heeds_bot(desk, tx, message):
        return None
    thread = Thread(address, _root_of(tx, message))
    command = parse_command(desk, message.text)
    question = None if command else answered_by(tx, message, thread.root)
    album = album_of(tx, message)
    in_mission = thread.root != message.id and bool(missions_in(tx, thread))
    addressed = bool(message.direct or message.addressed or question or (command and in_mission))
    addressed = addressed or any(item.addressed for item in album)
    if not addressed and thread.root != message.id and schedule_in(tx, thread):
        addressed = is_change(message.text)
    lead = waiting_lead(tx, album)
    lead = lead or (None if command or question else under_triage(tx, message, thread))
    overheard = channel_settings(desk, tx, address).listen == "all" and not in_mission
    if not (addressed or overheard or lead):
        return None
    person = meet(
        desk, tx, address.platform, message.author, address.chat if message.direct else None
    )
    actor = Actor(
        person=person,
        door=door or address.platform,
        user=message.author.id,
        thread=thread,
        direct=message.direct,
    )
    if redeem_code(desk, tx, actor, message):
        return None
    # An author whom the platform would not describe is a guest for this message only.
    if not person.roles and (message.author.is_guest or not may_ask(desk, tx, person, thread)):
        if addressed and not message.author.is_bot:
            greet_stranger(desk, tx, actor, thread)
        return None
    kept = masked(desk, message)
    item = _store(tx, kept, actor, thread, addressed)
    if album and all(other.status == InboxStatus.REFUSED for other in album):
        tx.inbox.update(item.id, status=InboxStatus.REFUSED)
        return item
    try:
        with tx.savepoint():
            # What piled up during an outage arrives at once, however slowly it was written.
            if not message.backlog:
                check_pace(desk, tx, item)
            check_size(desk, message, files)
            for file in files:
                keep_file(tx, item.id, file, attached=True, seen=True)
            if kept.text != message.text:
                command = parse_command(desk, kept.text)
            _route(desk, tx, actor, item, kept, command, question, lead)
    except Refusal as refusal:
        tx.inbox.update(item.id, status=InboxStatus.REFUSED)
        if addressed and isinstance(refusal, Flood):
            tell_of_flood(desk, tx, item, refusal)
        elif addressed:
            post(desk, tx, thread, say(*with_commands(str(refusal))))
    return item


def _root_of(tx: Transaction, message: Message) -> str:
    room = message.address.room
    if message.root or not message.reply_to:
        return message.root or message.id
    parent = tx.posts.first(room=room, message=message.reply_to) or tx.inbox.first(
        room=room, message=message.reply_to
    )
    if parent is None and message.addressed and not message.quotes:
        # It answers a post of ours whose id we have not heard yet, or never will.
        parent = tx.posts.first("-id", room=room, message=None)
        if parent and not parent.root:
            return message.reply_to
    return (parent.root if parent else "") or message.id


def _store(
    tx: Transaction, message: Message, actor: Actor, thread: Thread, addressed: bool
) -> InboxItem:
    said = Said(text=message.text, quotes=message.quotes, attachments=message.attachments)
    item = InboxItem(
        id=random_id(),
        address=str(thread.address),
        room=thread.address.room,
        root=thread.root,
        message=message.id,
        user=message.author.id,
        person=actor.person.id,
        direct=message.direct,
        addressed=addressed,
        link=message.link,
        album=message.album,
        content=tx.store(encode(said)),
        status=InboxStatus.HANDLED,
        received_at=tx.now,
    )
    record_blob(tx, item.id, "request.received", item.content, seen=True)
    return tx.inbox.add(item)


def _route(
    desk: Desk,
    tx: Transaction,
    actor: Actor,
    item: InboxItem,
    message: Message,
    command: Command | None,
    question: Question | None,
    lead: InboxItem | None,
) -> None:
    if command and command.name != "run":
        run_command(desk, tx, actor, command, item)
        return
    if question:
        tx.questions.remove(id=question.id)
        if question.purpose != CLARIFY:
            answer_question(desk, tx, actor, question, message.text)
            return
    require_member(desk, tx, actor)
    crew = find_crew(desk, tx, command.target, message.address).name if command else None
    joined = lead is not None and join(desk, tx, item, lead, crew)
    if not joined:
        continues = question.subject if question else None
        tx.inbox.update(item.id, status=InboxStatus.NEW, crew=crew, continues=continues)
        queue_triage(tx, item, more_to_come=bool(item.album))
    seen_with_its_album = joined and item.album and lead and lead.addressed
    if (item.addressed or (lead and lead.addressed)) and not seen_with_its_album:
        react(desk, tx, thread_of(item), message.id)
