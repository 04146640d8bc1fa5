"""The SDK's `Bot`, set up for a loop of our own."""

from typing import cast

from telegram import Bot
from telegram.request import HTTPXRequest

from adapters.telegram.errors import keep_tokens_out_of_logs
from adapters.telegram.parse import Payload


class Client(Bot):
    """Never `initialize` it: that puts a refused token into the error's text."""

    def __init__(self, token: str, server: str) -> None:
        keep_tokens_out_of_logs()
        # Telegram cannot tell us afterwards whether a post arrived, so patience saves duplicates.
        request = HTTPXRequest(
            connect_timeout=10, read_timeout=30, write_timeout=30, media_write_timeout=120
        )
        super().__init__(
            token,
            base_url=f"{server}/bot",
            base_file_url=f"{server}/file/bot",
            request=request,
            get_updates_request=request,
        )

    async def raw_updates(self, offset: int | None, limit: int, wait: int) -> list[Payload]:
        # `get_updates` fails as a whole on one update that the SDK cannot model, and Telegram
        # would serve that update again for a day.
        wanted = ["message", "edited_message", "callback_query"]
        query = {"offset": offset, "limit": limit, "timeout": wait, "allowed_updates": wanted}
        return cast(list[Payload], await self._post("getUpdates", query))
