"""The SDK's errors, translated into what the caller should do, and kept free of the token."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import httpx
from telegram.error import (
    BadRequest,
    ChatMigrated,
    Forbidden,
    InvalidToken,
    RetryAfter,
    TelegramError,
)

from core.contracts.addresses import Address
from core.contracts.chat import DeliveryError, Moved, OutcomeUnknown, TryLater, Undeliverable

_TOKEN_IN_URL = re.compile(r"(?<=bot)\d+(?::|%3A)[\w-]+", re.IGNORECASE)
# The RuntimeError is the SDK's refusal to use a client that has been closed.
_NEVER_SENT = (
    httpx.ConnectError,
    httpx.ConnectTimeout,
    httpx.PoolTimeout,
    httpx.ProxyError,
    ConnectionAbortedError,
    RuntimeError,
)


def keep_tokens_out_of_logs() -> None:
    """The token is part of every URL, and these loggers write URLs and error pages."""
    for name in ("httpx", "telegram.Bot", "telegram.request.BaseRequest"):
        logging.getLogger(name).addFilter(_mask_record)


def _mask_record(record: logging.LogRecord) -> bool:
    message = record.getMessage()
    if _TOKEN_IN_URL.search(message):
        record.msg, record.args = _masked(message), ()
    return True


def _masked(text: str) -> str:
    return _TOKEN_IN_URL.sub("[token]", text)


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except TelegramError as error:
        # The original can quote a proxy's error page, and with it the URL.
        raise translate(error) from None


def translate(error: TelegramError) -> DeliveryError:
    reason = _masked(error.message)[:200].rstrip(". ")
    match error:
        case ChatMigrated():
            return Moved(Address("telegram", str(error.new_chat_id)))
        case RetryAfter():
            wait = error.retry_after
            seconds = wait.total_seconds() if isinstance(wait, timedelta) else wait
            return TryLater(f"Telegram asked for a pause of {seconds:g} s.", seconds)
        case Forbidden():
            return Undeliverable(
                f"Telegram refused ({reason}). Add the bot to the group again, "
                "or have the person open its chat and press Start."
            )
        case InvalidToken() if "unauthorized" in reason.lower():
            # What waits to be sent must outlast the replacing of a token.
            return TryLater("Telegram refused TELEGRAM_BOT_TOKEN. Get a new one from @BotFather.")
        case BadRequest() | InvalidToken():
            return Undeliverable(f"Telegram refused the request ({reason}).")
    if isinstance(error.__cause__, _NEVER_SENT):
        return TryLater("Telegram cannot be reached. Check the network and TELEGRAM_API_URL.")
    # The SDK keeps no status code, so these are known only by their wording.
    if "too many requests" in reason.lower():
        return TryLater("Telegram asked for a pause.")
    if "service unavailable" in reason.lower():
        return TryLater("Telegram is unavailable.")
    if "too large" in reason.lower():
        return Undeliverable("Telegram refused the file as too large. Its limit is 50 MB.")
    return OutcomeUnknown(f"Telegram gave no clear answer ({reason}).")
