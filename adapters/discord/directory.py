"""What this connection has learned about channels, threads, roles and recent messages."""

from typing import Generic, TypeVar

from adapters.discord.parse import Names, Place, parse_place
from adapters.discord.render import Payload
from adapters.discord.rest import Rest
from core.contracts.chat import DeliveryError

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """A mapping that forgets its oldest entries."""

    def __init__(self, size: int = 2000) -> None:
        self._size = size
        self._entries: dict[str, Value] = {}

    def get(self, key: str) -> Value | None:
        return self._entries.get(key)

    def pop(self, key: str) -> Value | None:
        return self._entries.pop(key, None)

    def put(self, key: str, value: Value) -> None:
        self._entries[key] = value
        if len(self._entries) > self._size:
            del self._entries[next(iter(self._entries))]


class Directory:
    def __init__(self, rest: Rest, bot: str) -> None:
        self._rest = rest
        self.names = Names(bot)
        self.places: dict[str, Place] = {}
        self.texts: Recent[str] = Recent()
        """People's messages, by id."""
        self.keys: Recent[str] = Recent()
        """The keys of our own posts, by id."""

    def learn_channel(self, channel: Payload, guild: str = "") -> Place:
        place = parse_place(channel, guild)
        self.places[place.channel] = place
        if channel.get("name"):
            self.names.by_id[place.channel] = channel["name"]
        return place

    def learn_role(self, role: Payload) -> None:
        self.names.by_id[str(role["id"])] = role.get("name", "")
        if (role.get("tags") or {}).get("bot_id") == self.names.bot:
            self.names.bot_roles.add(str(role["id"]))

    async def look_up(self, channel: str, guild: str = "", seconds: float = 5) -> Place | None:
        if channel in self.places:
            return self.places[channel]
        try:
            return self.learn_channel(await self._rest.channel(channel, seconds), guild)
        except DeliveryError:
            return None

    async def place_of(self, event: Payload, seconds: float = 5) -> Place:
        channel = str(event.get("channel_id") or event["channel"]["id"])
        guild = str(event.get("guild_id") or "")
        if not guild:
            return self.places.setdefault(channel, Place(channel))
        if channel not in self.places and "type" in (event.get("channel") or {}):
            return self.learn_channel(event["channel"], guild)
        # A thread that is taken for a channel still gets its answer, as a reply.
        return await self.look_up(channel, guild, seconds) or Place(channel, guild)
