"""Stays under a platform's rate limits. Sends and edits share one budget."""

from collections import deque
from collections.abc import Sequence

from core.chat.contract import Rate


class Pacer:
    def __init__(self, rates: Sequence[Rate]) -> None:
        self._rates = rates
        self._sent: deque[float] = deque(maxlen=max((rate.posts for rate in rates), default=0))

    def wait(self, now: float) -> float:
        """Seconds until the next post may go."""
        due = (
            self._sent[-rate.posts] + rate.seconds
            for rate in self._rates
            if len(self._sent) >= rate.posts
        )
        return max(0.0, max(due, default=now) - now)

    def note(self, now: float) -> None:
        self._sent.append(now)

    def is_idle(self, now: float) -> bool:
        return not self._sent or all(self._sent[-1] + r.seconds <= now for r in self._rates)
