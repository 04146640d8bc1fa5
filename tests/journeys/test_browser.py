"""The main job in a real browser, with no model and no account anywhere."""

import re

from tests.fakes.browser import browser_page, sign_in_from_banner
from tests.fakes.site import needs_chromium

pytestmark = needs_chromium


async def test_a_newcomer_gets_from_the_printed_link_to_a_receipt(offline_gateway):
    gateway = offline_gateway
    await gateway.start()
    async with browser_page(viewport={"width": 390, "height": 844}) as page:
        await sign_in_from_banner(page, gateway)
        await page.get_by_role("button", name="acme charged us twice for order 4471").click()

        await page.get_by_role("button", name="Edit").click()
        text = page.get_by_role("dialog").get_by_label("Text")
        await text.fill(await text.input_value() + "\nP.S. <b>Thank you.</b>")
        await page.get_by_role("button", name="Save as a new revision").click()
        await page.get_by_text("Replaced").wait_for()

        await page.get_by_label("Message", exact=True).fill("half a thought")
        await gateway.kill_and_restart()
        await page.get_by_role("button", name="Approve", exact=True).click()
        await page.get_by_text("Approved by Operator").wait_for()
        async with page.expect_download() as saved:
            await page.get_by_role("link", name=".eml").click()
        assert b"order 4471" in (await (await saved.value).path()).read_bytes()
        assert await page.get_by_label("Message", exact=True).input_value() == "half a thought"

        link = page.get_by_role("link", name=re.compile(r"Receipt \w{12}"))
        short_hash = (await link.inner_text()).split()[1]
        await link.click()
        await page.get_by_text("Operator approved revision 2").first.wait_for()
        shown = await page.locator("main").inner_text()
        assert short_hash in shown
        assert "offline responder" in shown
        assert "P.S. <b>Thank you.</b>" in shown
        assert await page.evaluate("document.documentElement.scrollWidth") <= 390

        await page.go_back()
        await page.get_by_label("Message", exact=True).fill(" ")
        await page.get_by_role("button", name="Send").click()
        await page.get_by_role("status").get_by_text("The message is empty").wait_for()
        await page.get_by_label("Message", exact=True).fill("whoami")
        await page.keyboard.press("Enter")
        await page.get_by_text("You are Operator").wait_for()
        assert await gateway.terminate() == 0
