"""Walking a site's own pages, nearest first."""

import asyncio
from collections import deque
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress

import httpx
from playwright.async_api import BrowserContext

from core.contracts.tools import ToolFailed
from crews.tools.audit.findings import VIEWPORTS, Fault, Occurrence, Report
from crews.tools.audit.links import MAX_LINKS, Links, broken_anchor, broken_link, without_fragment
from crews.tools.audit.visit import Visit, visit
from crews.tools.web.browsing import Browsing
from crews.tools.web.guard import Guard, Unreachable

CRAWL_SECONDS = 300

# Some servers choose their layout by this header.
_PHONE = {
    "has_touch": True,
    "user_agent": "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Chrome/140.0.0.0 Mobile Safari/537.36",
}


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
        await self.links.check(dict.fromkeys(targets))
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
