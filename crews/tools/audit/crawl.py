"""Walking a site's own pages, nearest first, and checking each link on them once."""

import asyncio
import re
from collections import deque
from collections.abc import Collection, Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from urllib.parse import unquote

import httpx
from playwright.async_api import BrowserContext

from core.base.codec import Json
from core.contracts.tools import ToolFailed
from crews.tools.audit.faults import without_repeats
from crews.tools.audit.findings import VIEWPORTS, Fault, Occurrence, Report
from crews.tools.audit.probe import probe
from crews.tools.audit.visit import Visit, visit
from crews.tools.web.browsing import Browsing
from crews.tools.web.fetch import EndlessRedirects, fetch
from crews.tools.web.guard import Guard, Refused, Unreachable, origin, web_url

CRAWL_SECONDS = 300

# Some servers choose their layout by this header.
_PHONE = {
    "has_touch": True,
    "user_agent": "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Chrome/140.0.0.0 Mobile Safari/537.36",
}

MAX_LINKS = 500
LINK_SECONDS = 15
AT_ONCE = 4

# Routes, parameters and text fragments are not meant to match an element.
_NAMES_AN_ELEMENT = re.compile(r"(?!top$)[^/!=?&]+", re.I)


class Crawl:
    def __init__(self, browsing: Browsing, guard: Guard, start: httpx.URL) -> None:
        self.browsing = browsing
        self.start = start
        self.links = Links(guard, start)
        self.report = Report()
        self.visits: dict[str, dict[str, Visit]] = {}
        """By page, then by viewport."""
        self._screenshots: dict[tuple[str, str], str] = {}
        self._queue = deque([str(start)])
        self._known = {str(start)}

    async def run(self, max_pages: int) -> None:
        async with AsyncExitStack() as stack:
            profiles = {
                name: await stack.enter_async_context(
                    self.browsing.profile(
                        viewport={"width": width, "height": height},
                        **(_PHONE if name == "phone" else {}),
                    )
                )
                for name, (width, height) in VIEWPORTS.items()
            }
            with suppress(TimeoutError):
                async with asyncio.timeout(CRAWL_SECONDS):
                    while self._queue and len(self.report.pages) < max_pages:
                        await self._audit_page(profiles, self._queue[0])
                        self._queue.popleft()
        if not self.report.pages and not self.report.occurrences:
            raise ToolFailed(" ".join(["No page could be checked.", *self.report.not_checked[:1]]))
        self._report_links()
        if self._queue:
            full = len(self.report.pages) >= max_pages
            limit = f"max_pages is {max_pages}" if full else f"{CRAWL_SECONDS} seconds were up"
            self.report.not_checked.insert(0, f"Pages left when {limit}: {len(self._queue)}.")
        self.report.not_checked += [
            f"A page's {method} request to {url[:200]} was not sent."
            for method, url in self.browsing.held_back
        ]

    async def _audit_page(self, profiles: Mapping[str, BrowserContext], url: str) -> None:
        async with asyncio.TaskGroup() as group:
            tasks = {
                viewport: group.create_task(self._visit(profile, viewport, url))
                for viewport, profile in profiles.items()
            }
        visits = {viewport: seen for viewport, task in tasks.items() if (seen := task.result())}
        if not visits:
            return
        first = next(iter(visits.values()))
        landed = without_fragment(first.url)
        if landed in self.visits:
            return
        self._known.add(landed)
        self._record(landed, visits)
        targets = [without_fragment(link["url"]) for seen in visits.values() for link in seen.links]
        async with asyncio.TaskGroup() as group:
            group.create_task(self.links.check(dict.fromkeys(targets)))
            if "desktop" in visits and first.status < 400:
                group.create_task(self._probe(landed))
        for target in targets:
            status = self.links.statuses.get(target)
            if status and status.page and status.page not in self._known:
                self._known.add(status.page)
                self._queue.append(status.page)

    async def _visit(self, profile: BrowserContext, viewport: str, url: str) -> Visit | None:
        held_before = len(self.browsing.held_back)
        try:
            seen = await visit(profile, self.browsing.proxy, url)
        except ToolFailed as failure:
            # A page may be waiting for a request that we held back, which is no fault of its own.
            if isinstance(failure, Unreachable) and len(self.browsing.held_back) == held_before:
                self._note(_page_error(str(failure)), url, viewport)
            self.report.not_checked.append(f"{url} was not checked. {failure}")
            return None
        if not self.links.is_own(seen.url):
            self.report.not_checked.append(f"{url} moves on to another site: {seen.url}")
            return None
        return seen

    async def _probe(self, url: str) -> None:
        probed = await probe(self.browsing, url)
        earlier = [fault for seen in self.visits[url].values() for fault in seen.faults]
        for fault in without_repeats(probed.faults, earlier):
            self._note(fault, url, "desktop")
        self.report.not_checked += probed.not_checked

    def _record(self, url: str, visits: dict[str, Visit]) -> None:
        self.visits[url] = visits
        for viewport, seen in visits.items():
            name = self.report.keep_screenshot(url, viewport, seen.screenshot)
            self._screenshots[url, viewport] = name
            failed = seen.status >= 400
            for fault in [_page_error(f"{url} answered {seen.status}.")] if failed else seen.faults:
                self._note(fault, url, viewport)
            self.report.not_checked += seen.not_checked
        first = next(iter(visits.values()))
        self.report.pages.append(
            {
                "url": url,
                "title": first.title,
                "status": first.status,
                "screenshots": {viewport: self._screenshots[url, viewport] for viewport in visits},
                "advice": first.advice,
            }
        )

    def _report_links(self) -> None:
        found = (
            (url, viewport, link)
            for url, visits in self.visits.items()
            for viewport, seen in visits.items()
            for link in seen.links
        )
        for url, viewport, link in found:
            target = without_fragment(link["url"])
            status = self.links.statuses.get(target)
            if status is None:
                self.report.not_checked.append(
                    f"Some links on {url} were left: the limit is {MAX_LINKS} links "
                    f"or {CRAWL_SECONDS} seconds."
                )
            elif status.doubt:
                self.report.not_checked.append(f"A link on {url}: {status.doubt}")
            elif status.broken:
                fault = broken_link(link, status.broken, own=self.links.is_own(target))
                self._note(fault, url, viewport)
            else:
                there = self.visits.get(status.page, {}).get(viewport)
                if there and (lost := broken_anchor(link, there.anchors)):
                    self._note(lost, url, viewport)

    def _note(self, fault: Fault, url: str, viewport: str) -> None:
        screenshot = self._screenshots.get((url, viewport), "")
        self.report.occurrences.append(
            Occurrence(fault=fault, url=url, viewport=viewport, screenshot=screenshot)
        )


def _page_error(problem: str) -> Fault:
    return Fault(
        rule="page-error",
        severity="critical",
        summary="The page does not load",
        evidence=problem,
        steps=(problem,),
    )


@dataclass(frozen=True, kw_only=True)
class LinkStatus:
    broken: str = ""
    """What is wrong, if the link certainly fails for visitors."""
    doubt: str = ""
    """Why there is no telling."""
    page: str = ""
    """The site's own page that it leads to, if any."""


class Links:
    def __init__(self, guard: Guard, site: httpx.URL) -> None:
        self._guard = guard
        self._site = site
        self._slots = asyncio.Semaphore(AT_ONCE)
        self.statuses: dict[str, LinkStatus] = {}

    def is_own(self, url: str) -> bool:
        try:
            return origin(web_url(url)) == origin(self._site)
        except Refused:
            return False

    async def check(self, urls: Collection[str]) -> None:
        """Fill in `statuses`, the site's own links first."""
        new = sorted(
            (url for url in urls if url not in self.statuses), key=self.is_own, reverse=True
        )
        await asyncio.gather(*map(self._check, new[: MAX_LINKS - len(self.statuses)]))

    async def _check(self, url: str) -> None:
        async with self._slots:
            self.statuses[url] = await self._ask(url)

    async def _ask(self, url: str) -> LinkStatus:
        try:
            answer = await fetch(self._guard, web_url(url), with_body=False, seconds=LINK_SECONDS)
        except Refused as refusal:
            return LinkStatus(doubt=str(refusal))
        except ToolFailed as failure:
            # Other sites often shut robots out, and this machine may not reach them at all.
            certain = self.is_own(url) or isinstance(failure, EndlessRedirects)
            return LinkStatus(broken=str(failure)) if certain else LinkStatus(doubt=str(failure))
        own, said = self.is_own(str(answer.url)), f"{url} answered {answer.status}."
        if answer.status < 400:
            return LinkStatus(page=str(answer.url) if own and "html" in answer.media_type else "")
        if answer.status in (404, 410) or (own and answer.status not in (401, 403, 429)):
            return LinkStatus(broken=said)
        return LinkStatus(doubt=said)


def without_fragment(url: str) -> str:
    return url.partition("#")[0]


def broken_link(link: Json, problem: str, *, own: bool) -> Fault:
    target = without_fragment(link["url"])
    return Fault(
        rule="broken-link",
        severity="high" if own else "medium",
        summary=f"A link is broken: {target[:200]}",
        evidence=f"The link “{link['text']}”: {problem}",
        steps=(f"Click the link “{link['text']}”.", problem),
        identity=target,
    )


def broken_anchor(link: Json, anchors: Collection[str]) -> Fault | None:
    """`anchors` are those of the page that the link leads to."""
    written = link["url"].partition("#")[2].partition(":~:")[0]
    fragment = unquote(written)
    found = written in anchors or fragment in anchors
    if found or link["scripted"] or not _NAMES_AN_ELEMENT.fullmatch(fragment):
        return None
    return Fault(
        rule="broken-anchor",
        severity="medium",
        summary=f"A link points to a section that does not exist: #{fragment[:100]}",
        evidence=f"The link “{link['text']}” leads to {link['url']}, where nothing has that id.",
        steps=(f"Click the link “{link['text']}”.", "The page does not move to that section."),
        identity=link["url"],
    )
