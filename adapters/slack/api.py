"""Slack's Web API: every failure is a `DeliveryError`, and only a catch-up tries again."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from decimal import Decimal
from functools import partial
from typing import Any
from urllib.parse import urlsplit
from urllib.request import proxy_bypass

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse
from tenacity import retry, retry_if_exception_type, wait_exponential

from adapters.retrying import wait_as_asked
from core.base.urls import is_on_this_machine
from core.contracts.chat import DeliveryError, OutcomeUnknown, TryLater, Undeliverable

_TIMEOUT = aiohttp.ClientTimeout(total=30, connect=10)
Raw = dict[str, Any]

PAGE = 200
_BAD_TOKEN = {
    "account_inactive",
    "invalid_auth",
    "not_allowed_token_type",
    "not_authed",
    "token_expired",
    "token_revoked",
}
_INVITE = "Check the channel's id, and invite the bot with /invite."
_REMEDIES = {
    "channel_not_found": _INVITE,
    "not_in_channel": _INVITE,
    "is_archived": "Unarchive the channel, or choose another.",
    "restricted_action": "A workspace admin can let the bot post there.",
    "message_not_found": "The message has been deleted.",
    "user_not_in_channel": "That person has to join the channel first.",
}
_patiently = retry(
    retry=retry_if_exception_type((TryLater, OutcomeUnknown)),
    wait=wait_as_asked(wait_exponential(0.5, max=60)),
)


class Api:
    def __init__(self, token: str, url: str) -> None:
        # The SDK's default handler resends after a dropped connection, which posts twice.
        self.web = AsyncWebClient(token, base_url=url, retry_handlers=[])
        if is_on_this_machine(url) or proxy_bypass(urlsplit(url).hostname or ""):
            self.web.proxy = None

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        async with aiohttp.ClientSession(timeout=_TIMEOUT) as self.web.session:
            yield

    @asynccontextmanager
    async def request(
        self, act: str, method: str, url: str, **options: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """For the URLs that Slack hands out, which the SDK has no call for."""
        with translated(act):
            async with self.http.request(method, url, proxy=self.web.proxy, **options) as answer:
                yield answer

    @property
    def http(self) -> aiohttp.ClientSession:
        if self.web.session is None or self.web.session.closed:
            raise TryLater("The connection to Slack is down.")
        return self.web.session

    async def open_direct_chat(self, user: str) -> str:
        answer = await ask("open a direct chat", self.web.conversations_open(users=user))
        return str((answer.get("channel") or {}).get("id") or "")

    async def list_chats(self) -> list[str]:
        kinds = "public_channel,private_channel,mpim,im"
        call = partial(self.web.users_conversations, types=kinds, exclude_archived=True)
        chats = await _pages("list the bot's chats", call, "channels", patient=True)
        return [chat["id"] for chat in chats]

    async def read_history(
        self, chat: str, back_to: Decimal, *, patient: bool = False
    ) -> list[Raw]:
        """Oldest first: whole pages, so that it includes some messages from before `back_to`."""
        call = partial(self.web.conversations_history, channel=chat, include_all_metadata=True)
        found = await _pages(
            "show a chat's history",
            call,
            "messages",
            lambda raw: moment(raw) <= back_to,
            patient=patient,
        )
        return sorted(found, key=moment)

    async def read_replies(
        self, chat: str, root: str, *, patient: bool = False, **window: Any
    ) -> list[Raw]:
        """Oldest first. Slack repeats the root on every page, whatever the window."""
        call = partial(
            self.web.conversations_replies,
            channel=chat,
            ts=root,
            include_all_metadata=True,
            **window,
        )
        found = await _pages("show a thread", call, "messages", patient=patient)
        return sorted({raw["ts"]: raw for raw in found}.values(), key=moment)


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


def moment(raw: Raw) -> Decimal:
    return Decimal(raw["ts"])


async def _pages(
    act: str,
    call: Callable[..., Awaitable[AsyncSlackResponse]],
    field: str,
    is_enough: Callable[[Raw], bool] = lambda _: False,
    *,
    patient: bool,
) -> list[Raw]:
    """`patient` repeats a page that failed. Begun afresh, a long read meets the same limit."""

    async def read(cursor: str | None) -> Raw:
        return await ask(act, call(cursor=cursor, limit=PAGE))

    found: list[Raw] = []
    cursor = None
    while True:
        answer = await (_patiently(read) if patient else read)(cursor)
        page = answer.get(field) or []
        found += page
        cursor = (answer.get("response_metadata") or {}).get("next_cursor")
        if not cursor or any(map(is_enough, page)):
            return found


class TokenRefused(TryLater):
    """Posts wait, because they will go through once an operator has replaced the token."""


class Refused(Undeliverable):
    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


@contextmanager
def translated(act: str, token: str = "SLACK_BOT_TOKEN") -> Iterator[None]:
    """`act` completes "Slack would not ...".

    aiohttp's errors are not chained, because they carry the request's headers and signed URLs.
    """
    try:
        yield
    except SlackApiError as error:
        answer = error.response
        if isinstance(answer, aiohttp.ClientResponse):
            raise failure(act, answer.status, answer.headers, {}, token) from None
        body = answer.data if isinstance(answer.data, dict) else {}
        raise failure(act, answer.status_code, answer.headers, body, token) from error
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
        raise TryLater(f"Slack could not be reached to {act}. Check the network.") from None
    except (aiohttp.ClientError, OSError):
        raise _no_answer(act) from None
    except AttributeError as error:
        # The SDK takes every body for a JSON object, and trips over a proxy's plain text.
        if error.name != "get" or not isinstance(error.obj, str | list):
            raise
        raise _no_answer(act) from None


def _no_answer(act: str) -> OutcomeUnknown:
    return OutcomeUnknown(f"Slack was asked to {act}, and gave no answer.")


def failure(
    act: str,
    status: int,
    headers: Mapping[str, str],
    body: Mapping[str, Any],
    token: str = "SLACK_BOT_TOKEN",
) -> DeliveryError:
    code = str(body.get("error") or f"HTTP {status}")
    if status == 429 or code in ("ratelimited", "rate_limited"):
        wait = headers.get("Retry-After", "")
        seconds = float(wait) if wait.replace(".", "", 1).isdecimal() else None
        return TryLater(f"Slack is limiting requests, and would not {act} yet.", seconds)
    if status == 503 or code in ("service_unavailable", "request_timeout", "team_added_to_org"):
        return TryLater(f"Slack is unavailable, and could not {act} yet.")
    unexplained = status == 200 and not body.get("error")
    if status >= 500 or unexplained or code in ("fatal_error", "internal_error"):
        return OutcomeUnknown(f"Slack failed while trying to {act} ({code}).")
    if code in _BAD_TOKEN:
        return TokenRefused(
            f"Slack refused {token} ({code}). Copy it again from the Slack app's settings."
        )
    remedy = _REMEDIES.get(code, "")
    if code == "missing_scope":
        remedy = f"Add the {body.get('needed') or 'missing'} scope and reinstall the app."
    return Refused(f"Slack would not {act} ({code}). {remedy}".strip(), code)
