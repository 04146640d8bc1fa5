"""What came in from the chats, and what goes out to them.

`room` is an address without its topic. `root` is the message that began the thread.
"""

from datetime import datetime

from storage.schema import table
from storage.statuses import InboxStatus, OutboxStatus


@table(
    "inbox",
    unique=["room message"],
    indexes=[
        "person received_at",
        "room root received_at",
        "room received_at",
        "joined_to",
        "status room received_at",
        "received_at",
        "erased_at received_at",
        "direct",
    ],
)
class InboxItem:
    id: str
    address: str
    room: str
    root: str
    message: str
    user: str
    person: str
    direct: bool
    addressed: bool
    link: str
    album: str
    content: str
    status: InboxStatus
    joined_to: str | None = None
    continues: str | None = None
    """The item whose clarifying question this one answers."""
    crew: str | None = None
    """Named by `run`, which skips triage."""
    confirm: bool = False
    """Its author wants to see triage's proposal before anything starts."""
    received_at: datetime
    erased_at: datetime | None = None
    dismissed_at: datetime | None = None
    """Someone took its failure off the Dashboard."""


@table("cursors", unique=["platform name"])
class Cursor:
    id: int = 0
    platform: str
    name: str
    position: str


@table(
    "outbox",
    indexes=["status room id", "subject", "room id", "room not_before", "room root", "mission_id"],
)
class OutboxItem:
    """One message. An edit replaces `card` and raises `version`, so only the newest is sent."""

    id: int = 0
    key: str
    address: str
    room: str
    root: str
    card: str | None
    """None for a reaction to the message `react_to`."""
    react_to: str | None = None
    private_to: str | None = None
    subject: str | None = None
    """What the card shows, if it may be redrawn."""
    mission_id: str | None = None
    droppable: bool = False
    status: OutboxStatus
    version: int = 1
    sent_version: int = 0
    attempts: int = 0
    not_before: datetime | None = None
    error: str | None = None
    created_at: datetime


@table("posts", unique=["outbox_id part"], indexes=["room message"])
class Post:
    """One part of an outbox item. Without `message`, its outcome is not known yet."""

    id: int = 0
    outbox_id: int
    part: int
    room: str
    root: str
    message: str | None = None
    link: str = ""
    started_at: datetime
    unknown_outcomes: int = 0
    """How often it was sent again although it may have arrived."""
    in_doubt: bool = True
    card: str | None = None
    """The card as it was sent, kept until the item is through."""


@table("buttons", unique=["button room"], indexes=["outbox_id"])
class PostedButton:
    """A tap counts only in a chat where its button was posted."""

    id: int = 0
    button: str
    room: str
    outbox_id: int


@table("questions", indexes=["room user"])
class Question:
    """The bot asked this person for something, and their next message here is the answer."""

    id: int = 0
    room: str
    root: str
    user: str
    outbox_id: int | None
    """The post that asked, if the question has one to itself."""
    purpose: str
    subject: str
    expires_at: datetime


@table("public_threads")
class PublicThread:
    """The platform has said that all who read the room can read it."""

    id: str
    """The thread's address. A room's stands for all of its threads, as in a forum."""


@table("chat_moves", indexes=["new_room"])
class ChatMove:
    id: str
    """The old room."""
    new_room: str


@table("mail_keys", indexes=["log"])
class MailKey:
    """What we know a mail by: that it was handled, or which thread an answer to it belongs in."""

    id: str
    """A SHA-256."""
    log: str | None = None
    """The mission that sent the mail, or the inbox item that holds it."""
    created_at: datetime
