"""A platform that lacks all it may lack, with Matrix-like room ids and phone numbers for users.

A `Pager` is the package that would be in adapters/, its adapter, and its network.
"""

import asyncio
from dataclasses import dataclass, field
from itertools import count

from core.contracts.addresses import Address, IdForm
from core.contracts.cards import plain_text
from core.contracts.chat import Capabilities, ChatAdapter, Posted, Undeliverable
from core.contracts.events import Author, Message

ROOM, OTHER_ROOM = "!abc:example.org", "!other:example.org"
LONGEST = 1600


@dataclass
class Pager(ChatAdapter):
    CAPABILITIES = Capabilities(
        title="Pager",
        chat_ids=IdForm(r"![^:]+:[\w.-]+", ROOM),
        user_ids=IdForm(r"\+[0-9]{7,15}", "+4915112345678"),
        form_limit=0,
        upload_limit=1_000_000,
    )
    TOKENS = ("PAGER_TOKEN",)

    platform = "pager"
    env: dict = field(default_factory=lambda: {"PAGER_TOKEN": "never-used"})
    users: dict = field(
        default_factory=lambda: {
            name: f"+491511234567{n}" for n, name in enumerate(("ana", "ben", "cho", "eve"))
        }
    )
    posts: list = field(default_factory=list)
    """Each as its chat and its text."""
    sending: asyncio.Event = field(default_factory=asyncio.Event)
    """Clear it to hold posts back."""
    ids: count = field(default_factory=count)

    def build(self, env):
        return self

    async def listen(self, intake):
        self.intake = intake
        self.sending.set()
        intake.connected()
        await asyncio.Future()

    def fits(self, card):
        return len(plain_text(card)) <= LONGEST

    async def post(self, to, card, key):
        assert self.fits(card) and not card.buttons and not to.root
        await self.sending.wait()
        self.posts.append((to.address.chat, plain_text(card)))
        return Posted(f"${next(self.ids)}")

    async def upload(self, to, file, key):
        self.posts.append((to.address.chat, f"[file: {file.name}]"))
        return Posted(f"${next(self.ids)}")

    async def direct_chat(self, user):
        return Address("pager", f"!{user}:example.org")

    async def download(self, attachment, limit):
        raise Undeliverable("A pager sends no files.")

    def message(self, name, text, room=ROOM, *, mention=False):
        return Message(
            address=Address("pager", room),
            id=f"${next(self.ids)}",
            author=Author(id=self.users[name], name=name.capitalize()),
            text=text,
            addressed=mention,
        )

    def texts(self, containing="", chat=ROOM):
        return [text for where, text in self.posts if where == chat and containing in text]

    def private_texts(self, name):
        return self.texts(chat=f"!{self.users[name]}:example.org")
