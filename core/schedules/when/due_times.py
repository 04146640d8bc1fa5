"""From a `When` to its due times, in UTC.

Clock changes follow Debian's cron. A set time of day runs once: as the clocks jump if it is
skipped, and the first time round if it is repeated. A line whose minute or hour begins with `*`
runs whenever the clock shows a matching time.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from heapq import merge
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

from cronsim import CronSim

from core.schedules.when.timing import Calendar, Cycle, Interval, Once, When

MINUTE = timedelta(minutes=1)
LONGEST_CLOCK_CHANGE = timedelta(hours=3)
HORIZON_YEARS = 50
# Well short of the year at which dates overflow.
LAST_YEAR = 9000
# More than a day of the busiest line, so that the gap across midnight is seen.
RUNS_SAMPLED = 1500


def next_after(when: When, instant: datetime) -> datetime | None:
    """The first due time strictly after `instant`, or None if there are no more."""
    instant = instant.astimezone(UTC)
    if instant.year > LAST_YEAR:
        return None
    match when.rule:
        case Once(at):
            return at if at > instant else None
        case Interval(every, anchor):
            return anchor + every * (max((instant - anchor) // every, 0) + 1)
        case Calendar(cycle=cycle):
            runs = (_next_on_line(line, cycle, when.zone, instant) for line in when.rule.lines)
            return min(filter(None, runs), default=None)


def last_due(when: When, first_due: datetime, now: datetime) -> datetime | None:
    """The latest due time from `first_due` to `now`, or None if `first_due` is still to come."""
    latest, now = first_due.astimezone(UTC), now.astimezone(UTC)
    if latest > now:
        return None
    # Halving keeps a year of missed minutes to a few dozen steps.
    ceiling = now
    while (following := next_after(when, latest)) and following <= now:
        middle = following + (ceiling - following) / 2
        later = next_after(when, middle)
        if later and later <= now:
            latest = later
        else:
            latest, ceiling = following, middle
    return latest


def shortest_gap(when: When, now: datetime) -> timedelta | None:
    """The least time between two coming runs, clock changes aside. None for a single run."""
    match when.rule:
        case Once():
            return None
        case Interval(every):
            return every
        case Calendar(cycle=cycle):
            start = now.astimezone(when.zone).replace(tzinfo=None)
            walls = merge(*(_wall_times(line, cycle, start) for line in when.rule.lines))
            return min((b - a for a, b in pairwise(islice(walls, RUNS_SAMPLED))), default=None)


def first_instant(wall: datetime, zone: ZoneInfo) -> datetime:
    """When the clocks of `zone` first reach or pass the naive time `wall`."""
    while not (instants := _instants_showing(wall, zone)):
        wall += MINUTE
    return instants[0]


def _instants_showing(wall: datetime, zone: ZoneInfo) -> list[datetime]:
    """None in a skipped hour, two in a repeated one."""
    readings = {wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1)}
    return sorted(at for at in readings if at.astimezone(zone).replace(tzinfo=None) == wall)


def _next_on_line(
    line: str, cycle: Cycle | None, zone: ZoneInfo, instant: datetime
) -> datetime | None:
    follows_clock = any(field.startswith("*") for field in line.split()[:2])
    # If the clocks are about to go back, times already passed will come again.
    start = min(
        (instant + ahead).astimezone(zone).replace(tzinfo=None) - ahead
        for ahead in (timedelta(0), LONGEST_CLOCK_CHANGE)
    )
    coming: list[datetime] = []
    for wall in _wall_times(line, cycle, start):
        runs = _instants_showing(wall, zone) if follows_clock else [first_instant(wall, zone)]
        coming += [run for run in runs if run > instant]
        if runs and runs[0] > instant:
            break
    return min(coming, default=None)


def _wall_times(line: str, cycle: Cycle | None, after: datetime) -> Iterator[datetime]:
    # cronsim gets naive times: given a zone, it can answer with the past in a repeated hour.
    if cycle:
        after = max(after, datetime.combine(cycle.anchor, time()) - MINUTE)
    walls = CronSim(line, after)
    while (wall := next(walls, None)) and wall.year <= after.year + HORIZON_YEARS:
        if cycle is None or cycle.includes(wall.date()):
            yield wall
        else:
            walls = CronSim(line, datetime.combine(cycle.next_start(wall.date()), time()) - MINUTE)
