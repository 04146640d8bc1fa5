"""One mission's browser: its pages, and what can be done on them."""

import asyncio
import json
import secrets
import time
from base64 import b64decode
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from importlib.resources import files

from playwright.async_api import (
    Browser,
    BrowserType,
    Dialog,
    Download,
    Error,
    Frame,
    Locator,
    Page,
    WebSocketRoute,
)
from playwright.async_api import Request as PageRequest
from playwright.async_api import TimeoutError as Timeout

from core.base.decoding import well_formed
from core.base.files import File
from core.contracts.tools import ToolFailed
from crews.tools.browser.network import Network
from crews.tools.browser.outline import controls_in, without_values
from crews.tools.browser.sockets import Socket
from crews.tools.web.browsing import first_line
from crews.tools.web.chromium import Chromium, start_driver
from crews.tools.web.fetch import MAX_SECONDS
from crews.tools.web.guard import Guard, Refused, web_url
from crews.tools.web.proxy import Proxy

ACT_SECONDS = 10
SETTLE_SECONDS = 8
QUIET_SECONDS = 0.6
MOST_PAGES = 5
MOST_SOCKETS = 20

_SCRIPT = (files(__package__) / "page.js").read_text()
_STATE = 'window[Symbol.for("countersign")]'
_PASSWORDS = "fields => fields.map(field => field.value)"
_LONGEST_SIDE = """() => {
  const root = document.documentElement;
  return root ? Math.max(root.scrollWidth, root.scrollHeight) : 0;
}"""
_BLOB = f"""async ([url, most]) => {{
  const blob = url.startsWith("data:") ? await (await fetch(url)).blob() : {_STATE}.blobs.get(url);
  if (!blob || blob.size > most) return null;
  const reader = new FileReader();
  await new Promise(done => {{ reader.onloadend = done; reader.readAsDataURL(blob); }});
  return [blob.type, reader.result.slice(reader.result.lastIndexOf(",") + 1)];
}}"""


@dataclass(frozen=True, kw_only=True)
class View:
    url: str
    title: str
    outline: str


async def connect(chromium: BrowserType, variable: str, env: Mapping[str, str]) -> Browser:
    if not env.get(variable):
        raise ToolFailed(f"{variable} is not set. Set it in .env to the remote browser's URL.")
    try:
        return await chromium.connect_over_cdp(env[variable], timeout=MAX_SECONDS * 1000)
    except Error:
        # Playwright's message quotes the URL, which is the key to that browser.
        raise ToolFailed(
            f"The remote browser did not answer. Check {variable} in .env, and that it is running."
        ) from None


class Session:
    def __init__(self, guard: Guard, largest_file: int) -> None:
        self.network = Network(guard, largest_file, self._load_into)
        self._largest_file = largest_file
        self._stack = AsyncExitStack()
        self._asking_frames: dict[str, Frame] = {}
        self._downloads: list[Download] = []
        self._sockets = asyncio.Semaphore(MOST_SOCKETS)

    async def start(self, chromium: Chromium, cdp_variable: str, env: Mapping[str, str]) -> None:
        # Playwright leaves its driver running if it is cancelled while it starts.
        self._starting = asyncio.create_task(self._start(chromium, cdp_variable, env))
        await asyncio.shield(self._starting)

    async def _start(self, chromium: Chromium, cdp_variable: str, env: Mapping[str, str]) -> None:
        # It is told to expect nothing, so it lets nothing through.
        dead_end = await self._stack.enter_async_context(Proxy(Guard()))
        playwright = await start_driver(self._stack)
        tag, agent = "", None
        if cdp_variable:
            browser = await connect(playwright.chromium, cdp_variable, env)
            version = await (await browser.new_browser_cdp_session()).send("Browser.getVersion")
            tag = f"Session/{secrets.token_hex(8)}"
            agent = f"{version['userAgent']} {tag}"
        else:
            browser = await chromium.launch(playwright.chromium, dead_end)
        self._browser = browser
        self._stack.push_async_callback(browser.close)
        await self.network.attach(browser, tag)
        self._profile = profile = await browser.new_context(
            proxy={"server": dead_end.url, "bypass": "<-loopback>"},
            user_agent=agent,
            # One would stand between a form and its answer.
            service_workers="block",
            accept_downloads=False,
            reduced_motion="reduce",
            viewport={"width": 1280, "height": 800},
        )
        self._stack.push_async_callback(profile.close)
        profile.set_default_timeout(ACT_SECONDS * 1000)
        profile.set_default_navigation_timeout((MAX_SECONDS + ACT_SECONDS) * 1000)
        profile.on("page", self._opened)
        profile.on("request", self._requested)
        profile.on("dialog", self._confirm)
        await profile.route_web_socket(lambda _: True, self._open_socket)
        await profile.add_init_script(f"({_SCRIPT})({json.dumps(self.network.form_mark)})")
        devtools = await profile.new_cdp_session(await profile.new_page())
        target = await devtools.send("Target.getTargetInfo")
        self.network.profile_id = target["targetInfo"]["browserContextId"]

    async def close(self) -> None:
        await asyncio.gather(self._starting, return_exceptions=True)
        await self.network.close()
        with suppress(Error):
            await self._stack.aclose()
        await self.network.close()

    @property
    def is_open(self) -> bool:
        return self._browser.is_connected() and bool(self._profile.pages)

    @property
    def page(self) -> Page:
        """The newest window."""
        if not self._profile.pages:
            raise ToolFailed("The page has closed itself. Open one with browser_open.")
        return self._profile.pages[-1]

    async def open(self, url: str) -> None:
        web_url(url)
        self.network.failure = None
        try:
            await self.page.goto(url.strip(), wait_until="commit")
        except Error as error:
            await self.settle()
            if not (self.network.held or self._downloads):
                raise self.network.failure or ToolFailed(first_line(error)) from error

    async def back(self) -> None:
        if len(self._profile.pages) > 1 and await self.page.evaluate("history.length") == 1:
            await self.page.close()
        else:
            await self.page.evaluate("history.back()")

    def control(self, ref: str) -> Locator:
        return self.page.locator(f"aria-ref={ref}")

    async def act(self, action: str, ref: str, text: str) -> None:
        control = self.control(ref)
        try:
            if action == "click":
                await control.click(no_wait_after=True)
            elif action == "type":
                await control.fill(text)
            elif action == "select":
                await control.select_option(text)
            elif ref:
                await control.press(text, no_wait_after=True)
            else:
                await self.page.keyboard.press(text)
        except Timeout as error:
            # A script that waits for a held request blocks its page.
            if not self.network.held:
                option = ", or has no such option" if action == "select" else ""
                raise ToolFailed(f"{ref} is hidden, covered or disabled{option}.") from error
        except Error as error:
            raise ToolFailed(f"That did not work on {ref}: {first_line(error)}") from error

    async def settle(self) -> None:
        """Until the page's present timers have run and the network is quiet."""
        with suppress(TimeoutError):
            async with asyncio.timeout(SETTLE_SECONDS):
                await self._quiet()
                timers = (f.evaluate(f"{_STATE}.due - Date.now()") for f in self.page.frames)
                left = await asyncio.gather(*timers, return_exceptions=True)
                if (longest := max(ms if isinstance(ms, int | float) else 0 for ms in left)) > 0:
                    await asyncio.sleep(longest / 1000)
                    await self._quiet()

    async def _quiet(self) -> None:
        network = self.network
        network.changed_at = time.monotonic()
        while True:
            await asyncio.sleep(0.05)
            if not network.busy and time.monotonic() - network.changed_at > QUIET_SECONDS:
                return

    async def view(self) -> View:
        page = self.page
        # A slow site's page is still on its way, and a blocked one will never answer.
        async with asyncio.timeout(ACT_SECONDS + (MAX_SECONDS if self.network.busy else 0)):
            outline = await page.aria_snapshot(mode="ai", timeout=0)
            passwords = [one.stand_in for one in self.network.credentials.values()]
            for frame in page.frames:
                with suppress(Error):
                    fields = frame.locator("input[type=password]")
                    passwords += await fields.evaluate_all(_PASSWORDS) if frame.url else []
            outline = await asyncio.to_thread(without_values, outline, passwords)
            title = await page.title()
        return View(url=page.url, title=well_formed(title)[:300], outline=well_formed(outline))

    async def controls(self) -> dict[str, str]:
        return await asyncio.to_thread(controls_in, (await self.view()).outline)

    async def screenshot(self, name: str) -> File:
        longest_side = await self.page.evaluate(_LONGEST_SIDE)
        # Of a long page, the part in view is where the last action was.
        picture = await self.page.screenshot(full_page=longest_side <= 2400)
        return File(name, "image/png", picture)

    async def take_downloads(self) -> list[File]:
        downloads, self._downloads = self._downloads, []
        taken = []
        for download in downloads:
            if file := await self._downloaded(download):
                taken.append(file)
            else:
                self.network.note(
                    f"The download {download.suggested_filename} was not kept: it could not be "
                    f"read, or is over {self._largest_file >> 20} MB (limits.file_megabytes)."
                )
        self.network.documents.clear()
        return taken

    async def _downloaded(self, download: Download) -> File | None:
        """A remote browser would save it on its own disk, so the bytes come from their source."""
        name = download.suggested_filename
        if download.url.startswith("http"):
            with suppress(Refused):
                if answer := self.network.documents.get(str(web_url(download.url))):
                    return File(name, answer.header("content-type"), answer.body)
            return None
        for frame in download.page.frames:
            with suppress(Error, ValueError):
                if blob := await frame.evaluate(_BLOB, [download.url, self._largest_file]):
                    data = b64decode(blob[1])
                    return File(name, blob[0], data) if len(data) <= self._largest_file else None
        return None

    async def _load_into(self, asked: str, url: str) -> None:
        frame = self._asking_frames.pop(asked, None)
        if frame is None or frame.is_detached() or frame.page.is_closed():
            frame = self.page.main_frame
        # The answer may be a download, have no content, or lead to a request that is held.
        with suppress(Error):
            await frame.goto(url, wait_until="commit")

    def _requested(self, request: PageRequest) -> None:
        if request.is_navigation_request():
            # A new window has no frame before its first page.
            with suppress(Error):
                self._asking_frames[request.url] = request.frame

    def _opened(self, page: Page) -> None:
        self.network.changed_at = time.monotonic()
        page.on("download", lambda download: self._downloads.append(download))
        page.on("websocket", lambda _: self.network.note("A worker's WebSocket was not opened."))
        if len(self._profile.pages) > MOST_PAGES:
            self.network.spawn(self._close_window(self._profile.pages[0]))

    async def _close_window(self, page: Page) -> None:
        with suppress(Error):
            await page.close()

    def _open_socket(self, route: WebSocketRoute) -> None:
        self.network.spawn(self._relay(Socket(self.network, route, self.page)))

    async def _relay(self, socket: Socket) -> None:
        async with self._sockets:
            await socket.relay()

    async def _confirm(self, dialog: Dialog) -> None:
        """Yes is safe, since whatever it leads the page to send is held."""
        self.network.note(f"A dialog was answered with OK: {well_formed(dialog.message)}")
        with suppress(Error):
            await dialog.accept(dialog.default_value)
