"""Chromium on the gateway's own pages, and a plain client that fills in the same forms."""

import os
import re
import shutil
from contextlib import asynccontextmanager
from html import unescape

import httpx

from core.people.identity import person_by_handle
from core.people.sign_in import sign_in_link

_PROGRAMS = (
    os.environ.get("COUNTERSIGN_CHROMIUM", "chromium"),
    "chromium-browser",
    "google-chrome",
)
CHROMIUM = next(filter(None, map(shutil.which, _PROGRAMS)), None)

BROKEN_WORDS = r"""() => {
  const broken = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let node; (node = texts.nextNode()); ) {
    if (!node.parentElement.checkVisibility() || node.parentElement.closest("pre, code")) continue;
    const tag = node.parentElement.cloneNode().outerHTML;
    for (const word of node.data.matchAll(/(?<![^\s(“])[\w.]{2,26}(?![^\s,)”])/g)) {
      const range = new Range();
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      const parts = [...range.getClientRects()].filter(part => part.width > 1);
      if (parts.some(part => part.top >= parts[0].bottom - 2))
        broken.push(`${word[0]} in ${tag}`);
    }
  }
  return broken;
}"""
"""A script that lists the words which are short enough for a line, but stand on two."""


@asynccontextmanager
async def browser_page(**settings):
    """Fails if a script broke or the content security policy had to stop something."""
    from playwright.async_api import async_playwright

    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM)
        page = await (await browser.new_context(**settings)).new_page()
        page.set_default_timeout(60_000)
        faults = []
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        try:
            yield page
        finally:
            await browser.close()
        assert faults == []


async def sign_in_from_banner(page, gateway):
    await page.goto(re.findall(r"http\S+/login/\S+", gateway.log)[-1])
    await page.get_by_role("button", name="Sign in").click()
    await page.wait_for_url("**/chat")


def words(response):
    """A page's text."""
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", response.text)).split())


class Visitor(httpx.AsyncClient):
    """Someone at an `AppHarness`'s pages, without a browser."""

    def __init__(self, harness, app):
        self.harness = harness
        self.app = app
        self.csrf = ""
        super().__init__(
            transport=httpx.ASGITransport(self.app),
            base_url=harness.ctx.settings.base_url,
            follow_redirects=True,
        )

    async def link_for(self, handle, then=""):
        def issue(ctx, tx):
            return sign_in_link(ctx, tx, person_by_handle(ctx, tx, handle), then)

        return await self.harness.ctx.write(issue)

    async def chat(self, text, **fields):
        await self.submit("/chat", text=text, **fields)
        return await self.read("/chat")

    async def sign_in(self, handle):
        page = await self.post(await self.link_for(handle))
        self.csrf = re.search(r'name="csrf" value="(\w+)"', page.text)[1]
        return self

    async def read(self, path):
        response = await self.get(path)
        assert response.status_code == 200, words(response)
        return words(response)

    async def submit(self, path, files=None, **fields):
        response = await self.post(path, data={"csrf": self.csrf, **fields}, files=files)
        await self.harness.settle()
        return response

    async def button(self, label):
        """The id behind the last button with that label in their chat."""
        page = await self.get("/chat")
        return re.findall(rf'name="button" value="([^"]+)">{label}<', page.text)[-1]
