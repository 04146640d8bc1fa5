"""Checks `tools.browser`: each stored login, and the remote browser. It signs in nowhere."""

from collections.abc import Mapping

from core.base.urls import is_on_this_machine
from core.base.wording import listing
from core.contracts.checks import Finding, Verdict, explained
from core.contracts.tools import ToolFailed
from crews.tools.browser.passwords import password_of
from crews.tools.browser.settings import BrowserSettings, Login
from crews.tools.web.chromium import Chromium
from crews.tools.web.guard import Guard


async def check_interactive_browser(
    settings: BrowserSettings, env: Mapping[str, str]
) -> list[Finding]:
    logins = [_login(name, login, env) for name, login in settings.logins.items()]
    return [await _remote(settings.cdp_variable, env), *logins] if settings.cdp_variable else logins


def _login(name: str, login: Login, env: Mapping[str, str]) -> Finding:
    id = f"browser.logins.{name}"
    try:
        password_of(name, login, env)
    except ToolFailed as error:
        return explained(id, error)
    if not (login.roles and login.crews):
        return Finding(id, Verdict.WARNING, "Nobody may use it.", "Set both its roles and crews.")
    if login.site.lower().startswith("http:") and not is_on_this_machine(login.site):
        unsafe = f"Its password goes to {login.site} unencrypted."
        return Finding(id, Verdict.WARNING, unsafe, "Use https:// if the site has it.")
    users = f"{listing(login.crews)} may sign in to {login.site} for {listing(login.roles)}."
    return Finding(id, Verdict.OK, users)


async def _remote(variable: str, env: Mapping[str, str]) -> Finding:
    from playwright.async_api import Error

    from crews.tools.browser.session import Session

    id, session = "browser.remote", Session(Guard(), 0)
    try:
        await session.start(Chromium(env), variable, env)
    except ToolFailed as error:
        return explained(id, error)
    except Error:
        refused = "The remote browser gives no private context whose requests can be intercepted."
        return Finding(id, Verdict.FAILED, refused, f"Set {variable} to a Chromium that does.")
    finally:
        await session.close()
    return Finding(id, Verdict.OK, "The remote browser answers and opens a page.")
