"""A person's browser chat: their inbox rows and the outbox's cards, gathered into threads."""

from dataclasses import dataclass, field
from datetime import datetime

from core.contracts.cards import Card, say
from core.outbox.queue import card_of
from core.records.messages import body_of
from storage.statuses import InboxStatus, MissionStatus
from storage.tables.chat import InboxItem, OutboxItem
from storage.tables.missions import FileRow
from storage.transaction import Erased, Transaction

ERASED = "This content was erased."


@dataclass(frozen=True)
class Written:
    key: str
    at: datetime
    text: str
    files: list[FileRow]
    unread: bool


@dataclass(frozen=True)
class Posted:
    key: str
    at: datetime
    id: int
    card: Card
    kind: str
    """What the card is about: "progress", "revision" and so on, or nothing."""
    mission: str | None
    state: MissionStatus | None
    """For a progress message, how its mission stands."""


@dataclass
class Conversation:
    key: str
    root: str
    posts: list[Written | Posted] = field(default_factory=list)


def conversations(tx: Transaction, person: str, room: str, most: int) -> list[Conversation]:
    """The threads of the latest posts, each whole. The one with the newest post comes last."""
    latest = tx.outbox.all("-id", most, room=room)
    mine = tx.inbox.all("-received_at", most, person=person, room=room)
    roots = tuple(({item.root for item in latest} | {item.root for item in mine}) - {""})
    cards = [*tx.outbox.all(room=room, root=roots), *(i for i in reversed(latest) if not i.root)]
    posts: list[tuple[str, Written | Posted]] = [
        *((item.root, _written(tx, item)) for item in tx.inbox.all(room=room, root=roots)),
        *((item.root, _posted(tx, item)) for item in cards),
    ]
    threads: dict[str, Conversation] = {}
    for root, post in sorted(posts, key=lambda pair: pair[1].at):
        key = root or (isinstance(post, Posted) and post.mission) or post.key
        thread = threads[key] = threads.pop(key, Conversation(key, root))
        thread.posts.append(post)
    return list(threads.values())


def _written(tx: Transaction, item: InboxItem) -> Written:
    try:
        text = body_of(tx, item).text
    except Erased:
        text = ERASED
    files = tx.files.all(log=item.id, attached=True)
    return Written(item.id, item.received_at, text, files, item.status == InboxStatus.NEW)


def _posted(tx: Transaction, item: OutboxItem) -> Posted:
    try:
        card = card_of(tx, item)
    except Erased:
        card = say(ERASED)
    kind, mission = (item.subject or "").partition(":")[0], item.mission_id
    state = tx.missions.need(mission).status if mission and kind == "progress" else None
    return Posted(item.key, item.created_at, item.id, card, kind, mission, state)
