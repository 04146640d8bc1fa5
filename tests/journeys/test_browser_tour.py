"""The control room's tour in a real browser, and our own audit of every page."""

import asyncio
import os
import socket
from contextlib import asynccontextmanager

import pytest
import uvicorn
from starlette.responses import HTMLResponse

from crews.tools.built_in import web_tools
from crews.tools.web.settings import NetworkSettings
from gateway.web.app import build_app
from gateway.web.routes import MENU
from tests.fakes.browser import Visitor, browser_page, sign_in_from_banner
from tests.fakes.site import needs_chromium
from tests.fakes.tool_context import FakeContext

pytestmark = needs_chromium


async def test_the_tour_leads_from_the_demo_to_the_trust_ledger(offline_gateway):
    await offline_gateway.start()
    async with browser_page() as page:
        await sign_in_from_banner(page, offline_gateway)
        menu = page.get_by_role("navigation", name="Pages")
        await menu.get_by_role("link", name="Settings").click()
        await page.get_by_role("button", name="Load demo").click()
        await page.get_by_text("Dana (demo)").first.wait_for()

        await menu.get_by_role("link", name="Crews").click()
        await page.get_by_role("link", name="bug_hunter").click()
        assert "/demo-target" in await page.get_by_label("Task").input_value()
        await page.get_by_role("button", name="Run").click()
        await menu.get_by_role("link", name="Dashboard").click()
        waiting = page.get_by_role("listitem").filter(has_text="Your decision")
        await waiting.get_by_role("link").click(timeout=150_000)

        await page.get_by_role("button", name="Approve").click()
        await page.get_by_text("Mission completed").wait_for()
        await page.get_by_role("link", name="Open the receipt").click()
        await page.get_by_text("Operator approved revision 1").first.wait_for()
        assert "browser_qa_audit" in await page.locator("main").inner_text()

        await page.get_by_role("link", name="Open the mission").click()
        await menu.get_by_role("link", name="Trust").click()
        row = page.get_by_role("row", name="bug_hunter")
        await row.get_by_role("link", name="100%").first.click()
        await page.get_by_role("link", name="Audit /demo-target").wait_for()

        await page.goto(f"{offline_gateway.url}/demo-target")
        assert page.url.startswith("http://127.0.0.1:")
        assert not page.url.startswith(offline_gateway.url)


@asynccontextmanager
async def signed_in_site(visitor, paths):
    """The audit cannot sign in, so this serves the pages with a session's cookie filled in."""
    cookie = "; ".join(f"{name}={value}" for name, value in visitor.cookies.items()).encode()
    items = "".join(f'<p><a href="{path}">Page {n}</a>' for n, path in enumerate(paths))
    head = '<!doctype html><html lang=en><meta name=viewport content="width=device-width">'
    index = HTMLResponse(f"{head}<title>Pages</title><main><h1>Pages</h1>{items}</main>")

    async def site(scope, receive, send):
        app = index if scope["path"] == "/all" else visitor.app
        await app(scope | {"headers": [*scope["headers"], (b"cookie", cookie)]}, receive, send)

    visitor.app.state.stopping.clear()
    server = uvicorn.Server(uvicorn.Config(site, lifespan="off", ws="none", log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield f"127.0.0.1:{listener.getsockname()[1]}"
        finally:
            visitor.app.state.stopping.set()
            server.should_exit = True
            await serving


@pytest.mark.optional
@pytest.mark.timeout(1200)
async def test_our_own_audit_finds_nothing_on_any_page(harness):
    await harness.start()
    ana = await Visitor(harness, build_app(harness.gateway)).sign_in("ana")
    await ana.submit("/settings/demo", action="load")
    await ana.chat("run reply_desk Dana wants to return her bike")
    await ana.submit("/chat/tap", button=await ana.button("Edit"), **{"input-body": "Come by."})
    (approval,) = harness.rows("approvals", status="PENDING")
    (revision,) = harness.rows("revisions", approval_id=approval.id, number=2)
    (mission,) = harness.rows("missions", crew="support_reply")
    paths = [
        *(section.path for section in MENU),
        f"/r/{mission.receipt_token}",
        f"/missions/{mission.id}",
        f"/approvals/{approval.id}",
        f"/edit/{revision.id}",
        f"/schedules/{harness.rows('schedules')[0].id}",
        f"/memory/{harness.rows('memories')[0].id}",
        "/crews/life_admin",
        "/crews/life_admin/edit",
        "/tools/web_snapshot",
        "/trust/missions",
        (await ana.link_for("ana")).removeprefix(harness.ctx.settings.base_url),
    ]

    findings, checked = [], []
    # One audit stops after five minutes, which a busy machine needs for fewer pages than these.
    for some in (paths[:8], paths[8:16], paths[16:]):
        async with signed_in_site(ana, some) as host:
            tools = web_tools(NetworkSettings(allow=(host,)), os.environ)
            audit = next(tool for tool in tools if tool.name == "browser_qa_audit")
            start = f"http://{host}/all"
            result = await FakeContext().run(audit, url=start, max_pages=len(some) + 1)
        assert not [note for note in result["not_checked"] if "axe-core" in note]
        findings += [(f["url"], f["rule"], f["evidence"]) for f in result["findings"]]
        checked += [page["url"].removeprefix(f"http://{host}") for page in result["pages"][1:]]
    assert not findings, "\n".join(map(str, findings))
    assert checked == paths
