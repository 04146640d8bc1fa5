"""A command, and who typed it where."""

from dataclasses import dataclass

from core.contracts.addresses import Thread
from core.contracts.context import AppContext
from core.people.identity import Actor
from storage.tables.chat import InboxItem
from storage.transaction import Transaction


@dataclass(frozen=True)
class Command:
    name: str
    target: str = ""
    text: str = ""


@dataclass(frozen=True)
class Invocation:
    ctx: AppContext
    tx: Transaction
    actor: Actor
    thread: Thread
    item: InboxItem
    command: Command
