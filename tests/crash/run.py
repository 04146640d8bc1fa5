"""Kills processes under traffic, lets the work finish, and has it audited."""

import asyncio
import random
import signal
import time
from contextlib import AsyncExitStack, suppress
from itertools import cycle

from storage.rows import AtMost
from tests.crash.audit import Audit, Report
from tests.crash.fleet import Fleet
from tests.crash.proxied import Proxied
from tests.crash.traffic import CREWS, Traffic
from tests.fakes.discord import FakeDiscord
from tests.fakes.model import FakeModel
from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import FakeTelegram

SECONDS_TO_FINISH = 150
MOMENTS = {"at a random moment": 5, "as a chat takes a post": 4, "while starting": 1}


class Tripwire(list):
    """A chat's messages. Fires once a post is stored, and before the gateway hears that it is."""

    fire = None

    def append(self, message):
        super().append(message)
        if message.author == "bot" and self.fire:
            self.fire()


async def crash_run(folder, kills, seed, progress=lambda line: None, make_fleet=Fleet):
    """The seed fixes the kills' plan and the traffic's dice. The machine's timing still varies."""
    report, began, fleet = Report(), time.monotonic(), make_fleet(folder)
    async with AsyncExitStack() as stack:
        stack.callback(fleet.close)
        fakes = (FakeModel(), FakeSlack(), FakeTelegram(), FakeDiscord())
        model, *chats = [await stack.enter_async_context(fake) for fake in fakes]
        stack.push_async_callback(fleet.stop)
        _connect(fleet, model, chats)
        proxied = Proxied(fleet, chats[0], random.Random(f"proxied {seed}"))
        await stack.enter_async_context(proxied.serving())
        await fleet.start()
        traffic = Traffic(chats, model, random.Random(f"traffic {seed}"))
        database = fleet.open_database()
        stack.callback(database.close)
        async with proxied.traffic(), asyncio.TaskGroup() as group:
            deciding = group.create_task(traffic.keep_deciding())
            noise = [
                group.create_task(c) for c in (traffic.keep_asking(), traffic.keep_disturbing())
            ]
            plan, turns, last = random.Random(seed), cycle(fleet.targets), fleet.targets[0]
            for number in range(1, kills + 1):
                last = await _kill_one(last, turns, chats, plan, report)
                progress(f"kill {number}: {len(traffic.requests)} asked, {len(traffic.open)} open")
            for task in noise:
                task.cancel()
            await proxied.finish()
            await _let_finish(fleet, traffic, database)
            deciding.cancel()
        await fleet.stop()
        traffic.sort_posts()
        with database.snapshot() as tx:
            Audit(tx, traffic, fleet.public_key(), report).run()
            proxied.audit(tx, report)
    if "Traceback" in fleet.log:
        report.problems.append("The log has a traceback.")
    for chat in chats:
        (folder / f"{chat.platform}.txt").write_text(chat.transcript())
    report.figures.update(traffic.figures, seconds=round(time.monotonic() - began))
    return report


def _connect(fleet, model, chats):
    for chat in chats:
        chat.messages = Tripwire()
    for process in (member.process for member in fleet.members):
        process.env |= model.env
        process.config["budgets"] = {"day_tokens": 10**10, "month_tokens": 10**10}
        # One person writes all of the traffic.
        process.config.setdefault("limits", {})["requests_per_minute"] = 10_000
        for chat in chats:
            process.connect(chat)
        for crew in CREWS:
            process.add_crew(crew)


def _longest_life(member):
    """On a slow machine a fixed time would end every process before it had done anything."""
    return max(2.0, member.start_seconds / 2)


async def _kill_one(last, turns, chats, plan, report):
    """Kills the next in turn, or the `last` again while it starts. Returns which."""
    chat, share = plan.choice(chats), plan.random()
    [moment] = plan.choices(list(MOMENTS), MOMENTS.values())
    if moment == "while starting":
        member = last
        await asyncio.sleep(share * member.start_seconds)
    else:
        member = next(turns)
        await last.until_up()
        await asyncio.sleep(share * _longest_life(member))
    if moment == "as a chat takes a post" and not await _strike_at_next_post(member, chat):
        moment = "at a random moment"
    member.strike()
    if (status := await member.until_dead()) != -signal.SIGKILL:
        report.problems.append(f"A process ended by itself, with status {status}.")
    report.figures.update(["kills", f"kills {moment}", f"kills of {member.name}"])
    await member.start()
    return member


async def _strike_at_next_post(member, chat):
    struck = asyncio.Event()

    def fire():
        if not struck.is_set():
            member.strike()
            struck.set()

    chat.messages.fire = fire
    with suppress(TimeoutError):
        await asyncio.wait_for(struck.wait(), _longest_life(member))
    chat.messages.fire = None
    return struck.is_set()


async def _let_finish(fleet, traffic, database):
    """What is still undone after this, the audit reports as lost."""

    def busy(tx):
        jobs = tx.jobs.count(status=("QUEUED", "RUNNING"), run_at=AtMost(tx.now))
        return jobs or tx.outbox.count(status="PENDING")

    for member in fleet.members:
        await member.until_up()
    with suppress(TimeoutError):
        async with asyncio.timeout(SECONDS_TO_FINISH):
            while traffic.open or await database.read(busy):
                await asyncio.sleep(0.1)
