"""One request as a page sees it, and what a page may answer."""

import hmac
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import wraps
from typing import Any
from zoneinfo import ZoneInfo

from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import Response

from core.contracts.context import AppContext
from core.people.identity import Actor, Person
from gateway.wiring import Gateway
from storage.transaction import Transaction

DOOR = "browser"


class Denied(Exception):
    """The page cannot be shown. The message says why, and what to do."""

    def __init__(self, status: int, title: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.title = title


def not_found(what: str) -> Denied:
    """Also for what exists but is not theirs to see, so that its existence stays private."""
    return Denied(404, "Not found", f"There is no {what} here that you may see.")


@dataclass(frozen=True, kw_only=True)
class Visit:
    gateway: Gateway
    request: Request
    session: str = ""
    holder: Person | None = None
    """Whoever is signed in."""
    form: FormData = field(default_factory=FormData)

    @property
    def ctx(self) -> AppContext:
        return self.gateway.ctx

    @property
    def person(self) -> Person:
        if self.holder is None:
            raise Denied(401, "Sign in", "This page needs a sign-in.")
        return self.holder

    @property
    def actor(self) -> Actor:
        return Actor(person=self.person, door=DOOR, user=self.person.id)

    @property
    def zone(self) -> ZoneInfo:
        return (self.holder and self.holder.timezone) or self.ctx.settings.zone

    @property
    def csrf(self) -> str:
        return hmac.digest(self.session.encode(), b"csrf", "sha256").hex()

    def part(self, name: str) -> str:
        """A named part of the path."""
        return _storable(str(self.request.path_params[name]))

    def asked(self, name: str) -> str:
        """A value of the query string."""
        return _storable(self.request.query_params.get(name, "")).strip()

    def typed(self, name: str, default: str = "") -> str:
        """A value of the form that was sent."""
        value = self.form.get(name)
        return _storable(value).replace("\r\n", "\n") if isinstance(value, str) else default


def _storable(text: str) -> str:
    """Databases refuse NUL and lone surrogates."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


def row_number(text: str) -> int:
    """0, which no row has, for anything but a number that fits a column."""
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
Handler = Callable[[Visit], Awaitable[Answer]]
InTransaction = Callable[[AppContext, Transaction, Visit], Answer]


def reading(view: InTransaction) -> Handler:
    """A handler that is one snapshot of the database, and so can change nothing."""

    @wraps(view)
    async def handler(visit: Visit) -> Answer:
        return await visit.ctx.read(view, visit)

    return handler


def writing(act: InTransaction) -> Handler:
    """A handler that is one transaction."""

    @wraps(act)
    async def handler(visit: Visit) -> Answer:
        return await visit.ctx.write(act, visit)

    return handler
