"""Two timings are the same if they lead to the same runs, however they are worded."""

from datetime import datetime, time
from zoneinfo import ZoneInfo

from core.errors import Refusal
from core.schedules.when import next_after, parse_when

MORNING = time(10)
"""When the cases of a day run."""
_RUNS_COMPARED = 8


def next_runs(phrase: str, now: datetime, zone: ZoneInfo) -> list[datetime]:
    """Empty for a phrase that cannot be read."""
    try:
        when = parse_when(phrase, zone, now)
    except Refusal:
        return []
    runs = [now]
    while len(runs) <= _RUNS_COMPARED and (run := next_after(when, runs[-1])):
        runs.append(run)
    return runs[1:]
