"""Looking at one page at one window size: its errors, failed requests and content."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from urllib.parse import urlsplit

from playwright.async_api import BrowserContext, ConsoleMessage, Error, Page, Request, Response
from playwright.async_api import TimeoutError as BrowserTimeout

from core.base.codec import Json
from core.base.decoding import well_formed
from core.contracts.tools import ToolFailed
from crews.tools.audit.findings import Fault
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

_OWN = {
    "broken-image": ("high", "An image does not load", "Look at {}: no picture is shown."),
    "horizontal-overflow": (
        "medium",
        "The page scrolls sideways",
        "Scroll to the right: {} overflows the window.",
    ),
    "missing-handler": (
        "high",
        "A control calls a function that does not exist",
        "Use {} with the console open: it shows a ReferenceError.",
    ),
    "leaked-value": (
        "high",
        "A programming value or template tag is shown as text",
        "Read the text of {}.",
    ),
    "garbled-text": ("medium", "Text is shown in the wrong encoding", "Read the text of {}."),
    "password-in-url": (
        "high",
        "A form would put a password into the URL",
        "Inspect {}: it has a password field and its method is GET.",
    ),
    "placeholder-as-label": (
        "medium",
        "A field has only a placeholder and no label",
        "Type into {}: nothing says any longer what the field is for.",
    ),
    "mouse-only-control": (
        "medium",
        "A control cannot be reached with the keyboard",
        "Press Tab through the page: {} never gets the focus.",
    ),
    "broken-contact-link": (
        "medium",
        "An email or phone link has no valid address",
        "Click {} and look at the address.",
    ),
    "vague-link-text": (
        "low",
        "A link's text does not say where it leads",
        "Read {} by itself, as a screen reader's list of links shows it.",
    ),
    "alt-is-filename": ("low", "An image's alt text is a file name", "Read the alt text of {}."),
    "vague-alt-text": ("low", "An image's alt text describes nothing", "Read the alt text of {}."),
    "duplicate-id": ("low", "Several elements share one id", "Search the page's elements for {}."),
    "placeholder-title": (
        "low",
        "The page's title is an editor's default",
        "Read the browser tab, which shows {}.",
    ),
}
_AXE_SEVERITIES = {"critical": "high", "serious": "medium", "moderate": "low", "minor": "low"}
# Good habits whose absence breaks nothing. As findings they would bury the bugs.
AXE_ADVICE = ("region", "landmark-one-main")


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


@cache
def _script(name: str, package: str = "crews.tools.audit") -> str:
    return files(package).joinpath(name).read_text(encoding="utf-8")


async def run_script(page: Page, name: str) -> list[Json]:
    return list(await page.evaluate(await asyncio.to_thread(_script, name)))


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
    seen = await page.evaluate(await asyncio.to_thread(_script, "inspect.js"))
    explained = {*watch.failed, *watch.refused}
    faults = [own_fault(own) for own in seen["faults"] if own.get("resource") not in explained]
    advice = [] if seen["hasViewport"] else [_NO_VIEWPORT]
    not_checked = watch.not_checked()
    try:
        axe = await asyncio.to_thread(_script, "axe.min.js", "axe_playwright_python")
        await page.evaluate(f"() => {{ {axe}\n }}")
        for violation in await run_script(page, "axe.js"):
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
        faults=[*watch.script_faults(), *watch.request_faults(), *faults],
        advice=advice,
        not_checked=not_checked,
        links=seen["links"],
        anchors=frozenset(seen["anchors"]),
        forms=await run_script(page, "forms.js"),
        screenshot=await screenshot(page),
    )


async def screenshot(page: Page) -> bytes:
    # The clip is trimmed to the page, so what overflows sideways is in the picture.
    return await page.screenshot(
        full_page=True,
        clip={"x": 0, "y": 0, "width": MAX_SCREENSHOT_WIDTH, "height": MAX_SCREENSHOT_HEIGHT},
        caret="initial",
    )


def own_fault(seen: Json) -> Fault:
    severity, summary, step = _OWN[seen["rule"]]
    return Fault(
        rule=seen["rule"],
        severity=severity,
        summary=summary,
        evidence=seen["evidence"],
        steps=(step.format(seen["selector"]),),
        identity="" if seen["rule"] == "horizontal-overflow" else seen["evidence"],
    )


def axe_faults(violation: Json) -> list[Fault]:
    return [
        Fault(
            rule=violation["id"],
            severity=_AXE_SEVERITIES.get(violation["impact"], "low"),
            summary=violation["help"],
            evidence=f"{node['html']} — {node['problem']}",
            steps=(f"Inspect {node['selector']}.", f"axe-core reports: {node['problem']}"),
            identity="" if node["selector"] == "html" else node["selector"] + node["html"],
        )
        for node in violation["nodes"]
    ]
