"""What a chat adapter does for core, and what core does for it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Protocol

from core.contracts.addresses import UNOPENED, Address, IdForm, Thread

if TYPE_CHECKING:
    # Every command reads `Capabilities`, and declaring these would add a twentieth to a listing.
    from core.base.files import File, StoredFile
    from core.contracts.cards import Card
    from core.contracts.events import Attachment, ChatEvent, Message, PastMessage, Tap, TapAnswer
    from core.contracts.menus import MenuEntry

Answer = Callable[["TapAnswer"], Awaitable[None]]


@dataclass(frozen=True)
class Rate:
    posts: int
    seconds: float


@dataclass(frozen=True)
class EditLimit:
    times: int
    within: timedelta


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """What a platform can do. Reading these must not import its SDK."""

    title: str
    chat_ids: IdForm
    user_ids: IdForm
    form_limit: int
    """The most characters that one form input holds. 0 where there are no forms."""
    upload_limit: int
    """0 where a bot can send no files. A post then links to them."""
    upload_types: Mapping[str, int] | None = field(default=None, hash=False)
    """The largest size by media type, where only some are taken. A post links to other files."""
    files_at_once: int = 1
    """With more than one, `upload_together` works."""
    caption_limit: int = 0
    """Roughly how many characters a message with files holds. `fits_caption` is exact."""
    edits_captions: bool = False
    """A message with files can have buttons, and `edit` changes its text and keeps its files."""
    has_buttons: bool = False
    """Otherwise a card says what to reply, and that reply counts as the tap."""
    most_buttons: int | None = None
    """Where a card may have more than that, the others become replies."""
    buttons_are_reactions: bool = False
    """A reaction has no label, so the card names the replies as well."""
    has_edits: bool = False
    """`edit` works. Otherwise a card's outcome or new content is a new post. Progress is not."""
    edit_limit: EditLimit | None = None
    """A post that is past it counts as on a platform without edits."""
    has_deletes: bool = False
    """`delete` works."""
    has_typing: bool = False
    """`show_typing` works."""
    has_reactions: bool = False
    """`react` works."""
    has_threads: bool = False
    """A post can stand under a message, in a thread or as a reply. Otherwise it gets no `root`."""
    topics_are_threads: bool = False
    """An address's topic is one thread, and its id the root. Otherwise a topic holds threads."""
    has_formatting: bool = False
    """Otherwise core marks the content under decision, and `plain_text` is all the rendering."""
    has_whispers: bool = False
    """`whisper` works: a post in a channel can be shown to one person only."""
    reads_history: bool = False
    """`find` and `read_thread` work."""
    takes_decisions: bool = True
    """Otherwise its sender can be forged: it may ask and read, and buttons go to a direct chat."""
    is_one_way: bool = False
    """Nobody can write there. It gets reports, and no question or draft."""
    links_buttons: bool = False
    """It takes no decisions, but a post reaches only its reader. A card links to its buttons."""
    opt_out_word: str = ""
    """The first post to a chat must say who writes, and that this reply ends the posts."""
    has_reply_window: bool = False
    """A post fails unless its reader has written lately. It is sent again when they next write."""
    is_local: bool = False
    """The browser or a terminal: it shows stored cards itself, and has no adapter or accounts."""
    direct_rates: tuple[Rate, ...] = ()
    group_rates: tuple[Rate, ...] = ()
    overall_rates: tuple[Rate, ...] = ()

    @property
    def takes_codes(self) -> bool:
        """A reply such as `approve 7k3f2a` counts as a tap."""
        is_short = not self.has_buttons or self.most_buttons is not None
        return self.takes_decisions and (is_short or self.buttons_are_reactions)

    def links_to(self, file: StoredFile) -> bool:
        types = self.upload_types
        return file.size > types.get(file.media_type, -1) if types else not self.upload_limit

    def user_in(self, chat: str) -> str:
        """Whose direct chat that is, if it is one. A user's id may itself begin like `UNOPENED`."""
        return chat if self.user_ids.matches(chat) else chat.removeprefix(UNOPENED)

    def address_problem(self, address: Address) -> str | None:
        """A user's id is an address too, which stands for their direct chat."""
        if self.chat_ids.matches(address.chat) or self.user_ids.matches(self.user_in(address.chat)):
            return None
        example = Address(address.platform, self.chat_ids.example)
        return f"{str(address)!r} is not an address. Write it like {example}, as `whoami` shows it."


class DeliveryError(Exception):
    """The message is for a person: it names the cause and the remedy, and holds no secret."""

    wait: float | None = None


class TryLater(DeliveryError):
    """Not done. Try again, after `wait` seconds if the platform named a time."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class Undeliverable(DeliveryError):
    """Not done, and repeating will not help. Report it by another route."""


class UnusableFile(Undeliverable):
    """A download that whoever sent the file can mend. The words of any other are for an admin."""


class OutcomeUnknown(DeliveryError):
    """Perhaps done. Look for it first, where the platform allows."""


class Moved(DeliveryError):
    """Not done, because the chat has a new id. Send it there."""

    def __init__(self, new: Address) -> None:
        super().__init__(f"The chat is now {new}.")
        self.new = new


@dataclass(frozen=True)
class Posted:
    id: str
    link: str = ""
    others: tuple[str, ...] = ()
    """Further ids, where the platform shows several messages as one. A reply may name any."""


class Intake(Protocol):
    """Core's side of a connection."""

    async def store(self, event: ChatEvent, cursor: tuple[str, str] | None = None) -> None:
        """Return once the event is committed; only then may the platform hear that we have it.

        Hand over every message but the bot's own: core drops copies and chatter. `cursor` is a
        name and a position of the adapter's choosing, saved in the same transaction. While the
        database is locked or full this waits and tries again, so it may take long.
        """

    async def store_choice(self, message: Message) -> bool:
        """Like `store`, for a request made from a menu. False if its author has no access."""

    async def has_access(self, user: str) -> bool:
        """For a platform on which the bot itself answers an invitation."""

    def menu(self) -> Sequence[MenuEntry]:
        """The commands to offer. Register them after `connected`, and carry on if that fails."""

    async def home(self, user: str) -> Card:
        """What waits for this user, for a page that only they can see."""

    async def tap(self, tap: Tap, answer: Answer | None = None) -> None:
        """Call `answer` once, well within 3 s, and return when the tap's effect is committed.

        A failure of `answer` undoes nothing. A submitted form is never answered with a form.
        Where a platform has no toasts, give no `answer`, and core posts it privately.
        """

    async def translated(self, text: str, where: Address) -> str:
        """An adapter's own words in the chat's language. It returns in time for a toast."""

    async def cursors(self) -> Mapping[str, str]:
        """This platform's saved positions, from which to read what was missed."""

    async def save_cursors(self, cursors: Mapping[str, str | None]) -> None:
        """Save positions without an event. None forgets one."""

    def connected(self) -> None:
        """The connection works: the adapter is ready to hear and to post."""

    def disconnected(self, reason: str) -> None:
        """The connection is down, and the adapter is mending it by itself."""


class ChatAdapter(Protocol):
    """One connection. After a failure the supervisor builds a whole new adapter.

    Every method but `listen` and the two `fits` raises only `DeliveryError`, tries only once, and
    is called only while `listen` runs and after it has reported `connected`.

    An adapter subclasses this, and leaves out the methods that its `Capabilities` do not declare.
    """

    async def listen(self, intake: Intake) -> None:
        """Connect, catch up, and hand over events until cancelled; then close everything.

        Raises `BadSetting` when only an operator can help, as with a refused token, and anything
        else when the connection is dead or hangs.
        """

    def fits(self, card: Card) -> bool:
        """Whether the platform takes the card, whole and exact, as one message. Pure.

        The outbox splits a card that does not fit, and attaches what never will.
        """

    async def post(self, to: Thread, card: Card, key: str) -> Posted:
        """`key` (at most 25 letters and digits) is the same for every attempt at this post."""

    async def upload(self, to: Thread, file: File, key: str) -> Posted:
        """An adapter has this or `upload_together`."""
        return await self.upload_together(to, [file], None, key)

    def fits_caption(self, card: Card) -> bool:
        """Whether a card that `fits` can be the text of an upload. Pure."""
        return False

    async def upload_together(
        self, to: Thread, files: Sequence[File], caption: Card | None, key: str
    ) -> Posted:
        """One message. All of it arrives, or none."""
        raise Undeliverable("This platform takes one file at a time.")

    def is_own_user(self, user: str) -> bool:
        """For a platform whose events also come as a trigger's webhooks. Pure."""
        return False

    async def direct_chat(self, user: str) -> Address: ...

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        """Raises `Undeliverable` past `limit` bytes, or if something else came in its place."""

    async def edit(self, where: Thread, post: str, card: Card) -> None:
        raise Undeliverable("This platform cannot edit a post.")

    async def delete(self, where: Thread, post: str) -> None:
        """A post that is gone already is no error."""
        raise Undeliverable("This platform cannot delete a post.")

    async def show_typing(self, where: Thread) -> None:
        """For a few seconds, or until our next post."""
        raise Undeliverable("This platform has no typing sign.")

    async def react(self, where: Thread, message: str) -> None:
        """Show that we have seen the message."""
        raise Undeliverable("This platform has no reactions.")

    async def whisper(self, where: Thread, user: str, card: Card) -> None:
        raise Undeliverable("This platform cannot show a post to one person. Use a direct chat.")

    async def find(self, where: Thread, key: str, since: datetime) -> Posted | None:
        """The post or upload with that key, if an attempt made after `since` got through."""
        return None

    async def read_thread(self, thread: Thread, before: str, limit: int) -> list[PastMessage]:
        """The root and the latest messages before `before`, oldest first."""
        return []
