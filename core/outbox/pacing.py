"""Stays under a platform's rate limits. Sends and edits share one budget."""

from collections import deque
from collections.abc import Sequence

from core.chat.contract import Rate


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
