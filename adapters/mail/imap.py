"""An IMAP connection. The library blocks, so its calls run on threads."""

import asyncio
import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

from imapclient import IMAPClient, SocketTimeout
from imapclient.exceptions import CapabilityError, IMAPClientError, LoginError

from adapters.mail.credentials import refused, secret_for
from adapters.mail.servers import CONNECT_SECONDS, server_at, tls_context, unreachable
from core.base.errors import BadSetting
from core.base.wording import excerpt
from core.contracts.mailbox import Mailbox

ANSWER_SECONDS = 60


@asynccontextmanager
async def signed_in(mailbox: Mailbox, env: Mapping[str, str]) -> AsyncIterator[IMAPClient]:
    """Raises `BadSetting` or `ConnectionError`, also for what goes wrong inside the block."""
    server, secret = server_at(mailbox.imap), await secret_for(mailbox, env)
    tls = await asyncio.to_thread(tls_context, mailbox.ca_file)
    timeout, client = SocketTimeout(CONNECT_SECONDS, ANSWER_SECONDS), None
    try:
        client = await asyncio.to_thread(
            IMAPClient,
            server.host,
            server.port,
            ssl=server.has_tls,
            ssl_context=tls,
            timeout=timeout,
        )
        client.normalise_times = False
        if server.needs_starttls:
            await asyncio.to_thread(client.starttls, tls)
        await asyncio.to_thread(_log_in, client, mailbox, secret)
        yield client
    except CapabilityError as error:
        raise BadSetting(f"{server} offers no STARTTLS. Write its address as imaps://.") from error
    except LoginError as error:
        # The library has this error for a dropped line too, and a server says when it is busy.
        if any(sign in str(error) for sign in ("socket error", "[UNAVAILABLE]", "[LIMIT]")):
            raise ConnectionError(unreachable(server, error)) from error
        raise refused(mailbox, server, str(error).removeprefix("b").strip("'\"")) from error
    except (IMAPClientError, OSError) as error:
        raise ConnectionError(unreachable(server, error)) from error
    finally:
        if client:
            # A thread may still be reading, and closing would wait for it.
            with suppress(OSError):
                client.socket().shutdown(socket.SHUT_RDWR)
            with suppress(OSError):
                client.shutdown()


def _log_in(client: IMAPClient, mailbox: Mailbox, secret: str) -> None:
    if mailbox.oauth:
        client.oauth2_login(mailbox.login, secret)
    elif (mailbox.login + secret).isascii():
        client.login(mailbox.login, secret)
    else:
        client.plain_login(mailbox.login, secret)


def open_folder(client: IMAPClient, folder: str) -> dict[bytes, int]:
    """Read-only, so that nothing is marked as read."""
    try:
        return dict(client.select_folder(folder, readonly=True))
    except client.AbortError:
        raise
    except IMAPClientError as error:
        raise BadSetting(
            f"The folder {folder} cannot be opened ({excerpt(str(error), 200)}). Check the "
            "mailbox's `folder`."
        ) from error


async def wait_for_news(client: IMAPClient, seconds: float) -> None:
    """At most that long. No thread is held meanwhile."""
    if not await asyncio.to_thread(client.has_capability, "IDLE"):
        await asyncio.sleep(seconds)
        await asyncio.to_thread(client.noop)
        return
    await asyncio.to_thread(client.idle)
    loop, news, line = asyncio.get_running_loop(), asyncio.Event(), client.socket().fileno()
    loop.add_reader(line, news.set)
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await news.wait()
    finally:
        loop.remove_reader(line)
    await asyncio.to_thread(client.idle_done)
