"""Listening to a page for script errors, console errors and failed requests."""

from urllib.parse import urlsplit

from playwright.async_api import ConsoleMessage, Error, Page, Request, Response

from core.base.decoding import well_formed
from crews.tools.audit.findings import Fault
from crews.tools.web.guard import Refused
from crews.tools.web.proxy import Proxy

MAX_EVENTS = 200

_CONSOLE = "Open the console in the developer tools and reload the page."
_NETWORK = "Open the network panel in the developer tools and reload the page."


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
