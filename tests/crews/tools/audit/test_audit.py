import os
from urllib.parse import urlsplit

import pytest

from core.contracts.tools import ToolFailed
from crews.demo_site import serve_demo_site
from crews.tools.built_in import web_tools
from crews.tools.web.settings import NetworkSettings
from tests.fakes.site import FakeSite, needs_chromium
from tests.fakes.tool_context import FakeContext, Paused

pytestmark = needs_chromium

SVG = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 9 1"/>'
FORM = """<form method=post action=/order><label>Email <input name=email type=email required>
    </label><input type=hidden name=token value=t1><button>Order</button></form>"""


@pytest.fixture
async def site():
    async with FakeSite() as site:
        yield site


async def audit(url, *allow, context=None, **arguments):
    tools = web_tools(NetworkSettings(allow=allow), os.environ)
    tool = next(tool for tool in tools if tool.name == "browser_qa_audit")
    return await (context or FakeContext()).run(tool, url=url, **arguments)


async def test_every_bug_planted_in_the_demo_site_is_found_once():
    context = FakeContext(decisions={"FORM_ACTION": True})
    async with serve_demo_site() as url:
        result = await audit(url, context=context, try_forms=True)

    findings = result["findings"]
    assert [(f["severity"], f["rule"], f["url"].removeprefix(url)) for f in findings] == [
        ("critical", "form-error", "/contact"),
        ("high", "broken-image", "/bikes"),
        ("high", "image-alt", "/bikes"),
        ("high", "label", "/contact"),
        ("high", "script-error", "/basket"),
        ("high", "failed-request", "/basket"),
        ("high", "leaked-value", "/basket"),
        ("high", "broken-link", ""),
        ("medium", "color-contrast", ""),
        ("medium", "horizontal-overflow", "/bikes"),
        ("medium", "document-title", "/contact"),
        ("medium", "console-error", "/basket"),
        ("medium", "broken-anchor", "/contact"),
        ("low", "vague-link-text", ""),
        ("low", "alt-is-filename", "/bikes"),
    ]
    overflow = findings[9]
    assert (overflow["id"], overflow["viewports"]) == ("F10", ["phone"])
    assert overflow["steps"][0] == f"Open {url}/bikes in a 375 × 812 window (phone)."
    assert '<table class="sizes">' in overflow["evidence"]
    for finding in findings:
        assert (await context.file(finding["screenshot"])).data.startswith(b"\x89PNG")
    assert len(result["pages"]) == 5
    assert context.posted == []


async def test_a_clean_page_has_no_findings_whatever_it_resembles(site):
    site.serve("/logo.svg", SVG, "image/svg+xml")
    site.serve("/terms.pdf", "%PDF-", "application/pdf")
    site.serve("/me", status=401)
    site.serve("/account", status=403)
    site.redirect("/home", "/")
    async with FakeSite() as unlisted, FakeSite() as partner:
        body = f"""<img src=/logo.svg alt="Our logo" loading=lazy><img src=/logo.svg alt="">
        <img src="{unlisted.url}/badge.png" alt="Partner badge">
        <p><a href="#prices">Prices</a> <a href="#top">Top</a> <a href="#">Start</a>
        <a href="#/cart">Cart</a> <a href=/terms.pdf>Terms</a> <a href=/account>Account</a>
        <a href=/home>Home</a> <a href="{unlisted.url}">Intranet</a>
        <a href="{partner.page("/", "<img>")}">Our partner</a>
        <a href="mailto:a@shop.example">Mail us</a> <a href="mailto:?subject=Bikes">Share</a>
        <a href=/ aria-label="Read more about bikes">Read more</a></p>
        <h2 id=prices>Prices in São Paulo</h2><p>The warranty is undefined for <code>NaN</code></p>
        <div style="overflow-x: auto" tabindex=0><p style="width: 2000px">A wide table</p></div>
        <p style="position: absolute; left: -9999px">For screen readers</p>
        <style>@keyframes in {{ from {{ opacity: .1 }} }}</style>
        <p style="animation: in 60s">Fading in</p>{FORM}<button onclick="save()">Save</button>
        <script>const save = () => {{}}; console.warn("Old browser"); fetch("/me");
        fetch("/visits", {{method: "POST"}}).catch(console.error)</script>"""
        policy = {"Content-Security-Policy": "script-src 'unsafe-inline'"}

        result = await audit(site.page("/", body, headers=policy), site.address, partner.address)

    assert result["findings"] == []
    assert [page["url"] for page in result["pages"]] == [f"{site.url}/"]
    assert {request.method for request in site.requests} == {"GET"}
    assert unlisted.requests == []
    not_checked = "\n".join(result["not_checked"])
    assert "network.allow" in not_checked and f"POST request to {site.url}/visits" in not_checked
    assert "axe-core" not in not_checked


async def test_the_checks_find_what_axe_misses_and_the_crawl_stops_at_max_pages(site):
    site.serve("/logo.svg", SVG, "image/svg+xml")
    site.serve("/corrupt.png", "not a picture", "image/png")
    site.redirect("/loop", "/loop")
    site.serve("/crash", status=500)
    site.page("/second", "")
    body = """<img src=/logo.svg alt=image><img src=/corrupt.png alt="A bell">
    <p style="margin-top: 9000px"><img src=/late.png alt="A pump" loading=lazy></p>
    <a href=/loop>Offers</a> <a href=/crash>Orders</a> <a href=/second>Read more »</a>
    <a href="mailto:shop.example">Mail us</a><p id=twice>CafÃ©</p><p id=twice>Hello, undefined</p>
    <div onclick="void 0">Buy</div><button onclick="checkout()">Pay</button>
    <form action=/in><input type=password name=secret placeholder=Password></form>"""
    url = site.page("/", body, title="Untitled", head="<link rel=stylesheet href=/gone.css>")

    result = await audit(url, site.address, max_pages=1)

    assert sorted(finding["rule"] for finding in result["findings"]) == [
        *("broken-contact-link", "broken-image", "broken-image", "broken-link", "broken-link"),
        *("duplicate-id", "failed-request", "garbled-text", "leaked-value", "missing-handler"),
        *("mouse-only-control", "password-in-url", "placeholder-as-label", "placeholder-title"),
        *("vague-alt-text", "vague-link-text"),
    ]
    assert result["not_checked"] == ["Pages left when max_pages is 1: 1."]


async def test_errors_that_follow_from_our_own_refusal_are_not_blamed_on_the_site(site):
    async with FakeSite() as unlisted:
        body = f'<script src="{unlisted.url}/library.js"></script><script>library()</script>'
        result = await audit(site.page("/", body), site.address)
    assert result["findings"] == []
    assert "one of its scripts was refused" in result["not_checked"][-1]


async def test_a_start_page_that_fails_is_a_critical_finding(site):
    (finding,) = (await audit(site.serve("/", status=500), site.address))["findings"]
    assert (finding["rule"], finding["severity"]) == ("page-error", "critical")
    assert "answered 500" in finding["evidence"]


async def test_no_form_is_submitted_while_its_approval_waits_or_after_a_rejection(site):
    url = site.page("/", FORM)
    waiting, rejecting = FakeContext(), FakeContext(decisions={"FORM_ACTION": False})

    with pytest.raises(Paused):
        await audit(url, site.address, context=waiting, try_forms=True)
    result = await audit(url, site.address, context=rejecting, try_forms=True)

    (asked,) = waiting.approvals_asked
    assert f"POST {site.url}/order" in asked.body and "email = audit@example.com" in asked.body
    assert rejecting.approvals_asked == [asked]
    assert waiting.added == []
    assert result["forms_submitted"] == []
    assert result["not_checked"][0].startswith("No form was submitted.")
    assert "/order" not in [request.path for request in site.requests]


async def test_the_demo_port_is_admitted_only_while_the_demo_site_has_it():
    async with serve_demo_site() as url:
        with pytest.raises(ToolFailed, match="text/css"):
            await audit(f"{url}/static/shop.css")
    successor = FakeSite()
    successor.port = urlsplit(url).port
    async with successor:
        with pytest.raises(ToolFailed, match=r"network\.allow"):
            await audit(url)
    assert successor.requests == []
