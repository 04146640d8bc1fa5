"""In `pages/`, an element whose id names a rule breaks that rule. The rest are near-misses."""

import os
import re
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from crews.tools.audit.probe import probe
from crews.tools.audit.rules import RULES
from crews.tools.audit.visit import visit
from crews.tools.web.chromium import Chromium
from crews.tools.web.guard import Guard
from tests.fakes.site import FakeSite, needs_chromium, page_html

pytestmark = needs_chromium

PAGES = Path(__file__).with_name("pages")
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="30" height="30"/>'
GIF = b"GIF89a\1\0\1\0\x80\0\0\0\0\0\xff\xff\xff%b;"
FRAME = b"!\xf9\4\0\x32\0\0\0,\0\0\0\0\1\0\1\0\0\2\2D\1\0"
FOR_EVER = b"!\xff\x0bNETSCAPE2.0\3\1\0\0\0"


@asynccontextmanager
async def browsed_site():
    async with FakeSite() as site, Chromium(os.environ).open(Guard([site.address])) as browsing:
        site.serve("/logo.svg", SVG, "image/svg+xml")
        site.serve("/dot.gif", GIF % FRAME, "image/gif")
        site.serve("/loop.gif", GIF % (FOR_EVER + FRAME * 2), "image/gif")
        yield site, browsing


async def look(browsing, url):
    async with browsing.profile() as profile:
        return await visit(profile, browsing.proxy, url)


def planted(body):
    ids = re.findall(r'id="(([a-z-]+)\w*)"', body)
    return {(rule, f"#{name}") for name, rule in ids if rule in RULES}


def found(seen):
    return {(fault.rule, fault.element) for fault in seen.faults if fault.rule in RULES}


@pytest.mark.parametrize(
    ("check", "names"),
    [
        (look, ("names", "structure", "text", "fields")),
        (probe, ("zoom", "focus", "controls", "dialogs")),
    ],
)
async def test_each_barrier_is_found_at_its_element_and_no_near_miss_is(check, names):
    bodies = {name: (PAGES / f"{name}.html").read_text(encoding="utf-8") for name in names}
    async with browsed_site() as (site, browsing):
        seen = {name: await check(browsing, site.page(f"/{name}", bodies[name])) for name in names}

    assert {name: found(seen[name]) ^ planted(bodies[name]) for name in names} == {
        name: set() for name in names
    }
    for fault in (fault for name in names for fault in seen[name].faults if fault.rule in RULES):
        assert fault.element in fault.steps[0]
        assert fault.steps[-1].startswith(f"Remedy (WCAG {RULES[fault.rule].criterion}): ")


async def test_a_page_in_the_wrong_language_is_one_fault_and_axe_is_not_repeated():
    body = """<p>Wir bauen die Räder von Hand, und das ist auch der Grund für den Preis.</p>
    <p lang=xx-invalid>We build the bikes by hand, and that is the reason for the price that you
    have to pay.</p>"""
    async with browsed_site() as (site, browsing):
        seen = await look(browsing, site.serve("/", page_html(body), "text/html"))

    assert [fault.rule for fault in seen.faults] == ["wrong-page-language", "valid-lang"]
    assert seen.faults[1].steps[-1].startswith("Remedy (WCAG 3.1.2): ")


async def test_probing_sends_nothing_to_the_site_whatever_the_controls_do():
    acts = (
        "fetch('/delete')",
        "fetch('/delete', {method: 'POST'})",
        "new Image().src = '/delete'",
        "navigator.sendBeacon('/delete')",
        "location = '/delete'",
        "window.open('/delete')",
        "document.forms[0].submit()",
        "document.links[0].click()",
        "document.querySelector('iframe').src = '/delete'",
        "new Worker(window.URL.createObjectURL(new Blob([`fetch('${origin}/delete')`])))",
        "addEventListener('pagehide', () => { new Image().src = '/delete' })",
    )
    body = "".join(f'<button class=b{n} onclick="{act}">Go</button>' for n, act in enumerate(acts))
    body += """<a href=/delete target=_blank>Delete</a><iframe></iframe><form action=/delete>
    <input onfocus="new Image().src = '/delete'"><button>Send</button>
    <select id=last onchange="form.submit()"><option>1<option>2</select></form>"""
    async with browsed_site() as (site, browsing):
        probed = await probe(browsing, site.page("/", body))

    assert probed.not_checked == []
    assert found(probed) == {("input-changes-context", "#last")}
    assert {request.path for request in site.requests} <= {"/", "/favicon.ico"}


async def test_a_dialog_or_an_editor_may_hold_the_focus_if_it_has_a_way_out():
    hold = "onkeydown=\"event.key === 'Tab' && event.preventDefault()\""
    bodies = (
        f"<div role=dialog><button {hold}>Accept cookies</button></div>",
        f"<div><textarea {hold}></textarea> Press Ctrl+M to leave the editor.</div>",
    )
    async with browsed_site() as (site, browsing):
        for body in bodies:
            probed = await probe(browsing, site.page("/", body))
            assert probed.faults == []
            assert "Tab goes in a circle" in probed.not_checked[0]


async def test_a_page_that_hangs_is_given_up_and_that_is_said():
    async with browsed_site() as (site, browsing):
        url = site.page("/", '<button onfocus="for (;;);">Hang</button>')
        probed = await probe(browsing, url, seconds=3)

    assert probed.not_checked == [
        f"The keyboard and zoom checks on {url} were not finished within 3 seconds."
    ]
