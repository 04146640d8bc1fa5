"""A browser's requests. It has no network of its own, so each is made here, held or dropped.

What slips past the interception therefore goes nowhere, in a remote browser too. Chromium also
repeats a POST by itself when a connection breaks, which this never does.
"""

import asyncio
import re
import secrets
import time
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import httpx
from playwright.async_api import Browser, Error

from core.base.http_body import ACCEPT_GZIP, read_body
from core.contracts.tools import ToolFailed
from crews.tools.browser.passwords import Credential
from crews.tools.browser.requests import Request
from crews.tools.web.fetch import MAX_SECONDS, exchange
from crews.tools.web.guard import Guard, Refused, Unreachable, endpoint, web_url
from crews.tools.web.proxy import MAX_BYTES

MOST_HELD = 10
MOST_NOTES = 12
LARGEST_BODY = 1 << 20
LONGEST_WORDS = 20_000
AT_ONCE = 16
MOST_DOCUMENTS = 20

_OURS_TO_SET = ("host", "connection", "content-length", "accept-encoding", "proxy-connection")
_UNPACKED = ("content-length", "content-encoding", "transfer-encoding")
_BEACONS = ("Ping", "CSPViolationReport")


@dataclass(frozen=True)
class Answer:
    status: int
    headers: list[tuple[bytes, bytes]]
    body: bytes = field(repr=False)

    def header(self, name: str) -> str:
        return str(httpx.Headers(self.headers).get(name, ""))


@dataclass(frozen=True, kw_only=True, eq=False)
class Held:
    request: Request
    words: str
    digest: str
    send: Callable[[Request], Awaitable[str]]
    """Returns what came of it. Raises `ToolFailed`."""
    fail: Callable[[], Awaitable[None]] | None
    """Tells the page that it was not sent."""
    frame: str
    """The one that it would load into, if it is a navigation."""


class Network:
    def __init__(
        self, guard: Guard, largest_file: int, navigate: Callable[[str, str], Awaitable[None]]
    ) -> None:
        """`navigate` loads its second URL into the frame that asked for its first."""
        self.guard = guard
        self.form_mark = f"form{secrets.token_hex(8)}"
        self.credentials: dict[str, Credential] = {}
        self.held: list[Held] = []
        self.sent: set[str] = set()
        """The digests of what the mission has sent. Going back to a GET form must not repeat it."""
        self.documents: dict[str, Answer] = {}
        """This call's answers that may turn out to be downloads."""
        self.failure: ToolFailed | None = None
        """Why a page or a frame last failed to load."""
        self.profile_id = ""
        self.busy = 0
        self.changed_at = 0.0
        self.bytes_left = MAX_BYTES
        self._largest_file = largest_file
        self._navigate = navigate
        self._notes: dict[str, None] = {}
        self._ready: dict[str, tuple[Request, Answer]] = {}
        self._redirected: dict[str, Request] = {}
        self._turns = asyncio.Semaphore(AT_ONCE)
        self._holding = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()

    async def attach(self, browser: Browser, tag: str) -> None:
        """With a `tag`, others use this browser too, and it is in our requests' User-Agent."""
        self._tag = tag
        # Playwright's routes miss redirects, shared workers and the beacons of a closing page.
        self._devtools = await browser.new_browser_cdp_session()
        self._devtools.on("Fetch.requestPaused", lambda event: self.spawn(self._decide(event)))
        await self._devtools.send("Fetch.enable")

    def spawn(self, work: Awaitable[None]) -> None:
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def close(self) -> None:
        self.bytes_left = -1
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def note(self, text: str) -> None:
        if len(self._notes) < MOST_NOTES:
            self._notes[text[:500]] = None
        else:
            self._notes["There was more of this kind."] = None

    def take_notes(self) -> list[str]:
        notes, self._notes = list(self._notes), {}
        return notes

    @contextmanager
    def working(self) -> Iterator[None]:
        self.busy += 1
        try:
            yield
        finally:
            self.busy -= 1
            self.changed_at = time.monotonic()

    async def hold(
        self,
        request: Request,
        send: Callable[[Request], Awaitable[str]],
        fail: Callable[[], Awaitable[None]] | None = None,
        frame: str = "",
    ) -> None:
        """Raises `ToolFailed` for one that cannot be put to people."""
        self._check_passwords(request)
        if len(request.body) > LARGEST_BODY:
            raise Refused(f"It holds over {LARGEST_BODY >> 20} MB.")
        shown = request
        for credential in self.credentials.values():
            shown = replace(shown, body=credential.named_in(shown.body))
        # One at a time, or a quicker look-up would change the page's order.
        async with self._holding:
            await self.guard.addresses(*endpoint(request.url))
            words = await asyncio.to_thread(shown.in_words)
        if len(words) > LONGEST_WORDS:
            raise Refused(f"A card cannot show over {LONGEST_WORDS:,} characters.")
        # As in any browser, a frame's newer navigation takes the place of its older one.
        self.held = [one for one in self.held if not (frame and one.frame == frame)]
        if any(one.digest == shown.digest for one in self.held):
            raise Refused("The same request is waiting already.")
        if len(self.held) >= MOST_HELD:
            raise Refused(f"{MOST_HELD} requests are waiting already.")
        self.held.append(
            Held(
                request=request, words=words, digest=shown.digest, send=send, fail=fail, frame=frame
            )
        )

    async def send(self, held: Held) -> str:
        """Only after its approval."""
        self.held = [one for one in self.held if one is not held]
        request = held.request
        for credential in self.credentials.values():
            request = credential.put_into(request)
        try:
            return await held.send(request)
        except ToolFailed:
            if held.fail:
                await held.fail()
            raise

    async def drop_held(self) -> list[str]:
        dropped, self.held = self.held, []
        for held in dropped:
            if held.fail:
                await held.fail()
        return [held.request.name for held in dropped]

    def without_passwords(self, data: bytes) -> bytes:
        for credential in list(self.credentials.values()):
            data = credential.hidden_in(data)
        return data

    def _check_passwords(self, request: Request) -> None:
        for one in self.credentials.values():
            if one.is_misplaced_in(request):
                raise Refused(f"The login {one.name} goes only to {one.site}, and in no address.")

    async def _decide(self, paused: dict[str, Any]) -> None:
        id, asked, kind = paused["requestId"], paused["request"], paused["resourceType"]
        if not await self._is_ours(paused):
            await self._tell("Fetch.continueRequest", id)
            return
        name = asked["url"].partition("?")[0][:200]
        with self.working():
            try:
                await self._route(paused)
            except ToolFailed as failure:
                if kind == "Document":
                    self.failure = failure
                if kind == "Document" or isinstance(failure, Refused):
                    self.note(f"{asked['method']} {name} did not go through. {failure}")
                await self._abort(id)

    async def _is_ours(self, paused: dict[str, Any]) -> bool:
        if self._tag in paused["request"]["headers"].get("User-Agent", ""):
            return True
        # Shared workers and service workers keep the browser's own User-Agent.
        with suppress(Error):
            asker = {"targetId": paused["frameId"]}
            found = await self._devtools.send("Target.getTargetInfo", asker)
            return bool(found["targetInfo"].get("browserContextId") == self.profile_id)
        return False

    async def _route(self, paused: dict[str, Any]) -> None:
        id, asked, kind = paused["requestId"], paused["request"], paused["resourceType"]
        url, is_form = re.subn(rf"[?&]{self.form_mark}=(?=&|$)", "", asked["url"])
        request = self._request(url, asked)
        if earlier := self._redirected.pop(paused.get("redirectedRequestId", ""), None):
            kept = {name: earlier.header(name.lower()) for name in ("Content-Type", "Origin")}
            headers = request.headers | kept
            request = replace(earlier, url=request.url, headers=headers)
        is_document = kind == "Document"
        if is_document and (ready := self._ready.pop(str(request.url), None)):
            if ready[1].status in (307, 308) and not ready[0].only_reads:
                self._redirected[id] = ready[0]
            await self._fulfil(id, request, ready[1], kind)
        elif request.only_reads and not is_form and request.digest not in self.sent:
            self._check_passwords(request)
            if kind == "EventSource":
                raise Refused("Event streams are not opened.")
            async with self._turns:
                await self._fulfil(id, request, await self._exchange(request), kind)
        elif is_document:
            await self.hold(
                request, partial(self._submit, asked["url"], request), frame=paused["frameId"]
            )
            # While a navigation is pending, its page can be neither read nor photographed.
            await self._abort(id)
        elif kind in _BEACONS or request.is_analytics:
            raise Refused("Beacons and analytics are dropped.")
        else:
            await self.hold(request, partial(self._pass_on, id, kind), partial(self._abort, id))

    def _request(self, url: str, asked: dict[str, Any]) -> Request:
        parts = asked.get("postDataEntries", [])
        if any("bytes" not in part for part in parts) or (asked.get("hasPostData") and not parts):
            raise Refused("Its content could not be read, so nobody could approve it.")
        headers = {
            name: value.replace(self._tag, "").strip()
            for name, value in asked["headers"].items()
            if name.lower() not in _OURS_TO_SET
        }
        # Chromium adds this only after the interception, and some sites refuse a request without.
        if "accept-language" not in map(str.lower, headers):
            headers["Accept-Language"] = "en"
        body = b"".join(b64decode(part["bytes"]) for part in parts)
        return Request(method=asked["method"], url=web_url(url), headers=headers, body=body)

    async def _pass_on(self, id: str, kind: str, request: Request) -> str:
        answer = await self._exchange(request)
        await self._fulfil(id, request, answer, kind)
        return f"The site answered {answer.status}."

    async def _submit(self, asked: str, held: Request, request: Request) -> str:
        """The answer reaches the frame as that to a GET, so no reload can repeat the request."""
        answer = await self._exchange(request)
        self._ready[str(held.url)] = held, answer
        await self._navigate(asked, str(held.url))
        self._ready.clear()
        return f"The site answered {answer.status}."

    async def _exchange(self, request: Request) -> Answer:
        if self.bytes_left < 0:
            raise Refused(f"The browser has loaded {MAX_BYTES >> 20} MB, its limit for a call.")
        limit, headers = self._largest_file, request.headers | ACCEPT_GZIP
        too_large = Unreachable(f"The answer is over {limit >> 20} MB (limits.file_megabytes).")
        try:
            async with (
                asyncio.timeout(MAX_SECONDS),
                exchange(self.guard, request.method, request.url, headers, request.body) as reply,
            ):
                body = await read_body(reply, limit, too_large)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise Refused(f"No connection to {request.site} was made: {error}.") from error
        except (httpx.HTTPError, TimeoutError) as error:
            raise Unreachable(
                f"{request.site} gave no whole answer ({type(error).__name__})."
            ) from error
        self.bytes_left -= len(body)
        if self.credentials:
            body = await asyncio.to_thread(self.without_passwords, body)
        kept = [
            (name, self.without_passwords(value))
            for name, value in reply.headers.raw
            if name.decode().lower() not in _UNPACKED
        ]
        return Answer(reply.status_code, kept, bytes(body))

    async def _fulfil(self, id: str, request: Request, answer: Answer, kind: str) -> None:
        headers = answer.headers
        if kind in ("Document", "Other"):
            latest = [*self.documents.items(), (str(request.url), answer)]
            self.documents = dict(latest[-MOST_DOCUMENTS:])
            if answer.header("content-type").startswith("application/pdf"):
                # Chromium's viewer would show nothing that an outline holds.
                name = answer.header("content-disposition").partition(";")[2]
                headers = [one for one in headers if one[0].lower() != b"content-disposition"]
                headers.append((b"Content-Disposition", f"attachment;{name}".encode()))
        await self._tell(
            "Fetch.fulfillRequest",
            id,
            responseCode=answer.status,
            responsePhrase=httpx.codes.get_reason_phrase(answer.status) or "Unknown",
            binaryResponseHeaders=b64encode(b"\0".join(map(b": ".join, headers))).decode(),
            body=b64encode(answer.body).decode(),
        )

    async def _abort(self, id: str) -> None:
        await self._tell("Fetch.failRequest", id, errorReason="Aborted")

    async def _tell(self, command: str, id: str, **details: object) -> None:
        # The page may have given up on the request, or be gone.
        with suppress(Error):
            await self._devtools.send(command, {"requestId": id, **details})
