"""Whose turn it is in one chat, within the platform's rate limits.

Posts keep their order within a thread. Between threads people take turns, so that one person's
flood delays nobody else, and a thread whose post keeps failing is passed over.
"""

import asyncio
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count

from core.contracts.chat import Rate
from core.contracts.context import AppContext
from storage.queries.outbox import first_pending_posts
from storage.rows import AtLeast
from storage.tables.chat import OutboxItem
from storage.transaction import Transaction

_turns = count(1)


class Pacer:
    def __init__(self, rates: Sequence[Rate]) -> None:
        self._rates = rates
        self._sent: deque[float] = deque(maxlen=max((rate.posts for rate in rates), default=0))

    def wait(self, now: float, *, spare: bool = False) -> float:
        """Seconds until the next post may go. A `spare` one leaves half of the budget to others."""
        shares = ((max(1, r.posts // 2) if spare else r.posts, r.seconds) for r in self._rates)
        due = (
            self._sent[-posts] + seconds for posts, seconds in shares if len(self._sent) >= posts
        )
        return max(0.0, max(due, default=now) - now)

    def note(self, now: float) -> None:
        self._sent.append(now)

    def is_idle(self, now: float) -> bool:
        return not self._sent or all(self._sent[-1] + r.seconds <= now for r in self._rates)


@dataclass(frozen=True)
class Waiting:
    firsts: list[tuple[str, OutboxItem]]
    """Each item that could go next, and the user whose thread it is in."""
    held_for: float
    """Seconds left of a pause that the platform asked for."""


def waiting_in(
    ctx: AppContext, tx: Transaction, room: str, resting: Sequence[OutboxItem]
) -> Waiting:
    threads = [item.root for item in resting if not item.droppable]
    firsts = first_pending_posts(tx, room, threads, [item.id for item in resting])
    # A limit holds for the whole chat, whichever post ran into it.
    held = tx.outbox.first("-not_before", room=room, not_before=AtLeast(tx.now)) if firsts else None
    held_for = (held.not_before - tx.now).total_seconds() if held and held.not_before else 0
    return Waiting(firsts, held_for)


@dataclass
class Lane:
    pacer: Pacer
    busy: bool = False
    stirred: asyncio.Event = field(default_factory=asyncio.Event)
    rests: list[tuple[float, OutboxItem]] = field(default_factory=list)
    """Items that failed, and when to try them again. Not stored, so a new connection ends them."""
    no_reactions_until: float = 0
    _last_turns: dict[str, int] = field(default_factory=dict)

    def resting(self, now: float) -> list[OutboxItem]:
        self.rests = [(until, item) for until, item in self.rests if until > now]
        return [item for _, item in self.rests]

    def take_turn(self, waiting: Waiting, now: float) -> OutboxItem | float | None:
        """The item to send now, else the seconds until there may be one, else None."""
        waits = {i.id: max(waiting.held_for, self._wait(i, now)) for _, i in waiting.firsts}
        ready = [(user, item) for user, item in waiting.firsts if not waits[item.id]]
        if not ready:
            return min([*waits.values(), *(until - now for until, _ in self.rests)], default=None)
        user, item = min(ready, key=lambda first: self._rank(*first))
        self._last_turns[user] = next(_turns)
        return item

    def _wait(self, item: OutboxItem, now: float) -> float:
        if item.react_to:
            return max(0, self.no_reactions_until - now)
        return self.pacer.wait(now, spare=item.droppable)

    def _rank(self, user: str, item: OutboxItem) -> tuple[bool, int, bool, int]:
        edits_progress = item.droppable and item.sent_version > 0
        return edits_progress, self._last_turns.get(user, 0), not item.react_to, item.id
