"""Peak memory and the slowest tap, while the gateway reads or serves something large."""

import asyncio
import json
import random
import re
from contextlib import suppress
from itertools import count
from pathlib import Path

import aiohttp

from tests.bench.pages import sign_in
from tests.bench.rig import CROWD
from tests.fakes.site import FakeSite

MB = 1_000_000
TAP_EVERY = 0.25
CREWS = """
name: {name}
description: Reads what it is given.
steps:
  - name: read
    tool: {tool}
    for_each: "{{{{ {items} }}}}"
    with: {{{argument}: "{{{{ item }}}}"}}
  - name: summary
    prompt: Sum it up.
deliverable: {{kind: REPORT, title: Read, body: "{{{{ summary.text }}}}"}}
"""


def _repeated(line, size):
    """`line` has a place for its number."""
    lines, length = [], 0
    while length < size:
        lines.append(line.format(len(lines)))
        length += len(lines[-1].encode())
    return "".join(lines).encode()


def _peak(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / MB


def _children(pid):
    threads = Path(f"/proc/{pid}/task").iterdir()
    children = [one for thread in threads for one in (thread / "children").read_text().split()]
    # Until it has started its own program, a child shows the gateway's memory.
    return [one for one in children if "isolation" in Path(f"/proc/{one}/cmdline").read_text()]


async def _measure(rig, report, name, work):
    """A fresh process each time, so that the kernel's high-water mark is this work's."""
    chat, taps, parsers = rig.chat, [], [0]
    async with rig.countersign() as (process, _):
        cards = [(await chat.timed_card(user))[1] for user in CROWD * 2]
        working = asyncio.create_task(work())
        for ticks in count():
            with suppress(OSError, IndexError):
                parsers += map(_peak, _children(process.pid))
            if working.done():
                break
            if ticks % 5 == 0 and cards:
                taps.append(asyncio.create_task(chat.timed_tap("ana", cards.pop())))
            await asyncio.sleep(TAP_EVERY / 5)
        await working
        timed = await asyncio.gather(*taps)
        await asyncio.gather(*(result for _, result in timed))
        report.below(f"{name}: peak memory", _peak(process.pid), 300, "MB")
    report.below(f"{name}: slowest of {len(taps)} taps", max(s for s, _ in timed), 3, "s")
    if max(parsers):
        report.note(f"{name}: the parser's own peak", f"{max(parsers):.0f} MB")


async def large_bodies(rig, report):
    """One emoji makes Python keep each character of a string in four bytes."""
    gateway, long = rig.gateway, "😀" + "a" * 8 * MB
    gateway.config["limits"] = {"requests_per_minute": 10_000}
    made = await gateway.cli("tokens", "create", "bench", "--scope", "ask", "--scope", "read")
    token = re.search(r"cs_\S+", made.out)[0]
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    task = {"crew": "reply_desk", "text": "😀"}
    scan = {"name": "scan.bin", "base64": long[1:]}
    asked = {"model": "reply_desk", "messages": [{"role": "user", "content": "Hello"}]}

    async def send(path, body, status, times):
        data = json.dumps(body, ensure_ascii=False).encode()

        async def one(number):
            keyed = headers | {"Idempotency-Key": f"{path} {status} {times} {number}"}
            async with client.post(gateway.url + path, data=data, headers=keyed) as response:
                assert response.status == status, await response.text()

        async with aiohttp.ClientSession() as client:
            await asyncio.gather(*map(one, range(times)))

    for name, *request in (
        ("4 JSON bodies of 8 MB, each one text", "/api/v1/missions", task | {"text": long}, 422, 4),
        ("16 of them", "/api/v1/missions", task | {"text": long}, 422, 16),
        ("4 with a file", "/api/v1/missions?wait=30", task | {"files": [scan]}, 201, 4),
        ("4 with an ignored field", "/v1/chat/completions", asked | {"user": long}, 200, 4),
    ):
        await _measure(rig, report, name, lambda request=request: send(*request))


async def large_input(rig, report):
    chat, gateway = rig.chat, rig.gateway
    gateway.add_crew(CREWS.format(name="pages", tool="web_snapshot", items="urls", argument="url"))
    gateway.add_crew(
        CREWS.format(name="files", tool="document_extract", items="attachments", argument="path")
    )
    gateway.config["limits"] = {"requests_per_minute": 10_000}
    rig.model.always("summary", {"text": "All of it was read."})

    async def ask(text, **more):
        asked = await chat.say("ana", text, where="direct", **more)
        result = await chat.next_post(asked, lambda post: "Receipt" in post.text)
        assert "All of it was read." in result.text, result.text

    await _measure(rig, report, "Nothing large, for comparison", lambda: asyncio.sleep(5))

    prose = "<p>Rule {}: a <b>bike</b> comes back within thirty days, clean, for 5 €.</p>\n"
    row = "<tr><td>{}</td><td>Bell</td><td>18</td><td>4</td></tr>"
    async with FakeSite() as site:
        gateway.config["network"] = {"allow": [site.address]}
        for name, page in (
            ("A web page of 20 MB", b"<html>" + _repeated(prose, 20 * MB)),
            ("A web page with a table of 10 MB", b"<table>" + _repeated(row, 10 * MB)),
        ):
            url = site.serve("/page", page, "text/html")
            await _measure(rig, report, name, lambda url=url: ask(f"run pages Read {url}"))

    files = {"prices.csv": _repeated("{},Bell,18 €,in stock\n", 20 * MB)}
    await _measure(rig, report, "A file of 20 MB", lambda: ask("run files Read", files=files))

    noise = random.Random(1)
    files = {f"scan{number}.bin": noise.randbytes(19 * MB) for number in range(5)}
    results = []

    async def upload():
        asked = await chat.say("ana", "run reply_desk See these", where="direct", files=files)
        card = await chat.next_post(asked, lambda post: "Approve" in post.buttons)
        results.append(await (await chat.timed_tap("ana", card))[1])

    await _measure(rig, report, "Five files of 19 MB in one request", upload)

    async def download(browser, url):
        async with browser.get(url, raise_for_status=True) as response:
            size = sum([len(piece) async for piece in response.content.iter_any()])
        assert size > 95 * MB, size

    async def downloads():
        link = next(url for url in results[0].links if "/r/" in url)
        async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as browser:
            await sign_in(browser, gateway, "ana")
            await asyncio.gather(*(download(browser, f"{link}/bundle.zip") for _ in range(3)))

    await _measure(rig, report, "Three bundles of 95 MB", downloads)
