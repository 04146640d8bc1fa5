"""Slack's failures, translated into what the caller should do about them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError

from core.contracts.chat import DeliveryError, OutcomeUnknown, TryLater, Undeliverable

_BAD_TOKEN = {
    "account_inactive",
    "invalid_auth",
    "not_allowed_token_type",
    "not_authed",
    "token_expired",
    "token_revoked",
}
_INVITE = "Check the channel's id, and invite the bot with /invite."
_REMEDIES = {
    "channel_not_found": _INVITE,
    "not_in_channel": _INVITE,
    "is_archived": "Unarchive the channel, or choose another.",
    "restricted_action": "A workspace admin can let the bot post there.",
    "message_not_found": "The message has been deleted.",
    "user_not_in_channel": "That person has to join the channel first.",
}


class TokenRefused(TryLater):
    """Posts wait, because they will go through once an operator has replaced the token."""


class Refused(Undeliverable):
    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


@contextmanager
def translated(act: str, token: str = "SLACK_BOT_TOKEN") -> Iterator[None]:
    """`act` completes "Slack would not ...".

    aiohttp's errors are not chained, because they carry the request's headers and signed URLs.
    """
    try:
        yield
    except SlackApiError as error:
        answer = error.response
        if isinstance(answer, aiohttp.ClientResponse):
            raise failure(act, answer.status, answer.headers, {}, token) from None
        body = answer.data if isinstance(answer.data, dict) else {}
        raise failure(act, answer.status_code, answer.headers, body, token) from error
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
        raise TryLater(f"Slack could not be reached to {act}. Check the network.") from None
    except (aiohttp.ClientError, OSError):
        raise _no_answer(act) from None
    except AttributeError as error:
        # The SDK takes every body for a JSON object, and trips over a proxy's plain text.
        if error.name != "get" or not isinstance(error.obj, str | list):
            raise
        raise _no_answer(act) from None


def _no_answer(act: str) -> OutcomeUnknown:
    return OutcomeUnknown(f"Slack was asked to {act}, and gave no answer.")


def failure(
    act: str,
    status: int,
    headers: Mapping[str, str],
    body: Mapping[str, Any],
    token: str = "SLACK_BOT_TOKEN",
) -> DeliveryError:
    code = str(body.get("error") or f"HTTP {status}")
    if status == 429 or code in ("ratelimited", "rate_limited"):
        wait = headers.get("Retry-After", "")
        seconds = float(wait) if wait.replace(".", "", 1).isdecimal() else None
        return TryLater(f"Slack is limiting requests, and would not {act} yet.", seconds)
    if status == 503 or code in ("service_unavailable", "request_timeout", "team_added_to_org"):
        return TryLater(f"Slack is unavailable, and could not {act} yet.")
    unexplained = status == 200 and not body.get("error")
    if status >= 500 or unexplained or code in ("fatal_error", "internal_error"):
        return OutcomeUnknown(f"Slack failed while trying to {act} ({code}).")
    if code in _BAD_TOKEN:
        return TokenRefused(
            f"Slack refused {token} ({code}). Copy it again from the Slack app's settings."
        )
    remedy = _REMEDIES.get(code, "")
    if code == "missing_scope":
        remedy = f"Add the {body.get('needed') or 'missing'} scope and reinstall the app."
    return Refused(f"Slack would not {act} ({code}). {remedy}".strip(), code)
