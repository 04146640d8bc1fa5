"""A `When` in plain English, for the person who confirms it."""

import re
from datetime import date, timedelta

from core.base.wording import listing
from core.schedules.when.fields import DAY_MINUTES, SECONDS, even_step, expand, from_clocks
from core.schedules.when.grammar import MONTHS, ORDINALS, WEEKDAYS
from core.schedules.when.timing import Calendar, Interval, Once, When

MOST_TIMES_LISTED = 4
DAY_GROUPS = {(0, 1, 2, 3, 4, 5, 6): "day", (1, 2, 3, 4, 5): "weekday"}


def describe(when: When) -> str:
    """For example "every weekday at 07:30". Times are in `when.zone`, which is not named."""
    match when.rule:
        case Once(at):
            local = at.astimezone(when.zone)
            return f"once, on {_date(local)} at {local:%H:%M}"
        case Interval(every):
            return f"every {_span(every)}"
        case Calendar(cycle=cycle):
            words = _calendar(when.rule)
            return f"{words}, starting {_date(cycle.anchor)}" if cycle else words


def _calendar(rule: Calendar) -> str:
    days, times = _days(rule), _times(rule.clocks)
    if days is None:
        return "; ".join(map(_explain, rule.lines))
    if times.startswith("at"):
        return f"{days} {times}"
    return times if days == "every day" else f"{times}, {days}"


def _times(clocks: tuple[str, ...]) -> str:
    times = from_clocks(clocks)
    step = even_step(times)
    if len(times) <= MOST_TIMES_LISTED or step is None:
        if len(clocks) == 1 and len(times) >= 24:
            return _explain(f"{clocks[0]} * * *")
        return f"at {listing([f'{at:%H:%M}' for at in times])}"
    every = f"every {_span(timedelta(minutes=step))}"
    if step * len(times) == DAY_MINUTES and step <= 60:
        return f"{every} at :{times[0].minute:02}" if step == 60 or times[0].minute else every
    return f"{every} from {times[0]:%H:%M} to {times[-1]:%H:%M}"


def _explain(line: str) -> str:
    words = expand(line).explain()
    return words[0].lower() + words[1:]


def _days(rule: Calendar) -> str | None:
    """None for the rare cron lines that mix kinds of day."""
    month_days, _, weekdays = rule.days.split()
    line = expand(rule.lines[0])
    count, unit = (rule.cycle.count, rule.cycle.unit) if rule.cycle else (1, "")
    months = listing([MONTHS[n - 1] for n in sorted(line.months)]) if len(line.months) < 12 else ""
    in_months = f" in {months}" if months else ""
    of_months = f"every {count} months{in_months}" if count > 1 else months or "every month"
    plain = tuple(sorted({day % 7 for day in line.weekdays if isinstance(day, int)}))
    if month_days != "*":
        if weekdays != "*":
            return None
        named = {line.LAST: "last day", line.LAST_WEEKDAY: "last weekday"}
        days = [named.get(day) or _ordinal(day) for day in sorted(line.days, key=abs)]
        skips = " (skipping months without it)" if max(line.days) > 28 and not months else ""
        return f"on the {listing(days)} of {of_months}{skips}"
    if re.search("[#L]", weekdays):
        places = sorted((d for d in line.weekdays if isinstance(d, tuple)), key=lambda d: abs(d[1]))
        names = [
            f"{'last' if place == line.LAST else ORDINALS.split()[place - 1]} {WEEKDAYS[day % 7]}"
            for day, place in places
        ]
        return None if plain else f"on the {listing(names)} of {of_months}"
    listed = listing([WEEKDAYS[day] for day in sorted(plain, key=lambda day: day or 7)])
    if count == 1:
        return f"every {DAY_GROUPS.get(plain, listed)}{in_months}"
    if unit == "day":
        return f"every {count} days{in_months}"
    return f"every {'other' if count == 2 else f'{count} weeks on'} {listed}{in_months}"


def _span(span: timedelta) -> str:
    seconds = int(span.total_seconds())
    unit = next(unit for unit in ("hour", "minute", "second") if seconds % SECONDS[unit] == 0)
    count = seconds // SECONDS[unit]
    return unit if count == 1 else f"{count} {unit}s"


def _date(day: date) -> str:
    return f"{WEEKDAYS[day.isoweekday() % 7]} {day.day} {MONTHS[day.month - 1]} {day.year}"


def _ordinal(day: int) -> str:
    return f"{day}{'th' if 10 < day < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(day % 10, 'th')}"
