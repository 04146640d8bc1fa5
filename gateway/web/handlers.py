"""What a page handler receives, and what it may return."""

import hmac
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from zoneinfo import ZoneInfo

from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import Response

from core.contracts.context import AppContext
from core.people.identity import Actor, Person
from core.people.permissions import viewer_of
from core.people.sign_in import BROWSER
from gateway.wiring import Gateway
from storage.queries.visibility import Viewer

DOOR = BROWSER


class PageError(Exception):
    """The page cannot be shown. The message says why, and what to do."""

    def __init__(self, status: int, title: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.title = title


def not_found(what: str) -> PageError:
    """Also for what exists but is not theirs to see, so that its existence stays private."""
    return PageError(404, "Not found", f"There is no such {what} here that you may see.")


@dataclass(frozen=True, kw_only=True)
class PageRequest:
    gateway: Gateway
    http: Request
    session: str = ""
    signed_in: Person | None = None
    """None for a visitor who is not signed in, for whom `person` raises."""
    form: FormData = field(default_factory=FormData)

    @property
    def ctx(self) -> AppContext:
        return self.gateway.ctx

    @property
    def person(self) -> Person:
        if self.signed_in is None:
            raise PageError(401, "Sign in", "This page needs a sign-in.")
        return self.signed_in

    @property
    def actor(self) -> Actor:
        return Actor(person=self.person, door=DOOR, user=self.person.id)

    @property
    def viewer(self) -> Viewer:
        return viewer_of(self.person)

    @property
    def zone(self) -> ZoneInfo:
        return (self.signed_in and self.signed_in.timezone) or self.ctx.settings.zone

    @property
    def csrf(self) -> str:
        return hmac.digest(self.session.encode(), b"csrf", "sha256").hex()

    def path(self, name: str) -> str:
        return _storable(str(self.http.path_params[name]))

    def query(self, name: str) -> str:
        return _storable(self.http.query_params.get(name, "")).strip()

    def posted(self, name: str, default: str = "") -> str:
        value = self.form.get(name)
        return _storable(value).replace("\r\n", "\n") if isinstance(value, str) else default


def _storable(text: str) -> str:
    """Databases refuse NUL and lone surrogates."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


def int_or_zero(text: str) -> int:
    """No row has the id 0. A number too large for a column also gives 0."""
    return int(text) if text.isascii() and text.isdigit() and len(text) < 19 else 0


@dataclass(frozen=True)
class Page:
    template: str
    values: Mapping[str, Any] = field(default_factory=dict)
    status: int = 200


@dataclass(frozen=True)
class Redirect:
    path: str
    notice: str = ""
    """Shown once, on the page that follows."""
    session: str | None = None
    """A new session's secret, or an empty one to sign out."""


Answer = Page | Redirect | Response
