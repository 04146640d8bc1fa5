"""People who keep asking and deciding, a model that answers them, and bad weather."""

import asyncio
import re
import time
from collections import Counter
from dataclasses import dataclass, field

from core.runtime.intake import TAP_PATIENCE
from tests.fakes.chat import FakeChat, Seen, Tapped
from tests.fakes.model import Http

CREW = """
name: {name}
description: {description}
steps:
  - name: reader
    prompt: Note what matters.
    output: {{type: object, properties: {{notes: {{type: string}}}}, required: [notes]}}
  - name: {name}_writer
    prompt: Write it.
    output: {{type: object, properties: {{body: {{type: string}}}}, required: [body]}}
deliverable:
  kind: {kind}
  title: The {name}
  body: "{{{{ {name}_writer.body }}}}"
"""
CREWS = (
    CREW.format(name="letter", description="Drafts a letter.", kind="DRAFT")
    + "  approval: EMAIL_DRAFT\n",
    CREW.format(name="report", description="Writes a long report.", kind="REPORT"),
)
MOST_OPEN = 12
_TICKET = re.compile(r"(letter|report|question) (T\d{5})")
_TAP_AGAIN_AFTER = 4


def report_lines(ticket):
    return [f"Finding {ticket}/{number:02} is " + "very " * 20 + "clear." for number in range(40)]


@dataclass
class Request:
    ticket: str
    kind: str
    """letter, report or question."""
    chat: FakeChat
    message: Seen
    triaged: bool
    files: dict
    choice: str | None
    """The button that Ana taps on a letter's card."""
    posts: list[Seen] = field(default_factory=list)
    """The bot's posts in its thread."""
    tap: Tapped | None = None
    tapped_at: float = 0
    promised: bool = False
    """A tap was acknowledged as stored, so Ana never taps again."""
    asked_for_receipt: Seen | None = None

    @property
    def answers(self):
        ending = f"The answer to {self.ticket}" if self.kind == "question" else "Receipt "
        return [post for post in self.posts if ending in post.text and post not in self.bundles]

    @property
    def bundles(self):
        return [post for post in self.posts if any(name.endswith(".zip") for name in post.files)]

    @property
    def is_over(self):
        return bool(self.answers and (self.kind == "question" or self.bundles))

    @property
    def cards(self):
        return [post for post in self.posts if "Approve this" in post.text]


class Traffic:
    def __init__(self, chats, model, rng):
        self.chats, self.model, self.rng = chats, model, rng
        self.requests = []
        self.open = []
        self.figures = Counter()
        self.asked_of_model = Counter()
        """By ticket and step."""
        self._threads = {}
        self._sorted = dict.fromkeys(chats, 0)
        self._next_lost_answer = dict.fromkeys(chats, 0)
        for step in ("triage", "reader", "letter_writer", "report_writer"):
            model.always(step, self._answer)
        # A direct chat with this much traffic outgrows the prompt.
        model.always("summary", {"text": "Earlier tickets were dealt with."})

    async def _answer(self, call):
        kind, ticket = _TICKET.findall(call.text)[-1]
        self.asked_of_model[ticket, call.name] += 1
        await asyncio.sleep(self.rng.uniform(0, 0.2))
        if self.rng.random() < 0.04:
            self.figures["faults: model 429 or 503"] += 1
            return Http(self.rng.choice((429, 503)), {"error": {"message": "Busy."}})
        if call.name == "triage" and kind == "question":
            return {"intent": "answer", "requests": [], "reply": f"The answer to {ticket} is yes."}
        if call.name == "triage":
            task = {"crew": kind, "objective": f"Write {kind} {ticket}.", "priority": "normal"}
            return {"intent": "work", "requests": [task], "reply": ""}
        if call.name == "reader":
            return {"notes": "Nothing unusual."}
        return {"body": "\n\n".join(report_lines(ticket)) if kind == "report" else f"Re {ticket}."}

    async def keep_asking(self):
        while True:
            await asyncio.sleep(self.rng.uniform(0.1, 0.6))
            if len(self.open) < MOST_OPEN:
                # A message that is cut off may still arrive, and must then be counted.
                await asyncio.shield(self._ask())

    async def _ask(self):
        rng, ticket = self.rng, f"T{len(self.requests):05}"
        # The first rounds take every kind to every platform, so that a short run covers them.
        chat = self.chats[len(self.requests) % len(self.chats)]
        kind = ("letter", "report", "letter", "question")[len(self.requests) // len(self.chats) % 4]
        # Requests that overlap in a direct chat would be triaged as one, so there they name a crew.
        triaged = kind == "question" or rng.random() < 0.6
        # On a real server, Ana cannot reach a card in Ben's direct chat.
        in_group = triaged or (chat.platform, kind) == ("matrix", "letter")
        where = rng.choice(("channel", "other", "topic", *(() if in_group else ("direct",) * 3)))
        text = f"{'please see to' if triaged else f'run {kind} Write'} {kind} {ticket}"
        files = {f"{ticket}.txt": ticket.encode()} if rng.random() < 0.2 else {}
        message = await chat.say("ben", text, where=where, files=files)
        choice = rng.choice(("Approve", "Approve", "Reject")) if kind == "letter" else None
        request = Request(ticket, kind, chat, message, triaged, files, choice)
        self._threads[message.address, message.root] = request
        self.requests.append(request)
        self.open.append(request)

    def sort_posts(self):
        for chat, start in self._sorted.items():
            for post in chat.messages[start:]:
                request = self._threads.get((post.address, post.root))
                if request and post.author == "bot" and not post.only_for:
                    request.posts.append(post)
            self._sorted[chat] = len(chat.messages)
        self.open = [request for request in self.open if not request.is_over]

    async def keep_deciding(self):
        while True:
            await asyncio.sleep(0.02)
            self.sort_posts()
            for request in self.open:
                await self._decide(request)
                if request.answers and not request.asked_for_receipt:
                    ask = request.chat.say("ben", "receipt", under=request.message)
                    request.asked_for_receipt = await ask

    async def _decide(self, request):
        tap, waited = request.tap, time.monotonic() - request.tapped_at
        # A later answer may have been "Working on it", which promises nothing.
        if tap and tap.acknowledged and not tap.toast and waited < TAP_PATIENCE:
            request.promised = True
        card = next((card for card in request.cards if request.choice in card.buttons), None)
        due = not tap or waited > _TAP_AGAIN_AFTER
        if card and due and not request.promised and request.chat.listening:
            self.figures["taps"] += 1
            request.tapped_at = time.monotonic()
            request.tap = await request.chat.press("ana", card, card.buttons[request.choice])

    async def keep_disturbing(self):
        while True:
            await asyncio.sleep(self.rng.uniform(0.1, 0.7))
            chat = self.rng.choice(self.chats)
            if chat.listening:
                await self._disturb(chat)

    async def _disturb(self, chat):
        kind = self.rng.choice(("redelivery", "cut", "rate_limit", "unavailable", "lost_answer"))
        chat.faults = [fault for fault in chat.faults if fault.times]
        earlier = [request for request in self.requests[-30:] if request.chat is chat]
        if kind == "lost_answer" and not chat.faults:
            # On a slow machine every retry of one post would meet a new fault, and be given up.
            if len(chat.posts) < self._next_lost_answer[chat]:
                return
            self._next_lost_answer[chat] = len(chat.posts) + 5
        if kind == "cut":
            await chat.cut()
        elif kind == "redelivery" and earlier:
            await chat.redeliver(self.rng.choice(earlier).message)
        elif kind != "redelivery" and not chat.faults:
            chat.fail("any", kind)
        else:
            return
        self.figures[f"faults: {kind.replace('_', ' ')}"] += 1
