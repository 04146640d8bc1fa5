"""Days: from clauses to a date, or to cron's three day fields."""

import re
from calendar import monthrange
from datetime import date, timedelta

from core.schedules.when.grammar import DATE, Clauses, allow_only
from core.schedules.when.normalize import MONTH, MONTHS, WEEKDAY, WEEKDAYS
from core.schedules.when.timing import Impossible, Unreadable

WEEKDAY_NUMBERS = {name[:3].lower(): number for number, name in enumerate(WEEKDAYS)}
MONTH_NUMBERS = {name[:3].lower(): number for number, name in enumerate(MONTHS, 1)}
DAYS_AHEAD = {"today": 0, "this": 0, "to": 0, "tomorrow": 1, "day after tomorrow": 2}
LEAP_YEAR = 2000
EVERY_DAY = "* * *"
TIMING = ("period", "times", "part_of_day", "window", "past_hour", "start")


def read_day(text: str, today: date) -> date:
    """The date meant by "tomorrow", "next fri", "15th" or "5 mar". It may be today."""
    text = text.removeprefix("the ")
    if text in DAYS_AHEAD:
        return today + timedelta(days=DAYS_AHEAD[text])
    if re.fullmatch(DATE, text):
        year, month, day = _read_date(text)
        if year:
            return date(year, month, day)
        return _coming(today, day, month)
    if re.fullmatch(r"\d+th", text):
        return _coming(today, _day_number(text))
    if not re.fullmatch(rf"(?:\w+ )?{WEEKDAY}", text):
        raise Unreadable("That does not name one day.", "5 March at 9am")
    ahead = (WEEKDAY_NUMBERS[text[-3:]] - today.isoweekday()) % 7
    if not text.startswith("next"):
        return today + timedelta(days=ahead)
    coming = today + timedelta(days=ahead or 7)
    if coming.weekday() > today.weekday():
        name = WEEKDAYS[coming.isoweekday() % 7]
        raise Unreadable(f"Next {name} could be this week's or next week's.", f"{coming} at 9am")
    return coming


def read_days(clauses: Clauses, unit: str) -> str:
    """Cron's day fields for a schedule whose period is counted in `unit`, which may be empty."""
    months = _field(_read_names(clauses.months, MONTH_NUMBERS)) if clauses.months else "*"
    if clauses.day:
        allow_only(clauses, *TIMING, "day")
        if unit not in ("", "year") or not re.fullmatch(DATE, clauses.day):
            raise Unreadable("That names one day, but also repeats.", "every day from tomorrow")
        year, month, day = _read_date(clauses.day)
        if year:
            raise Unreadable("A date with a year cannot repeat.", "every 5 March at 9am")
        return f"{day} {month} *"
    if clauses.month_days or clauses.nth_weekdays:
        return _days_within_month(clauses, unit, months)
    if unit in ("month", "quarter", "year"):
        example = "every 5 March" if unit == "year" else f"first day of every {unit} at 9am"
        raise Unreadable(f"That does not say which day of the {unit}.", example)
    if unit == "week" and not clauses.weekdays:
        raise Unreadable("That does not say which day of the week.", "every Monday at 9am")
    weekdays = _read_names(clauses.weekdays or "sun to sat", WEEKDAY_NUMBERS)
    weekdays -= _read_names(clauses.excepted, WEEKDAY_NUMBERS)
    if not weekdays:
        raise Impossible("That leaves no day to run on.", "every day except Sunday at 9am")
    return f"* {months} {'*' if len(weekdays) == 7 else _field(weekdays)}"


def _days_within_month(clauses: Clauses, unit: str, months: str) -> str:
    kind = "month_days" if clauses.month_days else "nth_weekdays"
    allow_only(clauses, *TIMING, "months", kind)
    text = clauses.month_days or clauses.nth_weekdays
    places = re.findall(r"\d+|last weekday|last", text)
    if unit == "quarter" and months == "*":
        if len({place.startswith("last") for place in places}) > 1:
            raise Unreadable("Those days fall in different months.", "first day of every quarter")
        months = "3,6,9,12" if "last" in text else "1,4,7,10"
    elif unit not in ("", "month") and (unit != "year" or months == "*"):
        raise Unreadable("That does not say which month.", "first Monday of the month at noon")
    if not unit and re.fullmatch(r"(?!1th)\d+th day", text):
        raise Unreadable("That could count days, or name a date.", "every 3 days in June")
    if clauses.month_days:
        named = {"last": "L", "last weekday": "LW"}
        days = [named.get(place) or str(_day_number(place)) for place in places]
        return f"{','.join(days)} {months} *"
    if not unit and months == "*" and places not in (["1"], ["last"]) and len(places) == 1:
        cause = "That could count weeks, or a weekday's place in the month."
        raise Unreadable(cause, "second Friday of the month")
    if any(place != "last" and not 1 <= int(place) <= 5 for place in places):
        raise Impossible("A month has at most five of each weekday.", "last Friday of the month")
    weekday = WEEKDAY_NUMBERS[text[-3:]]
    terms = [f"{weekday}L" if place == "last" else f"{weekday}#{int(place)}" for place in places]
    return f"* {months} {','.join(terms)}"


def _read_names(text: str, numbers: dict[str, int]) -> set[int]:
    """The numbers in "mon to wed and fri". A range may wrap, as "nov to feb" does."""
    text = re.sub(r"\b(?:every|on) ", "", text)
    text = text.replace("weekday", "mon to fri").replace("weekend", "sat to sun")
    if re.search(r"to \w+ to", text):
        raise Unreadable("That range has more than two ends.", "Monday to Friday at 9am")
    ring = list(numbers) * 2
    chosen: set[int] = set()
    for first, last in re.findall(rf"({WEEKDAY}|{MONTH})(?: to (\w+))?", text):
        start = ring.index(first)
        chosen |= {numbers[name] for name in ring[start : ring.index(last or first, start) + 1]}
    return chosen


def _field(numbers: set[int]) -> str:
    return ",".join(map(str, sorted(numbers)))


def _day_number(text: str) -> int:
    day = int(text.removesuffix("th"))
    if not 1 <= day <= 31:
        raise Impossible(f"No month has a day {day}.", "last day of the month")
    return day


def _read_date(text: str) -> tuple[int | None, int, int]:
    numbers = [int(number) for number in re.findall(r"\d+", text)]
    if name := re.search(MONTH, text):
        day, month, year = numbers[0], MONTH_NUMBERS[name[0]], numbers[1] if numbers[1:] else None
    else:
        year, month, day = numbers
    if not 1 <= month <= 12 or (year is not None and not 1970 <= year <= 2999):
        raise Impossible(f'"{text}" is not a date that can be scheduled.', "5 March at 9am")
    if not 1 <= day <= monthrange(year or LEAP_YEAR, month)[1]:
        month_name = MONTHS[month - 1]
        cause = f"There is no {day} {month_name}{f' in {year}' if year else ''}."
        raise Impossible(cause, f"every last day of {month_name}")
    return year, month, day


def _coming(today: date, day: int, month: int | None = None) -> date:
    while today.day != day or month not in (None, today.month):
        today += timedelta(days=1)
    return today
