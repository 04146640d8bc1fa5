"""Latency, bursts, start-up and memory, each beside the echo bot's figure from the same run."""

import asyncio
import json
import subprocess
import sys
from collections import defaultdict
from functools import partial
from statistics import median, quantiles
from time import perf_counter

from tests.bench.rig import ANSWER, CROWD, resident_megabytes
from tests.fakes.gateway import COMMAND

SAMPLES = 50
ROUNDS = 5
# Long enough for the work behind one message to end, so that it does not slow the next.
PAUSE = 0.05


async def sampled(measure, times=SAMPLES, users=CROWD):
    """The median of `measure(user)`, after a few calls to warm up."""
    seconds = []
    for number in range(times + 5):
        seconds.append((await measure(users[number % len(users)]))[0])
        await asyncio.sleep(PAUSE)
    return median(seconds[5:])


async def crowd(chat):
    began = perf_counter()
    await asyncio.gather(*(chat.timed_say(user, "hello") for user in CROWD))
    seconds = perf_counter() - began
    await asyncio.sleep(0.7)
    return seconds


async def starts(program, times=5):
    seconds = []
    for _ in range(times):
        async with program() as (_, ready):
            seconds.append(ready)
    return median(seconds)


async def latency(rig, report):
    """The programs take turns, because the machine's speed drifts from one minute to the next."""
    chat, times = rig.chat, defaultdict(list)
    hello = partial(chat.timed_say, text="hello")

    async def slowly(call):
        await asyncio.sleep(2)
        return ANSWER

    for _ in range(ROUNDS):
        async with rig.echo_bot():
            times["echo"].append(await sampled(hello))
            times["echo crowd"] += [await crowd(chat) for _ in range(4)][1:]
        for file in rig.gateway.home.glob("countersign.db*"):
            file.unlink()
        async with rig.countersign():
            times["answer"].append(await sampled(hello))
            times["card"].append(await sampled(chat.timed_card))
            await crowd(chat)
            for _ in range(3):
                for name, answer in (("slow crowd", slowly), ("crowd", ANSWER)):
                    rig.model.always("triage", answer)
                    times[name].append(await crowd(chat))
            behind, during = await burst(chat)
            times["behind"].append(behind)
            times["taps"] += [behind, *during]
    mid = {name: median(seconds) for name, seconds in times.items()}
    report.times("Message to direct answer, median", mid["answer"], mid["echo"], 15)
    report.times("Message to approval card, median", mid["card"], mid["echo"], 30)
    worst = quantiles(times["taps"], n=100, method="inclusive")[98]
    report.below("Tap during a burst of 200 requests, 99th percentile", worst, 0.3, "s")
    report.note("The tap that is sent right behind the burst", f"{mid['behind'] * 1000:.0f} ms")
    report.times("50 chats at once, until all are answered", mid["crowd"], mid["echo crowd"], 10)
    more = mid["slow crowd"] - mid["crowd"]
    report.below("The same with a model that takes 2 s: more by", more, 2, "s")
    body = json.dumps(rig.model.calls_to("triage")[0].body, ensure_ascii=False)
    report.below(
        'Model request for "hello", at 3 characters a token', len(body) / 3, 2000, "tokens"
    )


async def burst(chat):
    cards = [(await chat.timed_card(user))[1] for user in CROWD * 2]
    await asyncio.sleep(0.7)
    requests = [asyncio.create_task(chat.timed_card(user)) for user in CROWD * 4]
    await asyncio.sleep(0)
    first = await chat.timed_tap("ana", cards.pop())
    taps = []
    for card in cards:
        await asyncio.sleep(0.05)
        taps.append(asyncio.create_task(chat.timed_tap("ana", card)))
    timed = await asyncio.gather(*taps)
    await asyncio.gather(*requests, *(result for _, result in (first, *timed)))
    return first[0], [seconds for seconds, _ in timed]


async def start_up(rig, report):
    await starts(rig.countersign, 1)
    report.times("Start to ready", await starts(rig.countersign), await starts(rig.echo_bot), 4)


async def whole_mission(chat, user):
    _, card = await chat.timed_card(user)
    await (await chat.timed_tap(user, card))[1]


async def memory(rig, report):
    async with rig.countersign() as (process, _):
        await asyncio.sleep(2)
        report.below("Resident memory, idle", resident_megabytes(process), 110, "MB")
        began = perf_counter()
        for _ in range(20):
            await asyncio.gather(*(whole_mission(rig.chat, user) for user in CROWD))
        rate = 1000 / (perf_counter() - began)
        report.below("Resident memory after 1,000 missions", resident_megabytes(process), 140, "MB")
        report.note("Whole missions a second, request to receipt", f"{rate:.0f}")
    size = (rig.gateway.home / "countersign.db").stat().st_size
    report.note("Database growth for each of those missions", f"{size / 1e6:.0f} kB")


async def commands(rig, report):
    def seconds(*command):
        began = perf_counter()
        subprocess.run(command, env=rig.gateway.env, check=True, stdout=subprocess.DEVNULL)
        return perf_counter() - began

    async with rig.countersign():
        await asyncio.gather(*(whole_mission(rig.chat, user) for user in CROWD[:10]))
    rounds = [
        (
            seconds(sys.executable, "-c", "import asyncio"),
            seconds(COMMAND, "--help"),
            seconds(COMMAND, "missions", "list"),
        )
        for _ in range(11)
    ]
    python, helping, listing = map(median, zip(*rounds, strict=True))
    report.times("`countersign --help`", helping, python, 3)
    report.times("`countersign missions list`", listing, python, 8)
