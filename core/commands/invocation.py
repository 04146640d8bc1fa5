"""A command, and who typed it where."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from core.contracts.addresses import Thread
from core.contracts.cards import Line, code
from core.contracts.context import AppContext
from core.people.identity import Actor
from storage.tables.chat import InboxItem
from storage.transaction import Transaction

Row = TypeVar("Row")

PAGE = r"(?:\s+(?:page\s+)?(?P<page>[1-9][0-9]{0,5}))?"


@dataclass(frozen=True)
class Command:
    name: str
    target: str = ""
    text: str = ""
    page: str = ""


@dataclass(frozen=True)
class Invocation:
    ctx: AppContext
    tx: Transaction
    actor: Actor
    thread: Thread
    item: InboxItem
    command: Command

    def page_of(
        self, rows: Sequence[Row], size: int = 20
    ) -> tuple[Sequence[Row], tuple[Line, ...]]:
        """The rows of the page that was asked for, and a line that leads to the rest, if any."""
        pages = max(1, math.ceil(len(rows) / size))
        page = min(int(self.command.page or 1), pages)
        line: Line = (f"Page {page} of {pages}, {len(rows):,} in all",)
        if page < pages:
            words = filter(None, [self.command.name, self.command.target, str(page + 1)])
            line += (" · ", code(" ".join(words)), " shows the next")
        return rows[(page - 1) * size : page * size], (line,) if pages > 1 else ()
