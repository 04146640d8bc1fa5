"""Takes the pictures in docs/images from a real gateway with no model: `make screenshots`."""

import asyncio
import re
import sys
import tempfile
from pathlib import Path

from tests.fakes.browser import CHROMIUM, browser_page, sign_in_from_banner
from tests.fakes.gateway import GatewayProcess

IMAGES = Path(__file__).parent.parent / "docs" / "images"


async def take(gateway):
    async with browser_page(
        viewport={"width": 1200, "height": 1040}, device_scale_factor=1.5
    ) as page:
        await sign_in_from_banner(page, gateway)
        await page.get_by_role("button", name="acme charged us twice").click()
        approve = page.get_by_role("button", name="Approve", exact=True)
        await approve.wait_for()
        await page.screenshot(path=IMAGES / "chat.png")

        await approve.click()
        await page.get_by_role("link", name=re.compile(r"Receipt \w{12}")).click()
        await page.get_by_text("Integrity hash", exact=True).wait_for()
        await page.screenshot(path=IMAGES / "receipt.png")

        await page.goto(f"{gateway.url}/settings")
        await page.get_by_role("button", name="Load demo").click()
        await page.get_by_text("Dana (demo)").first.wait_for()
        await page.goto(f"{gateway.url}/chat")
        await page.get_by_label("Message", exact=True).fill("cancel our FitCo gym membership")
        await page.keyboard.press("Enter")
        await approve.wait_for()
        await page.set_viewport_size({"width": 1200, "height": 880})
        await page.goto(gateway.url)
        await page.screenshot(path=IMAGES / "dashboard.png")


async def main():
    with tempfile.TemporaryDirectory() as folder:
        gateway = GatewayProcess(Path(folder) / "home")
        gateway.config["people"] = {
            "ana": {"roles": ["member", "approver", "admin"], "local": True}
        }
        await gateway.start()
        try:
            await take(gateway)
        finally:
            await gateway.terminate()


if __name__ == "__main__":
    if not CHROMIUM:
        sys.exit("This needs Chromium: apt install chromium")
    asyncio.run(main())
