"""The fakes with a stopwatch: each waiter is woken by the request itself, never by polling."""

import asyncio
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path
from time import perf_counter

from tests.conftest import REPLY_DESK
from tests.fakes.gateway import COMMAND, GatewayProcess
from tests.fakes.model import FakeModel
from tests.fakes.telegram import FakeTelegram
from tests.fakes.telegram.api import ACCOUNTS

CROWD = [f"user{number}" for number in range(50)]
ASK = "run reply_desk Dana wants to return her bike"
ANSWER = {"intent": "answer", "requests": [], "reply": "Hello."}
PATIENCE = 300


class TimedTelegram(FakeTelegram):
    def __init__(self):
        for number, name in enumerate(CROWD, 2001):
            ACCOUNTS[name] = {"id": number, "is_bot": False, "first_name": name, "username": name}
        super().__init__()
        self._waiting = {}
        self._methods["deleteWebhook"] = lambda given: True
        self.polled = asyncio.Event()

    async def _call(self, request):
        if request.match_info["method"] == "getUpdates":
            self.polled.set()
        return await super()._call(request)

    def record(self, chat, topic, author, parent, content, **seen):
        stored = super().record(chat, topic, author, parent, content, **seen)
        # Its buttons are filled in after this returns.
        asyncio.get_running_loop().call_soon(self._wake, stored.seen)
        return stored

    def _wake(self, post):
        wanted, future = self._waiting.get((post.address, post.root), (None, None))
        if post.author == "bot" and wanted and wanted(post):
            del self._waiting[post.address, post.root]
            future.set_result(post)

    def _answer_callback_query(self, given):
        if future := self._waiting.pop(self.taps[given["callback_query_id"]][0], None):
            future.set_result(None)
        return super()._answer_callback_query(given)

    async def next_post(self, under, wanted=lambda post: True):
        future = asyncio.get_running_loop().create_future()
        self._waiting[under.address, under.root] = (wanted, future)
        return await asyncio.wait_for(future, PATIENCE)

    async def timed_say(self, user, text, wanted=lambda post: True):
        began = perf_counter()
        post = await self.next_post(await self.say(user, text, where="direct"), wanted)
        return perf_counter() - began, post

    async def timed_card(self, user):
        return await self.timed_say(user, ASK, lambda post: "Approve" in post.buttons)

    async def timed_tap(self, user, card):
        """The seconds until it was acknowledged, and a task that waits for the result."""
        result = asyncio.create_task(self.next_post(card, lambda post: "Receipt" in post.text))
        began, future = perf_counter(), asyncio.get_running_loop().create_future()
        self._waiting[await self.press(user, card, card.buttons["Approve"])] = future
        await asyncio.wait_for(future, PATIENCE)
        return perf_counter() - began, result


class Rig:
    def __init__(self, chat, model, gateway):
        self.chat, self.model, self.gateway = chat, model, gateway

    @asynccontextmanager
    async def running(self, command):
        """Yields the process and the seconds until its first poll."""
        self.gateway.write_config()
        self.chat.polled.clear()
        began = perf_counter()
        with (self.gateway.home.parent / "bench.log").open("a") as log:
            process = subprocess.Popen(command, env=self.gateway.env, stdout=log, stderr=log)
        try:
            await asyncio.wait_for(self.chat.polled.wait(), PATIENCE)
            yield process, perf_counter() - began
        finally:
            process.terminate()
            await asyncio.to_thread(process.wait)

    def countersign(self):
        return self.running([COMMAND, "run"])

    def echo_bot(self):
        return self.running([sys.executable, str(Path(__file__).with_name("echo_bot.py"))])


@asynccontextmanager
async def rig(home):
    async with TimedTelegram() as chat, FakeModel() as model:
        gateway = GatewayProcess(home)
        gateway.connect(chat)
        gateway.add_crew(REPLY_DESK)
        gateway.env |= model.env
        gateway.env["TELEGRAM_ALLOWED_USERS"] = ",".join(chat.users[name] for name in CROWD)
        gateway.config["prices"] = {"fake-model": {"input": 0.01, "output": 0.01}}
        gateway.config["people"]["ana"]["local"] = True
        model.always("triage", ANSWER)
        model.always("writer", {"subject": "Your return", "body": "Bring the bike in any weekday."})
        yield Rig(chat, model, gateway)


def resident_megabytes(process):
    pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
    return pages * 4096 / 1e6
