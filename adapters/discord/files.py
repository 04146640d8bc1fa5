"""Fetches people's files from Discord's file servers, which never see the bot's token."""

from contextlib import suppress

import aiohttp

from adapters.discord.rest import Refused, Rest
from core.chat.contract import TryLater, Undeliverable
from core.chat.events import Attachment
from core.wording import too_large

_TIMEOUT = aiohttp.ClientTimeout(total=120, sock_read=30)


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
