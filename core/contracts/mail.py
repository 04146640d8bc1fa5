"""A mail as it has been read, and what core needs of a mailbox."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from core.base.files import File
from core.contracts.effects import Outcome
from core.contracts.events import Quote
from core.contracts.mailbox import Mailbox

Folder = Literal["Drafts", "Sent"]
_MOST_REFERENCES = 20


@dataclass(frozen=True)
class Bounce:
    recipient: str
    reason: str
    is_final: bool = True
    """Otherwise the server is still trying."""


@dataclass(frozen=True, kw_only=True)
class IncomingMail:
    """Its sender wrote every field but `proved`. Addresses are valid, and ids have their <>."""

    message_id: str = ""
    references: tuple[str, ...] = ()
    """The mails that it answers, oldest first."""
    sender: str = ""
    sender_name: str = ""
    reply_to: tuple[str, ...] = ()
    to: tuple[str, ...] = ()
    cc: tuple[str, ...] = ()
    subject: str = ""
    written_at: float | None = None
    """In seconds since the epoch."""
    text: str = ""
    new_text: str = ""
    """Without the history that it quotes."""
    own_words: str = ""
    passed_on: Quote | None = None
    """These two are `text`, taken apart as a forward."""
    files: tuple[File, ...] = ()
    notes: tuple[str, ...] = ()
    """What was left out or guessed."""
    automatic: bool = False
    """A program or a list sent it."""
    bounces: tuple[Bounce, ...] = ()
    proved: bool = False
    """The team's own server vouches for `sender`."""
    problem: str = ""
    """Why only its headers were read, if even those."""


@dataclass(frozen=True, kw_only=True)
class Envelope:
    """What a reply needs of a mail."""

    mailbox: str
    message_id: str
    references: tuple[str, ...]
    subject: str
    parties: tuple[str, ...]
    """Where the next letter goes: who wrote it, or whom we wrote it to."""
    is_ours: bool = False
    automatic: bool = False

    def is_with(self, addresses: Iterable[str]) -> bool:
        return not {one.lower() for one in addresses}.isdisjoint(map(str.lower, self.parties))

    @property
    def chain(self) -> tuple[str, ...]:
        """The References of a reply to it. A long one keeps its first, which names the thread."""
        ids = tuple(dict.fromkeys(filter(None, (*self.references, self.message_id))))
        return ids[:1] + ids[1:][1 - _MOST_REFERENCES :]


class Mailer(Protocol):
    async def send(self, mailbox: Mailbox, recipients: Sequence[str], mail: bytes) -> Outcome:
        """One attempt. The outcome's proof has the `server_reply`."""

    async def file(self, mailbox: Mailbox, folder: Folder, message_id: str, mail: bytes) -> Outcome:
        """Does nothing if the folder has that id already."""
