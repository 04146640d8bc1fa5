"""The adapter that core sees."""

import asyncio
from contextlib import suppress
from datetime import datetime

import aiohttp

from adapters.discord import render, session
from adapters.discord.cursors import load_cursors
from adapters.discord.directory import Directory
from adapters.discord.events import Events
from adapters.discord.menus import anchored
from adapters.discord.poster import Poster
from adapters.discord.rest import Refused, Rest
from adapters.discord.settings import Settings
from core.base.files import File
from core.base.wording import too_large
from core.contracts.addresses import Address, Thread
from core.contracts.cards import Card
from core.contracts.chat import ChatAdapter, Intake, Posted, TryLater, Undeliverable
from core.contracts.events import Attachment, Quote
from core.contracts.menus import is_from_menu

_SECONDS_FOR_LAST_TAPS = 15

_TIMEOUT = aiohttp.ClientTimeout(total=120, sock_read=30)


class DiscordAdapter(ChatAdapter):
    _rest: Rest
    _directory: Directory
    _poster: Poster

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    async def listen(self, intake: Intake) -> None:
        async with session.new_client(self._settings) as client:
            self._rest = Rest(client.http)
            self._directory = Directory(self._rest, await session.sign_in(client, self._settings))
            gateway = await session.find_gateway(self._rest, self._settings)
            cursors = await load_cursors(intake)
            self._directory.places.update(cursors.places)
            try:
                async with asyncio.TaskGroup() as tasks:
                    events = Events(self._rest, self._directory, intake, cursors, tasks)
                    self._poster = Poster(self._rest, self._directory, events.reader.follow)
                    tasks.create_task(events.catch_up_on_the_unlisted(self._settings.allowed_users))
                    pinned = bool(self._settings.gateway_url)
                    try:
                        await session.hear(
                            client, gateway, events.handlers(), intake.disconnected, pinned=pinned
                        )
                    except ConnectionError as error:
                        # History has the messages, but a tap never comes again.
                        if events.taps:
                            intake.disconnected(str(error))
                            await asyncio.wait(events.taps, timeout=_SECONDS_FOR_LAST_TAPS)
                        raise
            except ExceptionGroup as group:
                raise group.exceptions[0] from group.exceptions[0].__cause__

    def fits(self, card: Card) -> bool:
        return render.fits(card)

    async def post(self, to: Thread, card: Card, key: str) -> Posted:
        return await self._poster.post(anchored(to), card, key)

    async def upload(self, to: Thread, file: File, key: str) -> Posted:
        return await self._poster.upload(anchored(to), file, key)

    async def edit(self, where: Thread, post: str, card: Card) -> None:
        await self._poster.edit(anchored(where), post, card)

    async def find(self, where: Thread, key: str, since: datetime) -> Posted | None:
        return await self._poster.find(anchored(where), key, since)

    async def react(self, where: Thread, message: str) -> None:
        if not is_from_menu(message):
            await self._poster.react(anchored(where), message)

    async def direct_chat(self, user: str) -> Address:
        return self._directory.learn_channel(await self._rest.direct_channel(user)).address

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        return await download(self._rest, attachment, limit)

    async def read_thread(self, thread: Thread, before: str, limit: int) -> list[Quote]:
        if is_from_menu(before):
            return []
        return await self._poster.read_thread(anchored(thread), before, limit)


async def download(rest: Rest, attachment: Attachment, limit: int) -> bytes:
    if (attachment.size or 0) > limit:
        raise _too_large(attachment, limit)
    channel, message, file, url = attachment.handle.split(" ", 3)
    data = await _fetch(url, attachment, limit)
    # The URL expires. Reading the message again gives a new one.
    if data is None and (fresh := await _fresh_url(rest, channel, message, file)):
        data = await _fetch(fresh, attachment, limit)
    if data is None:
        raise Undeliverable(f"Discord no longer has {attachment.name}. Send it again.")
    return data


async def _fresh_url(rest: Rest, channel: str, message: str, file: str) -> str | None:
    with suppress(Refused):
        raw = await rest.message(channel, message)
        for part in (raw, *(copy["message"] for copy in raw.get("message_snapshots") or ())):
            for attachment in part.get("attachments") or ():
                if str(attachment["id"]) == file:
                    return str(attachment["url"])
    return None


async def _fetch(url: str, attachment: Attachment, limit: int) -> bytes | None:
    try:
        async with (
            aiohttp.ClientSession(timeout=_TIMEOUT) as session,
            session.get(url, allow_redirects=False) as response,
        ):
            if response.status == 429 or response.status >= 500:
                raise TryLater(f"Discord cannot hand over {attachment.name} just now.")
            if response.status != 200:
                return None
            if response.content_type == "text/html" and "html" not in attachment.media_type:
                raise Undeliverable(
                    f"Discord sent a web page in place of {attachment.name}. "
                    "Check that no proxy blocks cdn.discordapp.com, and send the file again."
                )
            data = bytearray()
            async for chunk in response.content.iter_any():
                data += chunk
                if len(data) > limit:
                    raise _too_large(attachment, limit)
            return bytes(data)
    except (aiohttp.ClientError, OSError):
        # The error may quote the signed URL.
        raise TryLater(f"The download of {attachment.name} from Discord broke off.") from None


def _too_large(attachment: Attachment, limit: int) -> Undeliverable:
    return Undeliverable(too_large(attachment.name, limit))
