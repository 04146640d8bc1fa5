"""Whether a link works, asked once for each address."""

import asyncio
import re
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import unquote

import httpx

from core.base.codec import Json
from core.contracts.tools import ToolFailed
from crews.tools.audit.findings import Fault
from crews.tools.web.fetch import EndlessRedirects, fetch
from crews.tools.web.guard import Guard, Refused, origin, web_url

MAX_LINKS = 500
LINK_SECONDS = 15
AT_ONCE = 4

# Routes, parameters and text fragments are not meant to match an element.
_NAMES_AN_ELEMENT = re.compile(r"(?!top$)[^/!=?&]+", re.I)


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
