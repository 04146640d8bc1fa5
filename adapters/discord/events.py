"""What each gateway event leads to. No handler waits, so none holds up the socket."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial

from adapters.discord.cursors import Cursors, too_old
from adapters.discord.directory import Directory
from adapters.discord.menus import is_command, register_menu, take_command
from adapters.discord.parse import author_id, is_tap, parse_tap
from adapters.discord.reader import Reader
from adapters.discord.render import Payload, render_answer
from adapters.discord.rest import Rest
from core.contracts.chat import DeliveryError, Intake
from core.contracts.events import TapAnswer

_WITH_MESSAGES = (0, 2, 5, 10, 11, 12, 13)
_SECONDS_FOR_GUILDS = 2
_MOST_CHATS_OPENED = 25


class Events:
    def __init__(
        self,
        rest: Rest,
        directory: Directory,
        intake: Intake,
        cursors: Cursors,
        tasks: asyncio.TaskGroup,
    ) -> None:
        self._rest = rest
        self._directory = directory
        self._intake = intake
        self._cursors = cursors
        self._tasks = tasks
        self._awaited_guilds: set[str] = set()
        self._guilds_arrived = asyncio.Event()
        self._ready = asyncio.Event()
        self._listed: set[str] = set()
        self.reader = Reader(rest, directory, intake, cursors, tasks)
        self.taps: set[asyncio.Task[None]] = set()

    def handlers(self) -> dict[str, Callable[[Payload], None]]:
        return {
            "READY": self._on_ready,
            "RESUMED": lambda _: self._intake.connected(),
            "GUILD_CREATE": self._on_guild,
            "THREAD_LIST_SYNC": lambda raw: self._list(raw["threads"], str(raw["guild_id"])),
            "GUILD_ROLE_CREATE": lambda raw: self._directory.learn_role(raw["role"]),
            "CHANNEL_CREATE": self._on_channel,
            "CHANNEL_UPDATE": self._on_channel,
            "THREAD_CREATE": self._on_channel,
            "THREAD_UPDATE": self._on_channel,
            "MESSAGE_CREATE": self._on_message,
            "MESSAGE_UPDATE": partial(self.reader.hear, "MESSAGE_UPDATE"),
            "MESSAGE_DELETE": partial(self.reader.hear, "MESSAGE_DELETE"),
            "MESSAGE_DELETE_BULK": self._on_purge,
            "INTERACTION_CREATE": self._on_interaction,
        }

    async def catch_up_on_the_unlisted(self, users: tuple[str, ...]) -> None:
        """Discord lists neither a bot's direct chats nor archived threads."""
        await self._ready.wait()
        with suppress(TimeoutError):
            async with asyncio.timeout(_SECONDS_FOR_GUILDS):
                await self._guilds_arrived.wait()
        places = [p for p in self._cursors.places.values() if p.channel not in self._listed]
        forgotten = too_old(places, self._cursors.positions)
        for place in places:
            if place not in forgotten:
                self.reader.follow(place)
        if forgotten:
            await self._intake.save_cursors({place.channel: None for place in forgotten})
        # Otherwise a first direct message, sent while we were down, would never be found.
        for user in users[:_MOST_CHATS_OPENED]:
            with suppress(DeliveryError):
                chat = await self._rest.direct_channel(user)
                self.reader.follow(self._directory.learn_channel(chat), chat.get("last_message_id"))

    def _on_ready(self, raw: Payload) -> None:
        self.reader.went_live()
        self._awaited_guilds = {str(guild["id"]) for guild in raw.get("guilds") or ()}
        if not self._awaited_guilds:
            self._guilds_arrived.set()
        self._ready.set()
        self._intake.connected()
        application = str((raw.get("application") or {}).get("id") or self._directory.names.bot)
        self._tasks.create_task(register_menu(self._rest, application, self._intake.menu()))

    def _on_guild(self, raw: Payload) -> None:
        guild = str(raw["id"])
        if raw.get("joined_at"):
            self.reader.joined(guild, datetime.fromisoformat(raw["joined_at"]))
        for role in raw.get("roles") or ():
            self._directory.learn_role(role)
        self._list([*raw.get("channels", ()), *raw.get("threads", ())], guild)
        self._awaited_guilds.discard(guild)
        if not self._awaited_guilds:
            self._guilds_arrived.set()

    def _list(self, channels: list[Payload], guild: str) -> None:
        for channel in channels:
            place = self._directory.learn_channel(channel, guild)
            self._listed.add(place.channel)
            if channel.get("type", 0) in _WITH_MESSAGES:
                self.reader.follow(place, channel.get("last_message_id"))

    def _on_channel(self, raw: Payload) -> None:
        self._directory.learn_channel(raw)

    def _on_message(self, raw: Payload) -> None:
        if author_id(raw) != self._directory.names.bot:
            self.reader.hear("MESSAGE_CREATE", raw)
        elif raw.get("nonce"):
            self._directory.keys.put(str(raw["id"]), str(raw["nonce"]))

    def _on_purge(self, raw: Payload) -> None:
        for message in raw["ids"]:
            self.reader.hear("MESSAGE_DELETE", {**raw, "id": message})

    def _on_interaction(self, raw: Payload) -> None:
        if is_tap(raw):
            work = self._tap(raw)
        elif is_command(raw):
            work = take_command(raw, self._rest, self._directory, self._intake)
        else:
            return
        task = self._tasks.create_task(work)
        self.taps.add(task)
        task.add_done_callback(self.taps.discard)

    async def _tap(self, raw: Payload) -> None:
        async def answer(given: TapAnswer) -> None:
            await self._rest.answer(raw, render_answer(given))

        place = await self._directory.place_of(raw, seconds=1)
        await self._intake.tap(parse_tap(raw, place), answer)
