"""Looking at one page at one window size: its errors, failed requests and content."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from playwright.async_api import BrowserContext, ConsoleMessage, Error, Page, Request, Response
from playwright.async_api import TimeoutError as BrowserTimeout

from core.base.codec import Json
from core.base.decoding import well_formed
from core.contracts.tools import ToolFailed
from crews.tools.audit.faults import AXE_ADVICE, axe_faults, own_fault, without_repeats
from crews.tools.audit.findings import Fault
from crews.tools.audit.scripts import Scripts, axe_source, source
from crews.tools.web.browsing import LOAD_SECONDS, Tab, first_line
from crews.tools.web.guard import Refused, Unreachable
from crews.tools.web.proxy import Proxy

MAX_EVENTS = 200

_CONSOLE = "Open the console in the developer tools and reload the page."
_NETWORK = "Open the network panel in the developer tools and reload the page."

PAGE_SECONDS = 60
MAX_SCREENSHOT_WIDTH = 2000
MAX_SCREENSHOT_HEIGHT = 4000

_NO_VIEWPORT = "Add a viewport meta tag, or phones show the desktop layout scaled down"

_CHECKS = ("names", "structure", "text", "fields")


class Watch:
    def __init__(self, page: Page, proxy: Proxy) -> None:
        self._page = page
        self._proxy = proxy
        self._errors: dict[str, str] = {}
        self._logged: dict[str, str] = {}
        self.failed: dict[str, tuple[Request, str, int | None]] = {}
        """By URL: the request, what became of it, and its status if it was answered."""
        self.refused: dict[str, str] = {}
        """By URL: why our own guard stopped it."""
        self._lacks_a_script = False
        page.on("pageerror", self._on_error)
        page.on("console", self._on_console)
        page.on("response", self._on_response)
        page.on("requestfailed", self._on_failure)

    def not_checked(self) -> list[str]:
        doubt = f"Script errors on {self._page.url} were ignored: one of its scripts was refused."
        return [*self.refused.values(), *([doubt] if self._lacks_a_script else [])]

    def script_faults(self) -> list[Fault]:
        if self._lacks_a_script:
            return []
        # A console message about a failed request only repeats that request's finding.
        known = (*self.failed, *self.refused)
        logged = {
            text: place
            for text, place in self._logged.items()
            if not any(url in text for url in known)
        }
        kinds = (
            ("script-error", "high", "A script throws an uncaught error", self._errors),
            ("console-error", "medium", "The console shows an error", logged),
        )
        return [
            Fault(
                rule=rule,
                severity=severity,
                summary=f"{summary}: {text[:120]}",
                evidence=f"{text} {place}".strip(),
                steps=(_CONSOLE, f"The console shows: {text[:200]}"),
                identity=text,
            )
            for rule, severity, summary, messages in kinds
            for text, place in messages.items()
        ]

    def request_faults(self) -> list[Fault]:
        faults = []
        for url, (request, outcome, _) in self.failed.items():
            if is_page_load(request, self._page):
                continue
            kind = request.resource_type
            is_image = kind == "image"
            what = "An image does not load" if is_image else f"A request fails ({kind})"
            faults.append(
                Fault(
                    rule="broken-image" if is_image else "failed-request",
                    severity="medium" if kind in ("font", "manifest", "other") else "high",
                    summary=f"{what}: {urlsplit(url).path[:120]}",
                    evidence=f"{request.method} {url[:500]} {outcome}",
                    steps=(_NETWORK, f"The request for {url[:500]} {outcome}."),
                    identity=url,
                )
            )
        return faults

    def _on_error(self, error: Error) -> None:
        frames = [line.strip() for line in (error.stack or "").splitlines() if " at " in line]
        text = f"{error.name}: {error.message}" if error.name else error.message
        if len(self._errors) < MAX_EVENTS:
            self._errors.setdefault(_short(text), _short(frames[0]) if frames else "")

    def _on_console(self, message: ConsoleMessage) -> None:
        if message.type not in ("error", "assert") or len(self._logged) >= MAX_EVENTS:
            return
        if not message.text.startswith("Failed to load resource"):
            url, line = message.location.get("url"), message.location.get("lineNumber", 0)
            self._logged.setdefault(_short(message.text), f"at {url}:{line + 1}" if url else "")

    def _on_response(self, response: Response) -> None:
        # Many sites ask who is signed in, and 401 is the right answer for a visitor.
        asks_who = response.status == 401 and response.request.resource_type in ("fetch", "xhr")
        if response.status >= 400 and not asks_who:
            self._note(response.request, f"answered {response.status}", response.status)

    def _on_failure(self, request: Request) -> None:
        cause = self._proxy.failure(request.url)
        if isinstance(cause, Refused):
            self.refused[request.url] = str(cause)
            self._lacks_a_script |= request.resource_type == "script"
        elif request.failure != "net::ERR_ABORTED":
            self._note(request, f"failed: {str(cause or request.failure).rstrip('.')}")

    def _note(self, request: Request, outcome: str, status: int | None = None) -> None:
        # The browser asks for this one by itself.
        is_favicon = urlsplit(request.url).path == "/favicon.ico"
        if not is_favicon and len(self.failed) < MAX_EVENTS:
            self.failed.setdefault(request.url, (request, outcome, status))


def is_page_load(request: Request, page: Page) -> bool:
    return request.is_navigation_request() and request.frame == page.main_frame


def _short(text: str) -> str:
    return " ".join(well_formed(text[:500]).split())


@dataclass(frozen=True, kw_only=True)
class Visit:
    url: str
    status: int
    title: str
    faults: list[Fault]
    advice: list[str]
    not_checked: list[str]
    links: list[Json]
    anchors: frozenset[str]
    forms: list[Json]
    screenshot: bytes


async def forms_of(page: Page) -> list[Json]:
    return list(await page.evaluate(await source("forms")))


async def visit(profile: BrowserContext, proxy: Proxy, url: str) -> Visit:
    """Raises `Unreachable` if the page does not load, or `ToolFailed` if we cannot tell."""
    tab = Tab(await profile.new_page())
    watch = Watch(tab.page, proxy)
    loaded = False
    try:
        async with asyncio.timeout(PAGE_SECONDS):
            response = await tab.load(url)
            loaded = True
            if not tab.page.url.startswith("http"):
                raise Error("It moves on to an address that does not load")
            return await _examine(tab.page, watch, response.status if response else 200)
    except TimeoutError as error:
        raise ToolFailed(f"Checking it took more than {PAGE_SECONDS} seconds.") from error
    except Error as error:
        if watch.refused and not tab.page.url.startswith("http"):
            raise Refused(next(reversed(watch.refused.values()))) from error
        for request, outcome, _ in watch.failed.values():
            if is_page_load(request, tab.page):
                raise Unreachable(f"{request.url} {outcome}.") from error
        if isinstance(error, BrowserTimeout) and not loaded:
            raise Unreachable(f"It has not loaded after {LOAD_SECONDS} seconds.") from error
        raise (ToolFailed if loaded else Unreachable)(first_line(error)) from error
    finally:
        with suppress(Error):
            await tab.page.close()


async def _examine(page: Page, watch: Watch, status: int) -> Visit:
    scripts = await Scripts.of(page)
    seen = await scripts.run("inspect")
    not_checked = watch.not_checked()
    for name in _CHECKS:
        try:
            await scripts.run(name)
        except Error as error:
            not_checked.append(f"The checks of {name} failed on {page.url}: {first_line(error)}")
    await scripts.collect()
    not_checked += scripts.not_checked()
    explained = {*watch.failed, *watch.refused}
    faults = [own_fault(own) for own in scripts.reported if own.get("resource") not in explained]
    advice = [] if seen["hasViewport"] else [_NO_VIEWPORT]
    try:
        await page.evaluate(f"() => {{ {await axe_source()}\n }}")
        for violation in await scripts.run("axe"):
            if violation["id"] in AXE_ADVICE:
                advice.append(violation["help"])
            else:
                faults += axe_faults(violation)
    except Error as error:
        not_checked.append(f"axe-core could not run on {page.url}: {first_line(error)}")
    return Visit(
        url=page.url,
        status=status,
        title=seen["title"],
        faults=[*watch.script_faults(), *watch.request_faults(), *without_repeats(faults)],
        advice=advice,
        not_checked=not_checked,
        links=seen["links"],
        anchors=frozenset(seen["anchors"]),
        forms=await forms_of(page),
        screenshot=await screenshot(page),
    )


async def screenshot(page: Page) -> bytes:
    # The clip is trimmed to the page, so what overflows sideways is in the picture.
    return await page.screenshot(
        full_page=True,
        clip={"x": 0, "y": 0, "width": MAX_SCREENSHOT_WIDTH, "height": MAX_SCREENSHOT_HEIGHT},
        caret="initial",
    )
