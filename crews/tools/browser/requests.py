"""A request that a page wants to make: whether it changes something, and how a card words it."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from email import message_from_bytes, policy
from email.message import Message
from urllib.parse import parse_qsl

import httpx

SOCKET_MESSAGE = "WebSocket"

_READING = ("GET", "HEAD", "OPTIONS")
_OVERRIDES = ("x-http-method-override", "x-http-method", "x-method-override")
_ANALYTICS_HOSTS = (
    *("google-analytics.com", "analytics.google.com", "doubleclick.net", "googletagmanager.com"),
    *("segment.io", "mixpanel.com", "amplitude.com", "hotjar.com", "hotjar.io", "clarity.ms"),
    *("nr-data.net", "ingest.sentry.io", "plausible.io", "cloudflareinsights.com"),
)
_ANALYTICS_PATH = re.compile(r"/(?:analytics|telemetry|beacon|rum|g/collect|matomo\.php)/?$")


@dataclass(frozen=True, kw_only=True)
class Request:
    method: str
    url: httpx.URL
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    body: bytes = field(default=b"", repr=False)

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers.items() if key.lower() == name), "")

    @property
    def site(self) -> str:
        return site_of(self.url)

    @property
    def name(self) -> str:
        return f"{self.method} {self.site}{self.url.raw_path.decode().partition('?')[0]}"

    @property
    def only_reads(self) -> bool:
        return self.method in _READING and not any(map(self.header, _OVERRIDES))

    @property
    def is_analytics(self) -> bool:
        known = any(f".{self.url.host}".endswith(f".{host}") for host in _ANALYTICS_HOSTS)
        return known or bool(_ANALYTICS_PATH.search(self.url.path))

    @property
    def content_type(self) -> Message:
        parsed = Message()
        parsed["Content-Type"] = self.header("content-type")
        return parsed

    @property
    def digest(self) -> str:
        """The same for the same request from another browser, which draws other boundaries."""
        kind = self.content_type
        boundary = kind.get_boundary("").encode()
        head = [self.method, str(self.url), kind.get_content_type(), *map(self.header, _OVERRIDES)]
        body = self.body.replace(boundary, b"") if boundary else self.body
        return hashlib.sha256(json.dumps(head).encode() + body).hexdigest()

    def in_words(self) -> str:
        """The address, and a line for each field. A value's further lines are set off by a bar."""
        fields = [
            *((name, self.header(name)) for name in _OVERRIDES if self.header(name)),
            *_form_fields(self.url.query.decode()),
            *self._body_fields(),
        ]
        lines = (f"{name}: {value}" if name else value for name, value in fields)
        return "\n".join([self.name, *("\n  | ".join(line.splitlines()) for line in lines)])

    def _body_fields(self) -> list[tuple[str, str]]:
        kind = self.content_type.get_content_type()
        if kind == "multipart/form-data" and (parts := list(self._parts())):
            return parts
        text = _text_or_size(self.body)
        try:
            # Pairs and strings, so that a repeated key and each digit of a number are shown.
            value = json.loads(text, object_pairs_hook=tuple, parse_float=str, parse_int=str)
            return list(_flattened(value, ""))
        except (ValueError, RecursionError):
            is_form = kind == "application/x-www-form-urlencoded" and "=" in text
            return _form_fields(text) if is_form else [("", text)] if text else []

    def _parts(self) -> Iterator[tuple[str, str]]:
        head = f"Content-Type: {self.header('content-type')}\r\n\r\n".encode()
        for part in message_from_bytes(head + self.body, policy=policy.HTTP).walk():
            if isinstance(data := part.get_payload(decode=True), bytes):
                name, file = part.get_param("name", "", "content-disposition"), part.get_filename()
                yield str(name), f"{file} {_size(data)}" if file else _text_or_size(data)


def site_of(url: httpx.URL) -> str:
    """In ASCII, where a look-alike letter shows."""
    return f"{url.scheme}://{url.netloc.decode()}"


def _form_fields(text: str) -> list[tuple[str, str]]:
    return parse_qsl(text, keep_blank_values=True, errors="backslashreplace")


def _size(data: bytes) -> str:
    return f"({len(data):,} B, SHA-256 {hashlib.sha256(data).hexdigest()[:16]})"


def _text_or_size(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return _size(data)


def _flattened(value: object, path: str) -> Iterator[tuple[str, str]]:
    if value and isinstance(value, tuple):
        for key, inner in value:
            yield from _flattened(inner, f"{path}.{key}" if path else key)
    elif value and isinstance(value, list):
        for number, inner in enumerate(value, 1):
            yield from _flattened(inner, f"{path}[{number}]")
    else:
        yield path, value if isinstance(value, str) else json.dumps({} if value == () else value)
