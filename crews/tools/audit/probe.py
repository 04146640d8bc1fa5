"""Using a page as a visitor with a keyboard or a magnifier would, once it is cut off its site."""

import asyncio
from dataclasses import dataclass, field

from playwright.async_api import Error, JSHandle, Page

from core.contracts.tools import ToolFailed
from crews.tools.audit.faults import own_fault
from crews.tools.audit.findings import VIEWPORTS, Fault
from crews.tools.audit.scripts import Scripts, call, source
from crews.tools.web.browsing import Browsing, Tab, first_line

PROBE_SECONDS = 45
MAX_TAB_PRESSES = 100
MAX_FOCUS_PICTURES = 10
MAX_DIALOG_STOPS = 20
REFLOW_WIDTH = 320

_START_PROBING = "() => { window[Symbol.for('audit record')].probing = true }"


@dataclass
class Probed:
    faults: list[Fault] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)


async def probe(browsing: Browsing, url: str, seconds: float = PROBE_SECONDS) -> Probed:
    """What was found before the time ran out, or the page broke, is kept."""
    probed, scripts = Probed(), None
    width, height = VIEWPORTS["desktop"]
    stopped = f"The keyboard and zoom checks on {url} were not finished"
    try:
        # A profile of its own, so that no cookie that a press earns is ever sent to the site.
        async with (
            browsing.profile(viewport={"width": width, "height": height}) as profile,
            asyncio.timeout(seconds),
        ):
            await profile.add_init_script(await source("recorder"))
            tab = Tab(await profile.new_page())
            await tab.load(url)
            scripts = await Scripts.of(tab.page)
            await scripts.run("media")
            # A script may change things by GET too, so from here on nothing is sent at all.
            await profile.route("**/*", lambda route: route.abort("aborted"))
            await tab.page.evaluate(_START_PROBING)
            for check in (_zoom, _tab_through, _work_controls):
                await scripts.collect()
                await check(scripts, probed.not_checked)
            await scripts.collect()
    except TimeoutError:
        probed.not_checked.append(f"{stopped} within {seconds} seconds.")
    except (Error, ToolFailed) as error:
        reason = first_line(error) if isinstance(error, Error) else error
        probed.not_checked.append(f"{stopped}: {reason}")
    if scripts:
        probed.faults = [own_fault(seen) for seen in scripts.reported]
        probed.not_checked += scripts.not_checked()
    return probed


async def _zoom(scripts: Scripts, not_checked: list[str]) -> None:
    width, height = VIEWPORTS["desktop"]
    zoom = await scripts.start("zoom")
    await call(zoom, "spaceOut")
    await call(zoom, "enlarge")
    await scripts.page.set_viewport_size({"width": REFLOW_WIDTH, "height": height})
    await call(zoom, "narrow")
    await scripts.page.set_viewport_size({"width": width, "height": height})


async def _tab_through(scripts: Scripts, not_checked: list[str]) -> None:
    page, focus = scripts.page, await scripts.start("focus")
    await call(focus, "begin")
    doubts = 0
    for _ in range(MAX_TAB_PRESSES):
        await page.keyboard.press("Tab")
        seen = await call(focus, "look")
        if seen == "unsure" and (doubts := doubts + 1) <= MAX_FOCUS_PICTURES:
            focused = await _picture(page)
            await call(focus, "blur")
            await call(focus, "refocus", focused == await _picture(page))
        elif seen == "loop":
            if not await _leaves_loop(page, focus):
                await call(focus, "reportTrap")
            not_checked.append(f"On {page.url}, Tab goes in a circle. What follows was not tried.")
            break
        elif seen == "end":
            break
    else:
        not_checked.append(f"On {page.url}, Tab was pressed only {MAX_TAB_PRESSES} times.")
    if doubts > MAX_FOCUS_PICTURES:
        not_checked.append(
            f"On {page.url}, only {MAX_FOCUS_PICTURES} of {doubts} styles of focus were compared."
        )
    await call(focus, "finish")


async def _picture(page: Page) -> bytes:
    return await page.screenshot(animations="disabled", caret="initial")


async def _leaves_loop(page: Page, focus: JSHandle) -> bool:
    presses = await call(focus, "loopLength") + 1
    for key in ("Escape", *["Tab"] * presses, *["Shift+Tab"] * presses):
        await page.keyboard.press(key)
        if await call(focus, "hasLeftLoop"):
            return True
    return False


async def _work_controls(scripts: Scripts, not_checked: list[str]) -> None:
    page, controls = scripts.page, await scripts.start("controls")
    for index in range(await call(controls, "findHovers")):
        await _hover(page, controls, index)
    for index in range(await call(controls, "findControls")):
        if keys := await call(controls, "focusControl", index):
            has_dialog = await call(controls, "judge", await _any_works(page, controls, keys))
            if has_dialog and not await _use_dialog(page, controls):
                not_checked.append(f"On {page.url}, a dialog stayed open over the other controls.")
                return
        await scripts.collect()
    await call(controls, "checkFields")
    await call(controls, "checkMouseOnly")


async def _hover(page: Page, controls: JSHandle, index: int) -> None:
    await page.mouse.move(*await call(controls, "aim", index))
    shows_more = await call(controls, "showsMore")
    await page.mouse.move(-1, -1)
    if not shows_more or (stops := await call(controls, "stopsNearHover")) is None:
        return
    for stop in range(stops):
        await call(controls, "focusNearHover", stop)
        for key in ("Shift", "ArrowDown", "Enter"):
            await page.keyboard.press(key)
            if await call(controls, "showsSame"):
                await page.keyboard.press("Escape")
                return
    await call(controls, "reportHover")


async def _any_works(page: Page, controls: JSHandle, keys: list[str]) -> bool:
    for key in keys:
        await call(controls, "beforeKey")
        await page.keyboard.press(key)
        if await call(controls, "keyWorked"):
            return True
    return False


async def _use_dialog(page: Page, controls: JSHandle) -> bool:
    """Returns whether it could be closed."""
    stops = await call(controls, "dialogStops")
    # Many dialogs take the focus only once they have faded in.
    if await call(controls, "focusPlace") != "dialog" and await call(controls, "isDialogOpen"):
        await page.keyboard.press("Tab")
    if await call(controls, "focusPlace") != "dialog":
        await call(controls, "reportDialog", "dialog-without-focus")
    else:
        for _ in range(min(stops, MAX_DIALOG_STOPS) + 2):
            await page.keyboard.press("Tab")
            if await call(controls, "focusPlace") == "behind":
                await call(controls, "reportDialog", "dialog-leaks-focus")
                break
    await page.keyboard.press("Escape")
    if await call(controls, "isDialogOpen"):
        if not stops:
            await call(controls, "reportDialog", "dialog-needs-mouse")
        if not await call(controls, "focusCloser"):
            return False
        await page.keyboard.press("Enter")
        if await call(controls, "isDialogOpen"):
            return False
    if await call(controls, "isFocusLost"):
        await call(controls, "reportDialog", "dialog-loses-focus")
    return True
