"""Times of day and lengths of time: from clauses to values, and to and from cron's fields."""

import re
from datetime import datetime, time, timedelta
from itertools import pairwise

from cronsim import CronSim

from core.schedules.when.grammar import TIME, Clauses
from core.schedules.when.timing import Impossible, Unreadable

USUAL_TIME = time(9)
DAY_MINUTES = 24 * 60
SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 7 * 86400}
HOURS_OF = {
    "morning": range(12),
    "afternoon": range(12, 19),
    "evening": range(16, 24),
    "night": (*range(19, 24), *range(6)),
}
NAMED_MINUTES = {"half past": 30, "quarter": 15}


def read_times(clauses: Clauses) -> list[time]:
    """The times of day, or 09:00 if there are none."""
    part = clauses.part_of_day
    words = re.findall(TIME, clauses.times)
    if not words:
        if part not in ("", "morning"):
            raise Unreadable(f"That does not say what time of the {part}.", "every day at 7pm")
        return [USUAL_TIME]
    times = [_in_part_of_day(word, part) if part else _read_time(word) for word in words]
    for place, word in enumerate(words):
        if not part and lacks_am_or_pm(word):
            follows_later = any(earlier > times[place] for earlier in times[:place])
            shares_pm = any(
                other.endswith("pm") and _read_time(other).hour - 12 > times[place].hour
                for other in words[place + 1 :]
            )
            if follows_later or shares_pm:
                raise Unreadable(f"{word} could be morning or evening.", "daily at 9am and 5pm")
    return sorted(set(times))


def lacks_am_or_pm(word: str) -> bool:
    return bool(re.fullmatch(r"(?:[1-9]|1[01])(?::\d\d)?", word))


def read_span(text: str) -> timedelta:
    """The length of "hour", "other hour" or "1 hour 30 minute"."""
    seconds = 0.0
    for count, unit in re.findall(r"(?:([\d.]+|other) )?(?!and)\b([a-z]+)", text):
        if unit not in SECONDS:
            raise Unreadable(f"A {unit} has no fixed length.", "5 March at 9am")
        seconds += (2 if count == "other" else float(count or 1)) * SECONDS[unit]
    if not 1 <= seconds <= 3660 * SECONDS["day"]:
        raise Impossible("That is not between a second and ten years.", "every 2 hours")
    return timedelta(seconds=round(seconds))


def stepped_times(step: timedelta, clauses: Clauses) -> list[time]:
    """The times of "every 2 hours from 9 to 17", both ends included."""
    minutes, seconds = divmod(int(step.total_seconds()), 60)
    if seconds or minutes >= DAY_MINUTES or (DAY_MINUTES % minutes and not clauses.window):
        raise Unreadable("That interval does not divide a day evenly.", "every 2 hours on weekdays")
    first, last = _read_window(clauses.window) if clauses.window else (0, DAY_MINUTES - 1)
    if clauses.past_hour:
        past = int(re.sub(r"\D", "", clauses.past_hour) or NAMED_MINUTES.get(clauses.past_hour, 0))
        if past > 59:
            raise Impossible(f"An hour has no minute {past}.", "every hour at :15")
        if minutes % 60:
            raise Unreadable("Only whole hours keep to one minute.", "every hour at :15")
        first += (past - first) % 60
    if first > last:
        raise Impossible("No run falls between those times.", "every hour from 9am to 5pm")
    return [time(*divmod(minute, 60)) for minute in range(first, last + 1, minutes)]


def to_clocks(times: list[time]) -> tuple[str, ...]:
    """Cron's minute and hour fields, with one entry for the hours that share their minutes."""
    hours_by_minutes: dict[str, list[str]] = {}
    for hour in sorted({at.hour for at in times}):
        minutes = ",".join(str(at.minute) for at in times if at.hour == hour)
        hours_by_minutes.setdefault(minutes, []).append(str(hour))
    return tuple(
        f"{minutes} {'*' if len(hours) == 24 else ','.join(hours)}"
        for minutes, hours in hours_by_minutes.items()
    )


def from_clocks(clocks: tuple[str, ...]) -> list[time]:
    lines = [expand(f"{clock} * * *") for clock in clocks]
    return sorted({time(h, m) for line in lines for h in line.hours for m in line.minutes})


def even_step(times: list[time]) -> int | None:
    """The minutes from each time to the next, if they are all the same."""
    steps = {b - a for a, b in pairwise(at.hour * 60 + at.minute for at in times)}
    return steps.pop() if len(steps) == 1 else None


def expand(line: str) -> CronSim:
    """A cron line's fields, as sets of values."""
    return CronSim(line, datetime.fromisoformat("2000-01-01"))


def _read_time(word: str) -> time:
    if word == "midnight":
        return time(0)
    hour, minute = map(int, (*re.findall(r"\d+", word), "0")[:2])
    twelve_hour = word.endswith("m")
    if minute > 59 or hour not in (range(1, 13) if twelve_hour else range(24)):
        raise Impossible(f"{word} is not a time of day.", "every day at 18:30")
    if twelve_hour:
        hour = hour % 12 + (12 if word.endswith("pm") else 0)
    return time(hour, minute)


def _in_part_of_day(word: str, part: str) -> time:
    at = _read_time(word)
    hours = [at.hour]
    if lacks_am_or_pm(word) or re.fullmatch(r"12(:\d\d)?", word):
        hours.append((at.hour + 12) % 24)
    for hour in hours:
        if hour in HOURS_OF[part]:
            return at.replace(hour=hour)
    raise Unreadable(f"{word} is not in the {part}.", "every day at 7pm")


def _read_window(text: str) -> tuple[int, int]:
    opens, closes = re.findall(TIME, text)
    first, last = (at.hour * 60 + at.minute for at in map(_read_time, (opens, closes)))
    if last <= first and lacks_am_or_pm(closes):
        last += 12 * 60
    if last <= first:
        raise Unreadable("Those hours run past midnight.", "0 22-23,0-6 * * *")
    if lacks_am_or_pm(opens) and closes.endswith("pm") and first + 12 * 60 < last:
        raise Unreadable(f"{opens} could be morning or evening.", "every hour from 2pm to 5pm")
    return first, last
