"""`browser_open` and `browser_act`: a browser that asks before it changes anything."""

import asyncio
from collections.abc import Mapping
from importlib import import_module

from core.base.codec import Json
from core.contracts.tools import Tool, ToolContext, ToolFailed
from core.engine.tools.browser_services import caller
from crews.tools.browser.seats import Seats
from crews.tools.browser.settings import BrowserSettings
from crews.tools.schemas import STRING, arguments_of, array_of, object_of, strings
from crews.tools.web.chromium import Chromium
from crews.tools.web.guard import Guard, web_url

_NEEDS = {
    "click": ("ref",),
    "type": ("ref", "text"),
    "select": ("ref", "text"),
    "press": ("text",),
    "back": (),
    "screenshot": (),
    "log_in": ("text",),
}
_RESULT = object_of(
    **strings("url", "title", "note", "page"),
    sent=array_of(STRING),
    files=array_of(STRING),
    optional=["note", "sent", "files"],
)


class Browsers:
    """The two tools, and the browsers that they keep open between calls."""

    def __init__(self, settings: BrowserSettings, guard: Guard, env: Mapping[str, str]) -> None:
        self._settings, self._guard, self._env = settings, guard, env
        self._chromium = Chromium(env)
        self._seats = Seats(settings)
        self._importing = asyncio.Lock()

    def tools(self) -> list[Tool]:
        unavailable = "" if self._settings.cdp_variable else self._chromium.unavailable
        logins = ", ".join(f"{name} ({one.site})" for name, one in self._settings.logins.items())
        return [
            Tool(
                name="browser_open",
                description="Open a URL in a browser, to fill in a form or work a site. "
                "Gives an outline in which each control has a [ref=…] for browser_act. "
                "Only to read a page, use web_snapshot.",
                arguments=arguments_of(
                    url={"type": "string", "maxLength": 8000, "description": "An http(s) URL."}
                ),
                result=_RESULT,
                run=self._open,
                repeatable=True,
                reads_state=True,
                url_arguments=("url",),
                reads_web=True,
                timeout=400,
                unavailable=unavailable,
            ),
            # Not `reads_web`: a URL that the model typed would then count as one that it had read.
            Tool(
                name="browser_act",
                description="Act on the page that browser_open opened. "
                "Calls made at once run in order, so fill in a whole form in one round. "
                "Whatever would change something on the site is put to a person first, and `sent` "
                "lists what then left. Downloads and screenshots go to the thread.",
                arguments=arguments_of(
                    action={"enum": list(_NEEDS)},
                    ref={"type": "string", "maxLength": 40, "description": "As in the outline."},
                    text={
                        "type": "string",
                        "maxLength": 10_000,
                        "description": "What to type, the option to select, or the key to press, "
                        "such as Enter. log_in fills in and submits the page's sign-in form, "
                        f"given the name of a stored login: {logins or 'none is stored'}.",
                    },
                    optional=["ref", "text"],
                ),
                result=_RESULT,
                run=self._act,
                reads_state=True,
                timeout=400,
                unavailable=unavailable,
            ),
        ]

    async def close(self) -> None:
        await self._seats.close()

    async def _open(self, context: ToolContext, arguments: Json) -> Json:
        web_url(arguments["url"])
        return await self._call(context, "open", "", arguments["url"])

    async def _act(self, context: ToolContext, arguments: Json) -> Json:
        action = arguments["action"]
        if missing := [name for name in _NEEDS[action] if name not in arguments]:
            raise ToolFailed(f"The action {action} needs `{missing[0]}`.")
        takes_ref = action == "press" or "ref" in _NEEDS[action]
        ref = arguments.get("ref", "").strip("[] ").removeprefix("ref=") if takes_ref else ""
        if "ref" in _NEEDS[action] and not ref:
            raise ToolFailed(f"The action {action} needs a `ref` from the outline, such as e5.")
        return await self._call(context, action, ref, arguments.get("text", ""))

    async def _call(self, context: ToolContext, action: str, ref: str, text: str) -> Json:
        call = context.use(caller)
        async with self._seats.turn(context.mission, call.mission_is_live) as seat:
            async with self._importing:
                await asyncio.to_thread(import_module, "crews.tools.browser.visit")
            from crews.tools.browser.visit import Visit

            visit = Visit(
                context=context,
                call=call,
                seat=seat,
                seats=self._seats,
                settings=self._settings,
                guard=self._guard,
                chromium=self._chromium,
                env=self._env,
            )
            return await visit.run(action, ref, text)
