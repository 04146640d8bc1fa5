"""Finding Chromium, and starting it with no way out but the guard's proxy."""

import asyncio
import logging
import os
import shutil
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from importlib import import_module
from typing import TYPE_CHECKING

from core.contracts.tools import ToolFailed
from crews.tools.web.guard import Guard
from crews.tools.web.proxy import Proxy

if TYPE_CHECKING:
    from playwright.async_api import Browser, BrowserType, Playwright

    from crews.tools.web.browsing import Browsing

log = logging.getLogger(__name__)

MAX_AT_ONCE = 2

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_INHERITED = ("PATH", "HOME", "TMPDIR", "LANG", "LC_ALL", "TZ", "FONTCONFIG_PATH")
_NO_WAY_ROUND_THE_PROXY = (
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-quic",
    # The full browser reads the first spelling, the headless shell the second.
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
)


async def start_driver(stack: AsyncExitStack) -> "Playwright":
    from playwright.async_api import async_playwright

    try:
        return await stack.enter_async_context(async_playwright())
    # Playwright raises a bare Exception when its driver ends at once.
    except Exception as error:
        raise ToolFailed(
            "The program that drives Chromium did not start. It may lack a library "
            "(apt install libatomic1)."
        ) from error


class Chromium:
    def __init__(self, env: Mapping[str, str]) -> None:
        chosen = env.get("COUNTERSIGN_CHROMIUM")
        found = (
            shutil.which(name, path=env.get("PATH")) for name in ([chosen] if chosen else _PROGRAMS)
        )
        self._program = next(filter(None, found), None)
        self._slots = asyncio.Semaphore(MAX_AT_ONCE)
        self.unavailable = ""
        if chosen and not self._program:
            self.unavailable = (
                f"COUNTERSIGN_CHROMIUM names {chosen}, which is not a program. "
                "Set it to the path of Chromium or Chrome."
            )
        elif not self._program:
            self.unavailable = (
                "Chromium is not installed. Install it (apt install chromium), or set "
                "COUNTERSIGN_CHROMIUM to the path of Chromium or Chrome."
            )

    @asynccontextmanager
    async def open(self, guard: Guard | None) -> AsyncIterator["Browsing"]:
        """A browser of its own for one tool call. Without a guard it has no network at all."""
        if self.unavailable:
            raise ToolFailed(self.unavailable)
        await asyncio.to_thread(import_module, "crews.tools.web.browsing")
        from playwright.async_api import Error

        from crews.tools.web.browsing import Browsing, first_line

        async with self._slots, AsyncExitStack() as stack:
            playwright, browser = await start_driver(stack), None
            try:
                # The proxy closes first: a closing browser lets go of the requests that we held.
                async with Proxy(guard or Guard()) as proxy:
                    browser = await self.launch(playwright.chromium, proxy)
                    browsing = Browsing(browser, proxy)
                    if guard:
                        await browsing.go_online()
                    yield browsing
            except Error as error:
                raise ToolFailed(f"Chromium stopped: {first_line(error)}") from error
            finally:
                if browser:
                    await browser.close()

    async def launch(self, chromium: "BrowserType", proxy: Proxy) -> "Browser":
        from playwright.async_api import Error

        async def launch(*, sandbox: bool) -> "Browser":
            return await chromium.launch(
                executable_path=self._program,
                args=_NO_WAY_ROUND_THE_PROXY,
                proxy={"server": proxy.url, "bypass": "<-loopback>"},
                env={name: os.environ[name] for name in _INHERITED if name in os.environ},
                chromium_sandbox=sandbox,
                timeout=60_000,
            )

        if os.geteuid() != 0:
            try:
                return await launch(sandbox=True)
            except Error as error:
                if "sandbox" not in error.message.lower():
                    raise
        log.warning("Chromium runs without its own sandbox: as root, or without user namespaces.")
        return await launch(sandbox=False)
