"""What the pages' scripts and styles are for, in a real browser."""

from gateway.web.routes import MENU
from tests.fakes.browser import BROKEN_WORDS, browser_page, sign_in_from_banner
from tests.fakes.site import needs_chromium

pytestmark = needs_chromium
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


async def test_what_was_typed_in_a_dialog_outlives_escape_and_a_lost_race(gateway):
    await gateway.start()
    async with browser_page() as page:
        await sign_in_from_banner(page, gateway)
        await page.get_by_label("Message", exact=True).fill("run reply_desk Dana's bike")
        await page.keyboard.press("Enter")
        edit, dialog = page.get_by_role("button", name="Edit"), page.get_by_role("dialog")
        text, save = dialog.get_by_label("Text"), dialog.get_by_role("button", name="Save")

        await edit.click()
        await text.fill("Second thoughts")
        await page.keyboard.press("Escape")
        await edit.click()
        await dialog.get_by_text("what you typed before").wait_for()
        assert await text.input_value() == "Second thoughts"
        await dialog.get_by_role("link", name="Discard").click()
        assert await text.input_value() == "Bring the bike in any weekday."

        await text.fill("My own words")
        other = await page.context.new_page()
        await other.goto(f"{gateway.url}/edit/{(await edit.get_attribute('value')).split(':')[1]}")
        await other.get_by_label("Text").fill("Bring the bike in any Monday.")
        await other.get_by_role("button", name="Save").click()
        await other.get_by_text("What changed since").wait_for()
        await other.close()
        await save.click()
        await dialog.get_by_text("A newer revision came").wait_for()
        assert await text.input_value() == "My own words"
        await save.click()
        await page.get_by_text("revision 3").wait_for()


async def test_an_attachment_can_be_taken_off_before_it_is_sent(gateway):
    await gateway.start()
    async with browser_page() as page:
        await sign_in_from_banner(page, gateway)
        for path, button in (("/inbox", "Get a proposal"), ("/chat", "Send")):
            await page.goto(gateway.url + path)
            for name in (f"wrong-{path[1:]}.txt", f"right-{path[1:]}.txt"):
                file = {"name": name, "mimeType": "text/plain", "buffer": b"A bill"}
                await page.locator("input[type=file]").set_input_files(file)
            await page.get_by_role("button", name="Remove wrong").click()
            await page.locator("textarea[name=text]").fill("run reply_desk Dana's bike")
            await page.get_by_role("button", name=button).click()
            await page.get_by_role("button", name="Remove right").wait_for(state="detached")
        for name in ("right-inbox.txt", "right-chat.txt"):
            await page.get_by_role("link", name=name).wait_for()
        assert "wrong-" not in await page.content()


async def test_on_a_phone_no_word_breaks_and_no_page_is_too_wide(offline_gateway):
    gateway = offline_gateway
    await gateway.start()
    async with browser_page(**PHONE) as page:
        await sign_in_from_banner(page, gateway)
        await page.goto(f"{gateway.url}/settings")
        await page.get_by_role("button", name="Load demo").click()
        await page.get_by_text("Dana (demo)").first.wait_for()
        await page.goto(f"{gateway.url}/crews/reply_desk")
        await page.get_by_label("Task").fill(f"Zahlungsaufforderungen https://{'a' * 90}.example")
        await page.get_by_role("button", name="Run").click()
        await page.get_by_role("button", name="Approve", exact=True).wait_for()

        waiting, kinds, faults = [section.path for section in MENU], set(), []
        for path in waiting:
            await page.goto(gateway.url + path)
            faults += [(path, word) for word in await page.evaluate(BROKEN_WORDS)]
            if await page.evaluate("document.documentElement.scrollWidth") > 360:
                faults.append((path, "too wide"))
            links = page.locator("main a[href^='/']:not([download], svg a)")
            for link in await links.evaluate_all("all => all.map(a => a.pathname)"):
                if (kind := (link.split("/")[1], link.count("/"))) not in kinds and kind[1] > 1:
                    kinds.add(kind)
                    waiting.append(link)
        assert not faults, "\n".join(map(str, faults))

        await page.goto(f"{gateway.url}/crews/-/new")
        await page.get_by_label("Crew file").fill("a: 1\n" * 40)
        assert (await page.locator(".gutter").inner_text()).split()[-1] == "41"
