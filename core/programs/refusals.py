"""Refusals whose type tells a program what to do next."""

from collections.abc import Iterator
from contextlib import contextmanager

from core.errors import Refusal


class Missing(Refusal):
    """There is no such thing, or none that this caller may see."""


class Forbidden(Refusal):
    """The caller lacks the right."""


class BadRequest(Refusal):
    """The same request would be refused again."""


class TooManyRequests(Refusal):
    """The same request may be taken a minute later."""

    def __init__(self, most: int) -> None:
        super().__init__(f"That is over {most} requests in a minute. Wait, then ask again.")


@contextmanager
def refused_as(kind: type[Refusal]) -> Iterator[None]:
    """Give a type to the refusals of rules that were written for people."""
    try:
        yield
    except Refusal as refusal:
        raise kind(str(refusal)) from refusal
