"""A running browser whose pages may read the web and change nothing on it."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

import httpx
from playwright.async_api import Browser, BrowserContext, Error, Page, Request, Response

from crews.tools.web.guard import Refused, origin, web_url
from crews.tools.web.proxy import Proxy

LOAD_SECONDS = 20
SETTLE_SECONDS = 5
QUIET_SECONDS = 0.5

_READING = ("GET", "HEAD")
# A form with method GET is a submission too, and on the wire it looks like any link.
_NO_SUBMITTING = """{
  const approved = () => window[Symbol.for("submission approved")];
  const submit = HTMLFormElement.prototype.submit;
  HTMLFormElement.prototype.submit = function () { if (approved()) submit.call(this); };
  addEventListener("submit", event => approved() || event.preventDefault(), true);
}"""


def first_line(error: Error) -> str:
    return error.message.partition("\n")[0]


class Tab:
    """A page that knows when it has finished loading."""

    def __init__(self, page: Page) -> None:
        self.page = page
        self._loading: set[Request] = set()
        self._changed = asyncio.Event()
        page.on("request", self._started)
        page.on("requestfinished", self._ended)
        page.on("requestfailed", self._ended)

    async def load(self, url: str) -> Response | None:
        response = await self.page.goto(
            url, wait_until="domcontentloaded", timeout=LOAD_SECONDS * 1000
        )
        await self.settle()
        return response

    async def settle(self) -> None:
        """Playwright's own `networkidle` would wait for the requests that we hold back."""
        with suppress(TimeoutError):
            async with asyncio.timeout(SETTLE_SECONDS):
                await self.page.wait_for_load_state("load")
                while True:
                    self._changed.clear()
                    quiet = None if self._loading else QUIET_SECONDS
                    await asyncio.wait_for(self._changed.wait(), quiet)

    def _started(self, request: Request) -> None:
        if request.method in _READING and request.resource_type not in ("eventsource", "media"):
            self._loading.add(request)
        self._changed.set()

    def _ended(self, request: Request) -> None:
        self._loading.discard(request)
        self._changed.set()


class Browsing:
    def __init__(self, browser: Browser, proxy: Proxy) -> None:
        self._browser = browser
        self._writable: tuple[str, str, int] | None = None
        self.proxy = proxy
        self.held_back: list[tuple[str, str]] = []
        """The method and URL of each request that a page wanted to send and could not."""

    async def go_online(self) -> None:
        # Playwright's routes miss redirects, shared workers and the beacons of a closing page.
        self._devtools = await self._browser.new_browser_cdp_session()
        self._devtools.on("Fetch.requestPaused", self._decide)
        await self._devtools.send("Fetch.enable")

    @asynccontextmanager
    async def profile(self, **options: Any) -> AsyncIterator[BrowserContext]:
        """Empty cookies and storage. `options` are those of Playwright's `new_context`."""
        profile = await self._browser.new_context(
            service_workers="block", accept_downloads=False, reduced_motion="reduce", **options
        )
        # A socket's messages can change things, so the page gets one that leads nowhere.
        await profile.route_web_socket(lambda _: True, lambda _: None)
        await profile.add_init_script(_NO_SUBMITTING)
        try:
            yield profile
        finally:
            with suppress(Error):
                await profile.close()

    @contextmanager
    def writing_to(self, site: httpx.URL) -> Iterator[None]:
        """Let requests of any method through to one origin. Only for after an approval."""
        self._writable = origin(site)
        try:
            yield
        finally:
            self._writable = None

    async def _decide(self, paused: dict[str, Any]) -> None:
        method, request = paused["request"]["method"], {"requestId": paused["requestId"]}
        with suppress(Error):
            try:
                url = web_url(paused["request"]["url"])
            except Refused:
                await self._abort(request)
                return
            if method in _READING or origin(url) == self._writable:
                self.proxy.expect(url)
                await self._devtools.send("Fetch.continueRequest", request)
                return
            # Left unanswered: a failure would make the page show errors that no visitor sees.
            self.held_back.append((method, str(url)))
            if paused["resourceType"] == "Document":
                await self._abort(request)

    async def _abort(self, request: dict[str, str]) -> None:
        await self._devtools.send("Fetch.failRequest", {**request, "errorReason": "Aborted"})
