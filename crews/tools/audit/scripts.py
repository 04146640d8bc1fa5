"""Running the scripts in `js/` inside a page, and collecting what they report."""

import asyncio
from functools import cache
from importlib.resources import files
from typing import Any, Self

from playwright.async_api import JSHandle, Page

from core.base.codec import Json


@cache
def _read(package: str, path: str) -> str:
    return files(package).joinpath(path).read_text(encoding="utf-8")


async def source(name: str) -> str:
    return await asyncio.to_thread(_read, "crews.tools.audit", f"js/{name}.js")


async def axe_source() -> str:
    return await asyncio.to_thread(_read, "axe_playwright_python", "axe.min.js")


async def call(script: JSHandle, method: str, argument: object = None) -> Any:
    return await script.evaluate("(it, [name, given]) => it[name](given)", [method, argument])


class Scripts:
    def __init__(self, page: Page, kit: JSHandle) -> None:
        self.page = page
        self._kit = kit
        self.reported: list[Json] = []
        self._limits: list[str] = []

    @classmethod
    async def of(cls, page: Page) -> Self:
        words = await page.evaluate_handle(await source("words"))
        return cls(page, await page.evaluate_handle(await source("kit"), words))

    async def run(self, name: str) -> Any:
        return await self.page.evaluate(await source(name), self._kit)

    async def start(self, name: str) -> JSHandle:
        """For a script that returns methods to `call`."""
        return await self.page.evaluate_handle(await source(name), self._kit)

    async def collect(self) -> None:
        taken = await call(self._kit, "take")
        self.reported += taken["faults"]
        self._limits = taken["limits"]

    def not_checked(self) -> list[str]:
        return [f"On {self.page.url}, only {limit} were checked." for limit in self._limits]
