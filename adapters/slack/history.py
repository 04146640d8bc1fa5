"""Reading what has been said, a bounded number of pages at a time."""

from collections.abc import Awaitable, Callable
from decimal import Decimal
from functools import partial
from typing import Any

from slack_sdk.web.async_slack_response import AsyncSlackResponse

from adapters.slack.api import Api, ask

Raw = dict[str, Any]

PAGE = 200
MOST_PAGES = 10


def moment(raw: Raw) -> Decimal:
    return Decimal(raw["ts"])


async def chats(api: Api) -> list[str]:
    kinds = "public_channel,private_channel,mpim,im"
    call = partial(api.web.users_conversations, types=kinds, exclude_archived=True)
    return [chat["id"] for chat in await _pages("list the bot's chats", call, "channels")]


async def top_level(api: Api, chat: str, back_to: Decimal) -> list[Raw]:
    """Oldest first: whole pages, so that it includes some messages from before `back_to`."""
    call = partial(api.web.conversations_history, channel=chat, include_all_metadata=True)
    found = await _pages(
        "show a chat's history", call, "messages", lambda raw: moment(raw) <= back_to
    )
    return sorted(found, key=moment)


async def thread(api: Api, chat: str, root: str, **window: Any) -> list[Raw]:
    """Oldest first. Slack repeats the root on every page, whatever the window."""
    call = partial(
        api.web.conversations_replies, channel=chat, ts=root, include_all_metadata=True, **window
    )
    found = await _pages("show a thread", call, "messages")
    return sorted({raw["ts"]: raw for raw in found}.values(), key=moment)


async def _pages(
    act: str,
    call: Callable[..., Awaitable[AsyncSlackResponse]],
    field: str,
    is_enough: Callable[[Raw], bool] = lambda _: False,
) -> list[Raw]:
    found: list[Raw] = []
    cursor = None
    for _ in range(MOST_PAGES):
        answer = await ask(act, call(cursor=cursor, limit=PAGE))
        page = answer.get(field) or []
        found += page
        cursor = (answer.get("response_metadata") or {}).get("next_cursor")
        if not cursor or any(map(is_enough, page)):
            break
    return found
