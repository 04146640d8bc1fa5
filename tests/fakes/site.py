"""A web site on loopback, with the pages and feeds that a test gives it."""

import os
from dataclasses import dataclass
from email.utils import format_datetime
from html import escape

import pytest
from aiohttp import web

from crews.tools.web.chromium import Chromium
from tests.fakes.server import FakeServer

needs_chromium = pytest.mark.skipif(
    bool(Chromium(os.environ).unavailable), reason="Needs Chromium: apt install chromium"
)


@dataclass(frozen=True)
class SiteRequest:
    method: str
    path: str
    """With its query."""
    headers: dict
    body: bytes


def page_html(body, *, title="Bike shop", head=""):
    """A page with nothing wrong in it but what `body` and `head` bring."""
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title>{head}</head>"
        f"<body><main><h1>{escape(title)}</h1>{body}</main></body></html>"
    )


class FakeSite(FakeServer):
    """Each method that adds a path returns its URL, so start the site first. The rest is 404."""

    def __init__(self):
        self.requests = []
        self._handlers = {}

    @property
    def address(self):
        """As `network.allow` wants it."""
        return f"127.0.0.1:{self.port}"

    def handle(self, path, handler):
        """`handler` is an aiohttp handler, for any method."""
        self._handlers[path] = handler
        return self.url + path

    def serve(self, path, body="", media_type="text/plain", *, status=200, headers=None):
        async def answer(request):
            data = body.encode() if isinstance(body, str) else body
            sent = {"Content-Type": media_type, **(headers or {})}
            return web.Response(body=data, status=status, headers=sent)

        return self.handle(path, answer)

    def page(self, path, body, *, title="Bike shop", head="", **options):
        return self.serve(path, page_html(body, title=title, head=head), "text/html", **options)

    def redirect(self, path, to, status=302):
        return self.serve(path, status=status, headers={"Location": to})

    def feed(self, path, entries, *, title="News"):
        """RSS. Each entry has `title` and `url`, and may have `summary` and `published`."""
        items = "".join(
            f"<item><title>{escape(entry['title'])}</title><link>{escape(entry['url'])}</link>"
            f"<description>{escape(entry.get('summary', ''))}</description>"
            + (
                f"<pubDate>{format_datetime(at)}</pubDate>"
                if (at := entry.get("published"))
                else ""
            )
            + "</item>"
            for entry in entries
        )
        channel = f"<channel><title>{escape(title)}</title>{items}</channel>"
        rss = f'<?xml version="1.0"?><rss version="2.0">{channel}</rss>'
        return self.serve(path, rss, "application/rss+xml")

    def routes(self, router):
        router.add_route("*", "/{path:.*}", self._answer)

    async def _answer(self, request):
        self.requests.append(
            SiteRequest(
                request.method, request.path_qs, dict(request.headers), await request.read()
            )
        )
        if handler := self._handlers.get(request.path):
            return await handler(request)
        return web.Response(status=404, text="Not found")
