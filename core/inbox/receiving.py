"""A message becomes a row, or is recognised as none of our business, in one short transaction."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from core.actions import answer_question
from core.audit import record_blob
from core.channels import channel_settings
from core.chat.addresses import Thread
from core.chat.cards import say
from core.chat.events import Message
from core.codec import encode
from core.commands.dispatch import Command, parse_command, run_command
from core.desk import Desk
from core.errors import Refusal
from core.files import File
from core.ids import random_id
from core.inbox.items import Said
from core.inbox.limits import check_limits, heeds_bot
from core.inbox.questions import CLARIFY, answered_by
from core.missions.files import keep_file
from core.missions.starting import find_crew
from core.missions.threads import missions_in
from core.models.ledger import close_lost_calls
from core.outbox.queue import post, react
from core.people.identity import Actor, may_ask, meet, require_member
from core.people.pairing import greet_stranger
from storage.runner import cancel_jobs
from storage.statuses import InboxStatus, JobKind
from storage.tables.chat import InboxItem, Question
from storage.transaction import Transaction

ALBUM_WAIT = timedelta(seconds=1.5)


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
    album = (
        tx.inbox.first("received_at", room=address.room, album=message.album)
        if message.album
        else None
    )
    in_mission = thread.root != message.id and bool(missions_in(tx, thread))
    addressed = bool(message.direct or message.addressed or question or (command and in_mission))
    addressed = addressed or bool(album and album.addressed)
    running = None if command or question else album or _under_triage(tx, message, thread)
    overheard = channel_settings(desk, tx, address).listen == "all" and not in_mission
    if not (addressed or overheard or running):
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
    if not (person.roles or may_ask(desk, tx, person, thread)):
        if addressed and not message.author.is_bot:
            greet_stranger(desk, tx, actor, thread)
        return None
    item = _store(desk, tx, message, actor, thread, addressed)
    try:
        with tx.savepoint():
            check_limits(desk, tx, item, message, files)
            for file in files:
                keep_file(tx, item.id, file, attached=True, seen=True)
            _route(desk, tx, actor, item, message, command, question, running)
    except Refusal as refusal:
        tx.inbox.update(item.id, status=InboxStatus.REFUSED)
        if addressed and str(refusal):
            post(desk, tx, thread, say(str(refusal)))
    return item


def _root_of(tx: Transaction, message: Message) -> str:
    room = message.address.room
    if message.root or not message.reply_to:
        return message.root or message.id
    parent = tx.posts.first(room=room, message=message.reply_to) or tx.inbox.first(
        room=room, message=message.reply_to
    )
    return parent.root if parent else message.id


def _under_triage(tx: Transaction, message: Message, thread: Thread) -> InboxItem | None:
    """An earlier message of theirs that this one adds to. Backlog was not written in one go."""
    top_level = thread.root == message.id
    if message.backlog or (top_level and not message.direct):
        return None
    waiting = tx.inbox.all(
        "-received_at", status=InboxStatus.NEW, room=thread.address.room, user=message.author.id
    )
    mine = (item for item in waiting if item.crew is None and item.address == str(thread.address))
    return next((i for i in mine if i.root == (i.message if top_level else thread.root)), None)


def _store(
    desk: Desk, tx: Transaction, message: Message, actor: Actor, thread: Thread, addressed: bool
) -> InboxItem:
    mask, most = desk.masker.mask, desk.rules.limits.message_characters
    said = Said(
        text=mask(message.text[:most]),
        quotes=tuple(replace(quote, text=mask(quote.text[:most])) for quote in message.quotes),
        attachments=message.attachments,
    )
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
    running: InboxItem | None,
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
    lead = running and tx.inbox.need(running.joined_to or running.id)
    if lead and lead.status == InboxStatus.NEW:
        _join(desk, tx, item, lead)
        return
    crew = find_crew(desk, tx, command.target, message.address).name if command else None
    continues = question.subject if question else None
    tx.inbox.update(item.id, status=InboxStatus.NEW, crew=crew, continues=continues)
    if item.addressed and actor.thread:
        react(desk, tx, actor.thread, message.id)
    _queue_triage(tx, item)


def _join(desk: Desk, tx: Transaction, item: InboxItem, lead: InboxItem) -> None:
    tx.lock(lead.id)
    tx.inbox.update(item.id, status=InboxStatus.JOINED, joined_to=lead.id)
    tx.inbox.update(lead.id, addressed=lead.addressed or item.addressed)
    record_blob(tx, lead.id, "request.received", item.content, seen=True)
    triage_again(desk, tx, replace(lead, album=item.album))


def triage_again(desk: Desk, tx: Transaction, item: InboxItem) -> None:
    """What the item says has changed, so a call that is under way answers the wrong question."""
    cancel_jobs(tx, item.id)
    close_lost_calls(desk, tx, item.id)
    _queue_triage(tx, item)


def _queue_triage(tx: Transaction, item: InboxItem) -> None:
    at = tx.now + ALBUM_WAIT if item.album else None
    tx.enqueue(JobKind.TRIAGE_INBOX, item.id, person=item.person, at=at)
