"""Latency, bursts, start-up and memory, each beside the echo bot's figure from the same run."""

import asyncio
import json
import subprocess
import sys
from statistics import median, quantiles
from time import perf_counter

from tests.bench.stage import ANSWER, CROWD, resident_megabytes
from tests.fakes.gateway import COMMAND

SAMPLES = 50
# Long enough for the work behind one message to end, so that it does not slow the next.
PAUSE = 0.05


async def sampled(measure, times=SAMPLES, users=CROWD):
    """The median of `measure(user)`, after a few calls to warm up."""
    seconds = []
    for number in range(times + 5):
        seconds.append((await measure(users[number % len(users)]))[0])
        await asyncio.sleep(PAUSE)
    return median(seconds[5:])


async def crowd(chat, times=5):
    seconds = []
    for _ in range(times):
        began = perf_counter()
        await asyncio.gather(*(chat.timed_say(user, "hello") for user in CROWD))
        seconds.append(perf_counter() - began)
        await asyncio.sleep(0.7)
    return median(seconds)


async def starts(program, times=5):
    seconds = []
    for _ in range(times):
        async with program() as (_, ready):
            seconds.append(ready)
    return median(seconds)


async def latency(stage, report):
    chat = stage.chat
    async with stage.echo_bot():
        echo = await sampled(lambda user: chat.timed_say(user, "hello"))
        echo_crowd = await crowd(chat)
    async with stage.countersign():
        answer = await sampled(lambda user: chat.timed_say(user, "hello"))
        report.times("Message to direct answer, median", answer, echo, 15)
        report.times("Message to approval card, median", await sampled(chat.timed_card), echo, 30)
        together = await crowd(chat)
        report.times("50 chats at once, until all are answered", together, echo_crowd, 10)

        async def slowly(call):
            await asyncio.sleep(2)
            return ANSWER

        stage.model.always("triage", slowly)
        slow = await crowd(chat, 3)
        stage.model.always("triage", ANSWER)
        report.below("The same with a model that takes 2 s: more by", slow - together, 2, "s")
        behind, during = await burst(chat)
        report.below("Tap sent right behind a burst of 200, to its answer", behind, 0.3, "s")
        report.below("Tap while those 200 are worked on, 99th percentile", during, 0.3, "s")
    body = json.dumps(stage.model.calls_to("triage")[0].body, ensure_ascii=False)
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
    return first[0], quantiles([seconds for seconds, _ in timed], n=100, method="inclusive")[98]


async def start_up(stage, report):
    await starts(stage.countersign, 1)
    report.times("Start to ready", await starts(stage.countersign), await starts(stage.echo_bot), 4)


async def whole_mission(chat, user):
    _, card = await chat.timed_card(user)
    await (await chat.timed_tap(user, card))[1]


async def memory(stage, report):
    async with stage.countersign() as (process, _):
        await asyncio.sleep(2)
        report.below("Resident memory, idle", resident_megabytes(process), 110, "MB")
        began = perf_counter()
        for _ in range(20):
            await asyncio.gather(*(whole_mission(stage.chat, user) for user in CROWD))
        rate = 1000 / (perf_counter() - began)
        report.below("Resident memory after 1,000 missions", resident_megabytes(process), 140, "MB")
        report.note("Whole missions a second, request to receipt", f"{rate:.0f}")
    size = (stage.gateway.home / "countersign.db").stat().st_size
    report.note("Database growth for each of those missions", f"{size / 1e6:.0f} kB")


async def commands(stage, report):
    def seconds(*command):
        began = perf_counter()
        subprocess.run(command, env=stage.gateway.env, check=True, stdout=subprocess.DEVNULL)
        return perf_counter() - began

    async with stage.countersign():
        await asyncio.gather(*(whole_mission(stage.chat, user) for user in CROWD[:10]))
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
