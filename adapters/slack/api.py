"""Slack's Web API, one attempt a call."""

from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit
from urllib.request import proxy_bypass

import aiohttp
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from adapters.slack.errors import translated
from core.contracts.chat import TryLater

_TIMEOUT = aiohttp.ClientTimeout(total=30, connect=10)


class Api:
    def __init__(self, token: str, url: str) -> None:
        # The SDK's default handler resends after a dropped connection, which posts twice.
        self.web = AsyncWebClient(token, base_url=url, retry_handlers=[])
        host = urlsplit(url).hostname or ""
        if host in ("127.0.0.1", "::1", "localhost") or proxy_bypass(host):
            self.web.proxy = None

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        async with aiohttp.ClientSession(timeout=_TIMEOUT) as self.web.session:
            yield

    @property
    def http(self) -> aiohttp.ClientSession:
        if self.web.session is None or self.web.session.closed:
            raise TryLater("The connection to Slack is down.")
        return self.web.session


async def ask(act: str, call: Awaitable[AsyncSlackResponse]) -> dict[str, Any]:
    with translated(act):
        answer = await call
    return answer.data if isinstance(answer.data, dict) else {}


def belongs_to_slack(url: str, api_url: str) -> bool:
    """A payload can name any URL, as a linked Google document does. Only these get a request."""
    try:
        parts, api = urlsplit(url), urlsplit(api_url)
    except ValueError:
        return False
    host = parts.hostname or ""
    if parts.scheme == "https" and host.endswith((".slack.com", ".slack-gov.com")):
        return True
    return (parts.scheme, host) == (api.scheme, api.hostname)
