import asyncio
import os
import socket
import subprocess
import sys

import pytest

from crews.tools.web.chromium import Chromium
from crews.tools.web.guard import Guard, web_url
from crews.tools.web.proxy import Proxy
from tests.fakes.server import until
from tests.fakes.site import FakeSite, needs_chromium


class LoopbackNames:
    def __init__(self):
        self.asked = set()

    async def __call__(self, host):
        self.asked.add(host)
        return ["127.0.0.1"]


async def through(proxy, request):
    reader, writer = await asyncio.open_connection("127.0.0.1", web_url(proxy.url).port)
    writer.write(request.encode())
    answer = await reader.read()
    writer.close()
    return answer


async def test_the_proxy_tunnels_only_to_what_a_page_asked_for():
    names = LoopbackNames()
    async with FakeSite() as site, Proxy(Guard([site.address], resolve=names)) as proxy:
        site.serve("/", "Hello")
        request = f"CONNECT shop.test:{site.port} HTTP/1.1\r\n\r\n"
        assert await through(proxy, request) == b""
        assert names.asked == set()

        proxy.expect(web_url(f"https://shop.test:{site.port}/"))
        assert (await through(proxy, request + "GET / HTTP/1.0\r\n\r\n")).endswith(b"Hello")


@needs_chromium
async def test_a_page_can_neither_write_nor_reach_past_the_guard():
    names = LoopbackNames()
    async with FakeSite() as site, FakeSite() as inner:
        with socket.socket(type=socket.SOCK_DGRAM) as udp:
            udp.bind(("127.0.0.1", 0))
            udp.setblocking(False)
            udp_port = udp.getsockname()[1]
            site.redirect("/hop", f"{inner.url}/by-redirect")
            site.serve("/shared.js", "fetch('/shared', {method: 'POST'})", "text/javascript")
            body = f"""<img src="{inner.url}/image"><img src="/hop"><iframe src="{inner.url}">
            </iframe><link rel=preconnect href="http://unasked.test:{site.port}">
            <form action="/search"><input name=q><input name=email autocomplete=email></form>
            <script>
            fetch("/order", {{method: "POST"}}); fetch("/order", {{method: "DELETE"}});
            navigator.sendBeacon("/beacon"); new SharedWorker("/shared.js");
            addEventListener("pagehide", () => navigator.sendBeacon("/leaving"));
            document.forms[0].submit(); document.forms[0].requestSubmit();
            new WebSocket("ws://{site.address}/socket"); new WebSocket("ws://{inner.address}");
            const quic = new WebTransport("https://127.0.0.1:{udp_port}").ready.catch(() => {{}});
            const iceServers = [{{urls: "stun:127.0.0.1:{udp_port}"}}];
            const peer = new RTCPeerConnection({{iceServers}});
            const gathered = new Promise(done => peer.onicecandidate = e => e.candidate || done());
            peer.createDataChannel(""); peer.setLocalDescription();
            </script>"""
            url = site.page("/", body)

            guard = Guard([site.address], resolve=names)
            async with Chromium(os.environ).open(guard) as browsing, browsing.profile() as profile:
                page = await profile.new_page()
                await page.goto(url)
                await page.evaluate("Promise.all([quic, gathered])")
                await until(lambda: ("POST", f"{site.url}/shared") in browsing.held_back)
                await page.goto(site.page("/next", ""))

            with pytest.raises(BlockingIOError):
                udp.recv(1)
    assert inner.requests == []
    assert {(seen.method, seen.path) for seen in site.requests if "favicon" not in seen.path} == {
        ("GET", path) for path in ("/", "/hop", "/shared.js", "/next")
    }
    assert names.asked == {"127.0.0.1"}
    assert "network.allow" in str(browsing.proxy.failure(inner.url))


def test_building_the_tools_imports_nothing_heavy():
    code = """
import sys
from crews.tools.built_in import NetworkSettings, web_tools
web_tools(NetworkSettings(), {})
print({"playwright", "selectolax", "feedparser", "lxml"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
