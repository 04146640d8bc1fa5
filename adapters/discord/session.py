"""One gateway session: signing in, hearing raw events, and resuming after a short break.

discord.py's `Client.connect` would start new sessions unasked and hide the gap between them.
Here a lost session is an error, so the supervisor backs off and the next adapter catches up.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

import aiohttp
import discord
import yarl
from discord.gateway import DiscordWebSocket, ReconnectWebSocket
from discord.http import Route

from adapters.discord.render import Payload
from adapters.discord.rest import Refused, Rest, single_attempt, translated
from adapters.discord.settings import TOKEN_REMEDY, Settings
from core.base.errors import BadSetting

_CONNECT_SECONDS = 30
_SECONDS_BETWEEN_RESUMES = 5
_SPARE_SESSIONS = 10
_BAD_TOKEN = f"Discord refused DISCORD_BOT_TOKEN. {TOKEN_REMEDY}"
_LASTING_CLOSES = {
    4004: _BAD_TOKEN,
    4011: "The bot is in too many Discord servers for one connection. Use a bot of its own.",
    4014: "Discord does not let the bot read messages. In the developer portal, on the Bot page, "
    "switch on Message Content Intent, then start again.",
}


def new_client(settings: Settings) -> discord.Client:
    # Below this level the SDK logs whole messages, and the tokens of taps.
    logging.getLogger("discord").setLevel(logging.WARNING)
    discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False
    return discord.Client(
        intents=discord.Intents(guilds=True, messages=True, message_content=True),
        heartbeat_timeout=settings.longest_silence,
        http_trace=single_attempt(),
        max_ratelimit_timeout=30,
    )


async def sign_in(client: discord.Client, settings: Settings) -> str:
    """Returns the bot's user id."""
    Route.BASE = settings.api_url
    try:
        with translated():
            async with asyncio.timeout(_CONNECT_SECONDS):
                user = await client.http.static_login(settings.token)
    except discord.LoginFailure as error:
        raise BadSetting(_BAD_TOKEN) from error
    except Refused as error:
        if error.status != 404:
            raise
        user = None
    if not isinstance(user, dict):
        raise BadSetting("DISCORD_API_URL does not lead to Discord's API. It ends in /api/v10.")
    return str(user["id"])


async def find_gateway(rest: Rest, settings: Settings) -> yarl.URL:
    if settings.gateway_url:
        return yarl.URL(settings.gateway_url)
    offer = await rest.call(Route("GET", "/gateway/bot"))
    if offer.get("session_start_limit", {}).get("remaining", _SPARE_SESSIONS) < _SPARE_SESSIONS:
        raise ConnectionError(
            "The bot has nearly used up today's Discord connections, and past that Discord resets "
            "its token. It connects again when the count is renewed."
        )
    return yarl.URL(offer["url"])


async def hear(
    client: discord.Client,
    gateway: yarl.URL,
    handlers: Mapping[str, Callable[[Payload], None]],
    interrupted: Callable[[str], None],
    *,
    pinned: bool,
) -> None:
    """Call the handlers until the session is lost. A `pinned` gateway is resumed on as well."""
    # Left alone, the SDK's fallback is the real Discord, whatever the settings say.
    DiscordWebSocket.DEFAULT_GATEWAY = gateway
    # In place of the SDK's parsers, which fill caches that nothing here reads.
    client._connection.parsers = dict(handlers)
    socket = await _open(client, gateway, None)
    next_resume = 0.0
    try:
        while True:
            try:
                await socket.poll_event()
            except ReconnectWebSocket as request:
                if not (request.resume and socket.session_id) or time.monotonic() < next_resume:
                    raise ConnectionError("The connection to Discord was lost.") from None
                next_resume = time.monotonic() + _SECONDS_BETWEEN_RESUMES
                interrupted("The connection to Discord was interrupted.")
                socket = await _open(client, gateway if pinned else socket.gateway, socket)
    except discord.ConnectionClosed as closed:
        if closed.code in _LASTING_CLOSES:
            raise BadSetting(_LASTING_CLOSES[closed.code]) from closed
        raise ConnectionError(f"Discord closed the connection ({closed.code}).") from closed
    finally:
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                await socket.close(1000)


async def _open(
    client: discord.Client, gateway: yarl.URL, previous: DiscordWebSocket | None
) -> DiscordWebSocket:
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            return await DiscordWebSocket.from_client(
                client,
                gateway=gateway,
                initial=True,
                resume=previous is not None,
                session=previous.session_id if previous else None,
                sequence=previous.sequence if previous else None,
            )
    except (aiohttp.ClientError, OSError, ReconnectWebSocket) as error:
        raise ConnectionError("Discord's gateway cannot be reached. Check the network.") from error
