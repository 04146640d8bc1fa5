"""Reads the event out of a webhook whose signature has been checked."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import parse_qsl

from core.base.codec import Json
from core.base.decoding import well_formed
from core.base.errors import BadRequest
from core.base.masking import Masker
from core.base.webhook_signatures import Headers, standard_header
from core.contracts.triggers import Trigger
from core.engine.templates import BadTemplate, render

_MOST_FORM_FIELDS = 100
# Whoever has these can act as Slack, or post in its chat.
_SLACKS_OWN = ("token", "response_url", "response_urls")


@dataclass(frozen=True, kw_only=True)
class Event:
    key: str
    """The same for each delivery of this event. Only what is signed goes into it."""
    payload: Any
    is_ping: bool = False
    """It is about the webhook itself."""
    challenge: str | None = None
    """What the sender wants to hear back before it sends events."""
    author: str = ""
    """The Slack user or bot that caused it."""
    by_bot: bool = False


def read_event(scheme: str, headers: Headers, body: bytes) -> Event:
    """Raises `BadRequest`."""
    payload = _decoded(scheme, body)
    event = Event(key=hashlib.sha256(body).hexdigest(), payload=payload)
    fields = _object(payload)
    if scheme == "github":
        # Its delivery id is not signed, so a repeat could carry a new one.
        return replace(event, is_ping="zen" in fields or headers.get("x-github-event") == "ping")
    if scheme == "stripe":
        # A retry's body differs, at least in pending_webhooks.
        return replace(event, key=_text(fields, "id") or event.key)
    if scheme == "slack":
        return _from_slack(event, fields)
    return replace(event, key=standard_header(headers, "id"))


def _decoded(scheme: str, body: bytes) -> Any:
    """By its look, because no scheme signs the content type."""
    with suppress(ValueError, RecursionError):
        if scheme not in ("github", "slack") or body.lstrip().startswith((b"{", b"[")):
            return json.loads(body)
        form = dict(
            parse_qsl(
                body.decode(),
                keep_blank_values=True,
                strict_parsing=True,
                max_num_fields=_MOST_FORM_FIELDS,
            )
        )
        if "payload" in form:
            return json.loads(form["payload"])
        if form and scheme == "slack":
            return form
    raise BadRequest("The body cannot be read as JSON. Send the event as application/json.")


def _from_slack(event: Event, fields: Json) -> Event:
    kind, inner = fields.get("type"), _object(fields.get("event"))
    # An edit or a deletion has the message one level down.
    message = _object(inner.get("message") or inner.get("previous_message") or inner)
    author = _text(message, "user") or _text(message, "user_id") or _text(message, "bot_id")
    installed = fields.get("authorizations")
    accounts = map(_object, installed if isinstance(installed, list) else ())
    apps_own = any(one.get("is_bot") and one.get("user_id") == author for one in accounts)
    return Event(
        key=_text(fields, "event_id") or event.key,
        payload={name: value for name, value in fields.items() if name not in _SLACKS_OWN},
        is_ping=kind == "app_rate_limited" or "ssl_check" in fields,
        challenge=well_formed(_text(fields, "challenge")) if kind == "url_verification" else None,
        author=author,
        by_bot=apps_own or bool(message.get("bot_id")) or message.get("subtype") == "bot_message",
    )


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _text(fields: Json, name: str) -> str:
    return value if isinstance(value := fields.get(name), str) else ""


def is_wanted(trigger: Trigger, payload: Any) -> bool:
    """Raises `BadTemplate`."""
    # Jinja takes no variable named self, and Jira's payloads have that field.
    fields = {name: value for name, value in _object(payload).items() if name != "self"}
    value = render(trigger.when or "true", {"payload": payload} | fields)
    if not isinstance(value, str):
        return bool(value)
    if (word := value.strip().lower()) not in ("true", "false", ""):
        raise BadTemplate("it gives text, and not true or false")
    return word == "true"


def payload_text(masker: Masker, payload: Any) -> str:
    """Raises `BadRequest`."""
    try:
        # Indented, a deeply nested megabyte would become hundreds.
        return well_formed(json.dumps(masker.mask_json(payload), ensure_ascii=False))
    except RecursionError as error:
        raise BadRequest("The body is nested too deeply. Send a flatter one.") from error
