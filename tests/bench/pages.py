"""The control room with both histories. Two gateways run side by side and are asked in turn."""

import re
import sqlite3
from contextlib import AsyncExitStack, closing
from statistics import median
from time import perf_counter

import aiohttp

from tests.bench.history import histories
from tests.fakes.gateway import METRICS_TOKEN, SCRAPER

PAGES = """
    / /chat /inbox /inbox?q=bike /approvals /approvals?status=PENDING /approvals?status=REJECTED
    /approvals/{approval} /missions /missions?q=bike /missions?status=FAILED
    /missions?crew=briefing /missions/{mission} /r/{token} /jobs /jobs?status=FAILED /crews
    /crews/reply_desk /tools /tools/web_snapshot /schedules /memory /receipts /receipts?q=bike
    /trust /trust/missions /settings /metrics
"""
MEMBERS_PAGES = "/ /inbox /approvals /missions /missions?q=bike /receipts /tools /trust"
_IDS = """
    SELECT a.id AS approval, m.id AS mission, receipt_token AS token
    FROM missions m JOIN approvals a ON a.mission_id = m.id WHERE a.status = 'APPROVED'
"""


async def sign_in(browser, gateway, name):
    """The link is for whoever is marked as local."""
    for key, person in gateway.config["people"].items():
        person["local"] = key == name
    link = re.search(r"http\S+", (await gateway.cli("login")).out)[0]
    form = await (await browser.get(link)).text()
    hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', form))
    await browser.post(link, data=hidden, headers={"Origin": gateway.url}, raise_for_status=True)


async def _seconds(browser, url):
    began = perf_counter()
    async with browser.get(url, headers=SCRAPER, allow_redirects=False) as page:
        await page.read()
    assert page.status == 200, (url, page.status)
    return perf_counter() - began


async def pages(rig, report):
    seed, stored = await histories(rig)
    with closing(sqlite3.connect(seed)) as db:
        db.row_factory = sqlite3.Row
        ids = db.execute(_IDS).fetchone()
    # Only one program at a time may poll Telegram.
    del rig.gateway.env["TELEGRAM_BOT_TOKEN"]
    rig.gateway.env["COUNTERSIGN_METRICS_TOKEN"] = METRICS_TOKEN
    async with AsyncExitStack() as stack:
        for missions, path in stored.items():
            gateway = rig.gateway.beside(str(missions))
            path.replace(gateway.home / "countersign.db")
            await gateway.start()
            stack.push_async_callback(gateway.kill)
        for name, role, paths in (("ana", "an admin", PAGES), ("ben", "a member", MEMBERS_PAGES)):
            jar = aiohttp.CookieJar(unsafe=True)
            browser = await stack.enter_async_context(aiohttp.ClientSession(cookie_jar=jar))
            for gateway in rig.gateway.others:
                await sign_in(browser, gateway, name)
            for path in paths.split():
                urls = [gateway.url + path.format(**ids) for gateway in rig.gateway.others]
                turns = [[await _seconds(browser, url) for url in urls] for _ in range(21)]
                small, large = map(median, zip(*turns, strict=True))
                report.times(f"100,000 missions: {path} for {role}", large, small, 1.5)
