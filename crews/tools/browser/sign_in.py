"""`log_in`: types a stored login into its own site's form, and submits that."""

from contextlib import suppress

from playwright.async_api import Error, Frame

from core.contracts.tools import ToolFailed
from crews.tools.browser.network import Held
from crews.tools.browser.passwords import Credential
from crews.tools.browser.session import Session

_PASSWORD = "input[type=password]:visible, input[autocomplete=current-password]:visible"
_USER = (
    "input:is(:not([type]), [type=text], [type=email], [type=tel])"
    ":not([autocomplete=current-password], [readonly]):enabled:visible"
)
_ENTRIES = "input:not([type=hidden], [type=checkbox], [type=submit], [type=button], [type=image])"
_OTHER_ENTRIES = f":is({_ENTRIES}, textarea, select):visible"
# Without a form, the nearest element that also holds another field.
_GROUP = (
    "xpath=ancestor::form[1] | ancestor::*[count(.//input[not(@type='hidden')]) > 1][1]"
    "[not(ancestor::form)]"
)


async def sign_in(session: Session, credential: Credential) -> Held | None:
    """Returns the request that it led to, if that is a sign-in and nothing else.

    Whoever stored the login has agreed to that request, so it needs no card.
    """
    frames = [frame for frame in session.page.frames if await _is_own(frame, credential)]
    if session.page.main_frame not in frames:
        raise ToolFailed(
            f"The login {credential.name} is only for {credential.site}, and this page is "
            "somewhere else. Nothing was typed."
        )
    for frame in frames:
        if await frame.locator(_PASSWORD).count():
            return await _with_password(session, frame, credential)
    for frame in frames:
        # Some sites ask for the user first, and for the password on the next page.
        user = frame.locator(_USER).and_(
            frame.locator("[type=email], [autocomplete~=username], [name*=user i], [name*=login i]")
        )
        if await user.count() == 1:
            await user.fill(credential.user)
            await user.press("Enter", no_wait_after=True)
            session.network.note("Only the user was asked for. Use log_in again for the password.")
            return None
    raise ToolFailed(f"This page has no sign-in form of {credential.site}. Go to one first.")


async def _is_own(frame: Frame, credential: Credential) -> bool:
    with suppress(Error):
        # A page's scripts cannot redefine `location`.
        return bool(frame.url) and await frame.evaluate("location.origin") == credential.site
    return False


async def _with_password(session: Session, frame: Frame, credential: Credential) -> Held | None:
    password = frame.locator(_PASSWORD).first
    group = password.locator(_GROUP)
    if await group.locator(_PASSWORD).count() > 1:
        raise ToolFailed("This form sets a password, and is no sign-in form. Nothing was typed.")
    user = group.locator(_USER)
    if has_user := await user.count() > 0:
        await user.first.fill(credential.user)
    is_plain = has_user and await group.locator(_OTHER_ENTRIES).count() == 2
    await password.fill(credential.stand_in)
    # What typing alone sends, such as a check of the password's strength, is no sign-in.
    await session.settle()
    earlier = list(session.network.held)
    await password.press("Enter", no_wait_after=True)
    await session.settle()
    new = [held for held in session.network.held if held not in earlier]
    own = [held for held in new if credential.count_in(held.request.body)]
    if is_plain and len(own) == 1 and credential.user in own[0].words:
        return own[0] if own[0].request.method == "POST" else None
    return None
