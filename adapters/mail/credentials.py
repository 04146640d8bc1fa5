"""A mailbox's password, or an OAuth access token that is kept until shortly before it runs out."""

import time
from collections.abc import Mapping
from typing import Any

from adapters.proxies import proxy_for
from core.base.errors import BadSetting
from core.base.wording import excerpt
from core.contracts.mailbox import Mailbox, OAuth

GOOGLE_TOKEN_URL = "https://oauth2.googleapis.com/token"
_MICROSOFT_TOKEN_URL = "https://login.microsoftonline.com/{}/oauth2/v2.0/token"
_MICROSOFT_SCOPE = "https://outlook.office365.com/.default"
_MARGIN_SECONDS = 120
_tokens: dict[OAuth, tuple[str, float, list[str | None]]] = {}


def _variable(name: str | None, env: Mapping[str, str]) -> str:
    if not (value := env.get(name or "")):
        raise BadSetting(f"{name} is not set. `countersign setup` asks for it, or add it to .env.")
    return value


async def secret_for(mailbox: Mailbox, env: Mapping[str, str]) -> str:
    """Raises `BadSetting`, or `ConnectionError` if the provider may answer later."""
    if (oauth := mailbox.oauth) is None:
        return _variable(mailbox.password_variable, env)
    secrets = [env.get(name) for name in mailbox.variables]
    token, until, given_for = _tokens.get(oauth, ("", 0.0, []))
    if time.time() < until and given_for == secrets:
        return token
    if oauth.tenant:
        grant = {"grant_type": "client_credentials", "scope": _MICROSOFT_SCOPE}
    else:
        refresh_token = _variable(oauth.refresh_token_variable, env)
        grant = {"grant_type": "refresh_token", "refresh_token": refresh_token}
    answer = await request_token(oauth, env, grant)
    life = float(answer.get("expires_in", 0)) - _MARGIN_SECONDS
    _tokens[oauth] = (str(answer["access_token"]), time.time() + life, secrets)
    return _tokens[oauth][0]


async def request_token(
    oauth: OAuth, env: Mapping[str, str], grant: Mapping[str, str]
) -> dict[str, Any]:
    import aiohttp

    usual = _MICROSOFT_TOKEN_URL.format(oauth.tenant) if oauth.tenant else GOOGLE_TOKEN_URL
    url, secret = oauth.token_url or usual, _variable(oauth.client_secret_variable, env)
    form = {"client_id": oauth.client_id, "client_secret": secret, **grant}
    try:
        async with aiohttp.request(
            "POST",
            url,
            data=form,
            proxy=proxy_for(url),
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(total=30),
        ) as response:
            answer = dict(await response.json())
    except (aiohttp.ClientError, TimeoutError, ValueError, TypeError) as error:
        # The error may quote a proxy's password.
        raise ConnectionError(f"{url} gave no token. Check the network.") from error
    if "access_token" in answer:
        return answer
    why = excerpt(str(answer.get("error_description") or answer.get("error")), 200).rstrip(".")
    if response.status >= 500 or response.status == 429:
        raise ConnectionError(f"{url} gave no token ({why}).")
    raise BadSetting(
        f"{url} refused to give a token ({why}). Check the app's id and secret, or connect the "
        "mailbox again with `countersign setup`."
    )


def refused(mailbox: Mailbox, server: object, reason: object) -> BadSetting:
    """A token that was refused is not offered again."""
    if mailbox.oauth:
        _tokens.pop(mailbox.oauth, None)
        remedy = "Check that the app may use this mailbox, and that IMAP and SMTP are switched on."
    else:
        remedy = f"Check {mailbox.password_variable}. Some providers want an app password."
    return BadSetting(f"{server} refused {mailbox.login} ({excerpt(str(reason), 200)}). {remedy}")
