"""The adapter that core sees."""

import asyncio
from datetime import datetime

from adapters.discord import files, render, session
from adapters.discord.cursors import load_cursors
from adapters.discord.directory import Directory
from adapters.discord.events import Events
from adapters.discord.menus import anchored
from adapters.discord.posting import Poster
from adapters.discord.rest import Rest
from adapters.discord.settings import Settings
from core.chat.addresses import Address, Thread
from core.chat.cards import Card
from core.chat.contract import Intake, Posted, Undeliverable
from core.chat.events import Attachment, Quote
from core.chat.menus import is_from_menu
from core.files import File

_SECONDS_FOR_LAST_TAPS = 15


class DiscordAdapter:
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

    async def whisper(self, where: Thread, user: str, card: Card) -> None:
        raise Undeliverable("Discord cannot show a post to one person. Use a direct message.")

    async def direct_chat(self, user: str) -> Address:
        return self._directory.learn_channel(await self._rest.direct_channel(user)).address

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        return await files.download(self._rest, attachment, limit)

    async def read_thread(self, thread: Thread, before: str, limit: int) -> list[Quote]:
        if is_from_menu(before):
            return []
        return await self._poster.read_thread(anchored(thread), before, limit)
