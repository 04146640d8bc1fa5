"""What leaves a real Chromium, local or remote, and what is held."""

import json
import os
from base64 import b64encode
from contextlib import AsyncExitStack, asynccontextmanager
from html import escape
from urllib.parse import parse_qs, quote

import pytest
from aiohttp import web

from core.contracts.tools import ToolFailed
from crews.tools.browser.passwords import Credential
from crews.tools.browser.session import Session
from crews.tools.browser.settings import Login
from crews.tools.browser.sign_in import sign_in
from crews.tools.web.chromium import Chromium
from crews.tools.web.guard import Guard
from tests.fakes.browsing import ORDER_FORM, ref_of, remote_browser, writes
from tests.fakes.server import until
from tests.fakes.site import FakeSite, needs_chromium

pytestmark = needs_chromium
PASSWORD = 'k3ttle & "Töast"/+'
SIGN_IN = """<form method=post action="{}"><label>User <input name=user></label>
<label>Password <input name=pw type=password></label><button>Sign in</button></form>"""
both = pytest.mark.parametrize("where", ["local", "remote"])


@pytest.fixture
async def site():
    async with FakeSite() as fake:
        yield fake


@pytest.fixture
async def other():
    async with FakeSite() as fake:
        yield fake


@pytest.fixture
def where():
    return "local"


@asynccontextmanager
async def started(allowed, remote=""):
    session = Session(Guard([one.address for one in allowed]), 1 << 20)
    try:
        await session.start(Chromium(os.environ), "CDP" if remote else "", {"CDP": remote})
        yield session
    finally:
        await session.close()


@pytest.fixture
async def session(site, other, where, tmp_path):
    async with AsyncExitStack() as stack:
        url = await stack.enter_async_context(remote_browser(tmp_path)) if where != "local" else ""
        yield await stack.enter_async_context(started([site, other], url))


async def visit(session, url):
    await session.open(url)
    await session.settle()


async def do(session, action, name, text=""):
    await session.act(action, ref_of(name, (await session.view()).outline), text)
    await session.settle()


async def approve(session):
    [held] = session.network.held
    outcome = await session.network.send(held)
    await session.settle()
    return outcome


def waiting(session):
    return {(held.request.method, held.request.url.path) for held in session.network.held}


def notes(session):
    return "\n".join(session.network.take_notes())


@both
async def test_nothing_that_writes_leaves_from_any_part_of_a_page(session, site):
    script = "text/javascript"
    site.serve("/worker.js", "fetch('/worker', {method: 'POST'})", script)
    site.serve("/shared.js", "fetch('/shared', {method: 'POST'})", script)
    site.serve("/service.js", "fetch('/service', {method: 'POST'})", script)
    site.serve("/socket.js", f"new WebSocket('ws://{site.address}/from-worker')", script)
    site.page("/frame", "<script>fetch('/framed', {method: 'PATCH'})</script>")
    site.page("/popup", "<script>fetch('/popped', {method: 'POST'})</script>")
    body = """<iframe src=/frame></iframe><label>Note <input oninput="save()"></label>
    <a href=#top ping=/ping onclick="setTimeout(later, 2000)">Details</a>
    <a href=/popup target=_blank>More</a><script>
    const save = () => fetch("/typed", {method: "PUT", body: "x"});
    const later = () => { const x = new XMLHttpRequest(); x.open("DELETE", "/later"); x.send(); };
    fetch("/loaded", {method: "POST"}); fetch("/analytics", {method: "POST"});
    fetch("/hidden", {headers: {"X-HTTP-Method-Override": "DELETE"}});
    navigator.sendBeacon("/seen"); addEventListener("pagehide", () => navigator.sendBeacon("/bye"));
    new Worker("/worker.js"); new Worker("/socket.js"); new SharedWorker("/shared.js");
    navigator.serviceWorker.register("/service.js");</script>"""
    await visit(session, site.page("/", body))
    await do(session, "type", "Note", "x")
    await do(session, "click", "Details")
    assert ("DELETE", "/later") in waiting(session)
    await do(session, "click", "More")

    paths = {"/loaded", "/hidden", "/typed", "/later", "/framed", "/popped", "/worker"}
    paths |= {"/shared"}
    await until(lambda: {path for _, path in waiting(session)} == paths, lambda: waiting(session))
    said = notes(session)
    for path in ("/seen", "/ping", "/analytics"):
        assert f"{path} did not go through. Beacons and analytics are dropped." in said
    assert "A worker's WebSocket was not opened." in said
    await session.close()
    assert writes(site) == []
    assert not {"/hidden", "/from-worker", "/service.js"} & {seen.path for seen in site.requests}


@both
async def test_the_guard_holds_for_redirects_and_all_that_a_page_loads(session, site):
    async with FakeSite() as inner:
        site.redirect("/hop", f"{inner.url}/by-redirect")
        site.serve("/socket.js", f"new WebSocket('ws://{inner.address}/')", "text/javascript")
        body = f"""<img src="{inner.url}/image"><img src=/hop><iframe src="{inner.url}"></iframe>
        <link rel=prefetch href="{inner.url}/prefetch"><script>new Worker("/socket.js");
        fetch("{inner.url}/post", {{method: "POST"}}); new WebSocket("ws://{inner.address}/");
        new WebSocket("ws://{site.address}/hop")</script>"""
        await visit(session, site.page("/", body))

        assert "network.allow" in notes(session)
        assert waiting(session) == set()
        with pytest.raises(ToolFailed, match="private or local address"):
            await session.open(f"{site.url}/hop")
        assert inner.requests == []


@both
async def test_a_form_is_sent_as_it_was_held_and_going_back_does_not_repeat_it(session, site):
    site.serve("/order", status=303, headers={"Location": "/thanks", "Set-Cookie": "order=7"})
    site.page("/thanks", "Thank you")
    await visit(session, site.page("/", ORDER_FORM, headers={"Set-Cookie": "visit=1; HttpOnly"}))
    await do(session, "type", "Name", "Zoë & Co")
    await do(session, "select", "Size", "Large")
    await do(session, "click", "Order")

    assert session.network.held[0].words == f"POST {site.url}/order\nname: Zoë & Co\nsize: Large"
    assert "Zoë & Co" in (await session.view()).outline
    assert writes(site) == []
    await approve(session)
    assert "Thank you" in (await session.view()).outline
    await session.back()
    await session.settle()

    [sent] = writes(site)
    assert sent.body == b"name=Zo%C3%AB+%26+Co&size=Large"
    assert (sent.headers["Cookie"], sent.headers["Origin"]) == ("visit=1", site.url)
    assert "Session/" not in sent.headers["User-Agent"]
    assert "order=7" in next(r for r in site.requests if r.path == "/thanks").headers["Cookie"]


@both
async def test_a_form_in_a_frame_or_for_a_new_window_shows_its_answer(session, site, other):
    other.page("/order", "Framed thanks")
    site.page("/order", "Window thanks")
    await visit(
        session, site.page("/", f"Outer<iframe src={other.page('/', ORDER_FORM)}></iframe>")
    )
    await do(session, "click", "Order")
    await approve(session)
    outline = (await session.view()).outline
    assert "Outer" in outline and "Framed thanks" in outline

    await visit(session, site.page("/", ORDER_FORM.replace("<form", "<form target=_blank")))
    await do(session, "click", "Order")
    await session.screenshot("page.png")
    await approve(session)
    assert "Window thanks" in (await session.view()).outline
    assert (len(writes(site)), len(writes(other))) == (1, 1)


async def test_a_redirect_that_repeats_a_request_is_held_again(session, site, other):
    site.redirect("/order", other.page("/elsewhere", "Done"), 307)
    script = "<button onclick=\"fetch('/order', {method: 'POST', body: 'a'})\">Script</button>"
    for button, body in (("Order", b"name=&size=Small"), ("Script", b"a")):
        await visit(session, site.page("/", ORDER_FORM + script))
        await do(session, "click", button)
        await approve(session)
        assert waiting(session) == {("POST", "/elsewhere")}
        assert writes(other) == []

        await approve(session)
        assert [seen.body for seen in writes(other)] == [body]
        other.requests.clear()


async def test_a_form_that_submits_by_get_is_held_unless_it_searches(session, site):
    site.page("/leave", "You have left")
    body = """<form action=/find><input name=q value=bell><button>Find</button></form>
    <form action=/leave><input name=id value=3><button>Leave</button>
    <button type=button onclick="this.form.submit()">Go</button></form>
    <form onsubmit="fetch('/api', {method: 'POST', body: new FormData(this)}); return false">
    <input name=a value=1><button>Script</button></form>"""
    await visit(session, site.page("/", body))
    await do(session, "click", "Script")
    assert session.network.held[0].words == f"POST {site.url}/api\na: 1"
    for button in ("Leave", "Go"):
        await session.network.drop_held()
        await do(session, "click", button)
        assert [held.words for held in session.network.held] == [f"GET {site.url}/leave\nid: 3"]
    await approve(session)
    assert "You have left" in (await session.view()).outline
    await visit(session, site.url)
    await do(session, "click", "Find")

    paths = [seen.path for seen in site.requests if "?" in seen.path]
    assert paths == ["/leave?id=3", "/find?q=bell"]


async def test_a_socket_is_read_freely_and_each_message_to_it_is_held(session, site):
    heard = []

    async def talk(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_str("Stock: 4")
        heard.extend([(await socket.receive()).data])
        return socket

    site.handle("/live", talk)
    body = f"""<p id=out></p><button onclick='live.send(`{{"buy": 2}}`)'>Buy</button><script>
    const live = new WebSocket("ws://{site.address}/live");
    live.onmessage = event => out.textContent = event.data</script>"""
    await visit(session, site.page("/", body))
    assert "Stock: 4" in (await session.view()).outline
    await do(session, "click", "Buy")
    assert (session.network.held[0].words, heard) == (f"WebSocket {site.url}/live\nbuy: 2", [])

    await approve(session)
    assert heard == ['{"buy": 2}']


async def test_a_file_that_a_script_uploads_is_named_and_arrives_whole(session, site):
    body = """<script>const data = new FormData(); data.append("to", "Zoë");
    data.append("scan", new Blob([new Uint8Array([255, 0, 254])]), "scan.bin");
    fetch("/upload", {method: "POST", body: data})</script>"""
    await visit(session, site.page("/", body))
    assert "to: Zoë\nscan: scan.bin (3 B, SHA-256 " in session.network.held[0].words
    await approve(session)
    assert b"\r\n\r\n\xff\x00\xfe\r\n" in writes(site)[0].body


@both
async def test_downloads_are_taken_from_links_scripts_and_forms(session, site):
    attached = {"Content-Disposition": 'attachment; filename="order 7.csv"'}
    site.serve("/order", "a,b", "text/csv", headers=attached)
    site.serve("/bill.pdf", b"%PDF-1.4", "application/pdf")
    site.serve("/notes.txt", "Notes")
    site.serve("/huge.zip", bytes(2 << 20), "application/zip")
    body = """<a href=/bill.pdf>Bill</a><a href=/notes.txt download>Notes</a>
    <a href=/huge.zip>Huge</a><button onclick="const a = document.createElement('a');
    a.href = window.URL.createObjectURL(new Blob(['made'])); a.download = 'made.txt'; a.click();
    window.URL.revokeObjectURL(a.href)">Make</button>"""
    await visit(session, site.page("/", body + ORDER_FORM))
    for name in ("Bill", "Notes", "Make", "Huge", "Order"):
        await do(session, "click", name)
    await approve(session)

    assert {file.name: file.data for file in await session.take_downloads()} == {
        "bill.pdf": b"%PDF-1.4",
        "notes.txt": b"Notes",
        "made.txt": b"made",
        "order 7.csv": b"a,b",
    }
    assert "over 1 MB" in notes(session)


async def test_two_missions_in_one_remote_browser_share_nothing(site, tmp_path):
    site.page("/first", ORDER_FORM, headers={"Set-Cookie": "who=first"})
    async with (
        remote_browser(tmp_path) as url,
        started([site], url) as first,
        started([site], url) as second,
    ):
        await visit(first, f"{site.url}/first")
        await visit(second, site.page("/second", ""))
        await do(first, "click", "Order")
        assert (waiting(first), waiting(second)) == ({("POST", "/order")}, set())
    assert "Cookie" not in next(r for r in site.requests if r.path == "/second").headers
    assert writes(site) == []


def credential(session, site):
    login = Login(site=site, user="ben@shop.example", password_variable="PW")
    session.network.credentials["portal"] = made = Credential("portal", login, {"PW": PASSWORD})
    return made


async def test_the_password_reaches_its_site_and_never_the_page(session, site):
    spellings = [escape(PASSWORD), quote(PASSWORD), escape(json.dumps(PASSWORD))]
    spellings += [b64encode(f"ben:{PASSWORD}".encode()).decode(), PASSWORD.encode().hex()]
    site.page("/in", "".join(f"<p>{one}</p>" for one in spellings))
    reveal = "<button onclick=\"document.forms[0].pw.type = 'text'\">Show</button>"
    await visit(session, site.page("/", SIGN_IN.format("/in") + reveal))
    held = await sign_in(session, made := credential(session, site.url))
    await do(session, "click", "Show")

    assert await session.page.locator("[name=pw]").input_value() == made.stand_in
    assert made.stand_in not in (await session.view()).outline + held.words
    await approve(session)
    assert parse_qs(writes(site)[0].body.decode()) == {"user": [made.user], "pw": [PASSWORD]}
    assert (await session.page.content()).count("********") == len(spellings)

    script = """<div><input id=u><input id=p type=password onkeydown="event.key == 'Enter' &&
    fetch('/api', {method: 'POST', body: JSON.stringify({u: u.value, p: p.value})})"></div>"""
    await visit(session, site.page("/", script))
    await session.network.send(await sign_in(session, made))
    assert json.loads(writes(site)[1].body) == {"u": made.user, "p": PASSWORD}


async def test_a_login_is_used_nowhere_but_on_its_own_site(session, site, other):
    made = credential(session, site.url)
    own, foreign = site.page("/own", SIGN_IN.format("/in")), other.page("/", SIGN_IN.format("/in"))
    for url in (foreign, site.redirect("/away", foreign), other.page("/f", f"<iframe src={own}>")):
        await visit(session, url)
        with pytest.raises(ToolFailed, match=f"only for {site.url}"):
            await sign_in(session, made)
    await visit(session, site.page("/", f"<iframe src={foreign}></iframe>"))
    with pytest.raises(ToolFailed, match="no sign-in form"):
        await sign_in(session, made)
    for form in (SIGN_IN.format(foreign), SIGN_IN.format("/in").replace("post", "get")):
        await visit(session, site.page("/", form))
        assert await sign_in(session, made) is None
        assert f"goes only to {site.url}, and in no address" in notes(session)

    site.redirect("/in", foreign, 307)
    await visit(session, own)
    await session.network.send(await sign_in(session, made))
    await session.settle()
    assert (waiting(session), writes(other)) == (set(), [])
    with pytest.raises(ToolFailed, match="only for https://"):
        await sign_in(session, credential(session, f"https://{site.address}"))


async def test_a_form_that_does_more_than_sign_in_is_left_for_a_card(session, site):
    made = credential(session, site.url)
    confirm = "<form method=post action=/close><input type=password name=pw></form>"
    for form in (confirm, SIGN_IN.format("/close").replace("<button", "<input name=n><button")):
        await visit(session, site.page("/", form))
        assert await sign_in(session, made) is None
        assert "pw: [stored for portal]" in session.network.held[0].words
        await session.network.drop_held()
