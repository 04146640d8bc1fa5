"""The gateway's rules in this process, on a real database, with a clock that a test moves.

Nothing is connected, so what would be posted is read from the outbox. A rule that is the same on
every platform is quicker to test here than in a journey.
"""

import asyncio
import os
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from unittest.mock import patch

from core.contracts.addresses import Address
from core.contracts.cards import Card, plain_text
from core.contracts.events import Author, Message, Tap
from core.contracts.section import parse_duration
from core.inbox.receive import receive
from core.outbox.queue import card_of
from core.runtime.intake import answer_tap
from gateway.wiring import assemble, closing
from gateway.worker import running_jobs
from storage.rows import AtMost
from tests.fakes.gateway import GatewayProcess
from tests.fakes.server import until

CHANNEL = "slack:C1"


@dataclass
class Shown:
    id: int
    address: str
    root: str
    private_to: str | None
    card: Card

    @property
    def text(self):
        return plain_text(self.card)

    @property
    def buttons(self):
        return {button.label: button.id for button in self.card.buttons}


class AppHarness:
    """Ana, Ben and Cho have their usual roles, and on Slack the ids ANA, BEN and CHO.

    Change `setup.config` and `setup.env`, and add crews to `setup`, before `start`.
    """

    def __init__(self, setup: GatewayProcess):
        self.setup = setup
        self.now = datetime(2027, 3, 2, 13, 5, tzinfo=UTC)
        setup.env |= {"SLACK_BOT_TOKEN": "xoxb-never-used", "SLACK_APP_TOKEN": "xapp-never-used"}
        setup.config["people"] = {
            "ana": {"slack": "ANA", "roles": ["member", "approver", "admin"], "local": True},
            "ben": {"slack": "BEN", "roles": ["member"]},
            "cho": {"slack": "CHO", "roles": ["member", "approver"]},
        }
        self._numbers = count(1)
        self._running = None

    async def start(self):
        """Also restarts."""
        await self.stop()
        self.setup.write_config()
        with patch.dict(os.environ, self.setup.env, clear=True):
            self.gateway = assemble(lambda: self.now)
        self.ctx = self.gateway.ctx
        started, stopping = asyncio.Event(), asyncio.Event()

        async def run():
            async with closing(self.gateway), running_jobs(self.ctx):
                started.set()
                await stopping.wait()

        self._running = (asyncio.create_task(run()), stopping)
        await started.wait()

    async def stop(self):
        if self._running:
            task, stopping = self._running
            self._running = None
            stopping.set()
            await task

    def rows(self, table, order="id", **where):
        with self.ctx.db.snapshot() as tx:
            return getattr(tx, table).all(order, **where)

    def shown(self, containing="", **where):
        with self.ctx.db.snapshot() as tx:
            items = [item for item in tx.outbox.all(**where) if item.card]
            posts = [Shown(i.id, i.address, i.root, i.private_to, card_of(tx, i)) for i in items]
        return [post for post in posts if containing in post.text]

    def last(self, containing="", button=None, **where):
        posts = [p for p in self.shown(containing, **where) if button in (None, *p.buttons)]
        assert posts, "Nothing like that was posted:\n" + self.transcript()
        return posts[-1]

    def again(self, post):
        return self.shown(id=post.id)[0]

    def transcript(self):
        return "\n".join(f"{p.address} {p.root}: {p.text!r} {[*p.buttons]}" for p in self.shown())

    async def settle(self):
        """Wait until no job is running or due."""
        live = ("QUEUED", "RUNNING")
        await until(
            lambda: not self.rows("jobs", status=live, run_at=AtMost(self.now)), self.transcript
        )

    async def wait(self, duration):
        """Move the clock on by a duration such as "7d", and let what falls due happen."""
        self.now += parse_duration(duration)
        await self.ctx.db.write(lambda tx: tx.touched.add("jobs"))
        await self.settle()

    async def say(self, user, text, *, to=CHANNEL, under=None, settle=True, files=(), **details):
        """`to` may be "direct". `under` is a thread's root. Returns the message's id."""
        direct = to == "direct"
        fields = {
            "address": Address.parse(f"slack:D{user.upper()}" if direct else to),
            "id": f"m{next(self._numbers)}",
            "author": Author(id=user.upper(), name=user.capitalize()),
            "direct": direct,
            "addressed": not direct and under is None,
            "root": under or "",
        }
        message = Message(text=text, **fields | details)
        await self.ctx.write(receive, message, files)
        if settle:
            await self.settle()
        return message.id

    async def tap(self, user, post, label, values=None, *, settle=True):
        """Returns the private answer or the form. With `values`, submits that button's form."""
        author = Author(id=user.upper(), name=user.capitalize())
        button = post.buttons.get(label, label)
        tap = Tap(address=Address.parse(post.address), author=author, button=button, values=values)
        answer = await answer_tap(self.ctx, tap)
        if settle:
            await self.settle()
        return answer
