"""The SDK's `Bot`, set up for a loop of our own."""

import asyncio
from functools import partial
from typing import Any, cast

import httpx
from telegram import Bot
from telegram.request import BaseRequest, HTTPXRequest

from adapters.client_pool import ClientPool
from adapters.telegram.errors import keep_tokens_out_of_logs
from adapters.telegram.parse import Payload

_READ_SECONDS = 30
_MOST_REQUESTS = 256


class _Requests(BaseRequest):
    def __init__(self) -> None:
        make = partial(
            HTTPXRequest,
            # Telegram cannot tell us afterwards whether a post arrived: patience saves duplicates.
            connect_timeout=10,
            read_timeout=_READ_SECONDS,
            write_timeout=30,
            media_write_timeout=120,
            httpx_kwargs={"verify": httpx.create_ssl_context()},
        )
        self._spares = ClientPool(make, HTTPXRequest.shutdown)
        self._slots = asyncio.Semaphore(_MOST_REQUESTS)
        self._closed = False

    @property
    def read_timeout(self) -> float:
        return _READ_SECONDS

    async def initialize(self) -> None:
        self._closed = False

    async def shutdown(self) -> None:
        self._closed = True
        await self._spares.close()

    async def do_request(self, *given: Any, **named: Any) -> tuple[int, bytes]:
        async with self._slots:
            if self._closed:
                raise RuntimeError("The connection to Telegram has been closed.")
            async with self._spares.borrowed() as request:
                return await request.do_request(*given, **named)


class Client(Bot):
    """Never `initialize` it: that puts a refused token into the error's text."""

    def __init__(self, token: str, server: str) -> None:
        keep_tokens_out_of_logs()
        request = _Requests()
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
