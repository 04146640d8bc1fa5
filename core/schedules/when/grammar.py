"""Reads a phrase as a row of clauses, in any order. Every word must belong to one."""

import re
from dataclasses import dataclass

from core.schedules.when.normalize import MONTH, UNIT, WEEKDAY, respell
from core.schedules.when.timing import Unreadable

LONGEST_PHRASE = 300


@dataclass(frozen=True, kw_only=True)
class Clauses:
    """What a phrase says, each part in its usual spelling, or empty if it is not mentioned."""

    repeats: bool = False
    once: str = ""  # "once"
    period: str = ""  # "2 hour", "other week", "month"
    delay: str = ""  # "1 hour 30 minute"
    day: str = ""  # "tomorrow", "next fri", "5 mar 2027"
    start: str = ""  # as `day`
    weekdays: str = ""  # "mon to wed and fri"
    alternate: str = ""  # "other", as in "every other friday"
    excepted: str = ""  # as `weekdays`
    nth_weekdays: str = ""  # "1th and 3th mon"
    month_days: str = ""  # "15th and last day"
    months: str = ""  # "jan and jul"
    times: str = ""  # "9:15am and 18h"
    part_of_day: str = ""  # "evening"
    window: str = ""  # "9 to 5pm"
    past_hour: str = ""  # ":15", "on the hour"


def _list_of(item: str, joins: str = "and|,") -> str:
    return rf"{item}(?: (?:{joins}) {item})*"


MARKED_TIME = r"(?:\d\d?(?::\d\d)?[ap]m|\d\d?:\d\d|\d\d?h|midnight)"
TIME = rf"(?:{MARKED_TIME}|\d\d?)"
DAY_NAME = rf"(?:weekday|weekend|{WEEKDAY})"
DAY_NAMES = rf"{DAY_NAME}(?: (?:(?:and|,|to) )?(?:on )?(?:every )?{DAY_NAME})*"
ORDINALS = _list_of(r"(?:the )?(?:\d\d?th|last)")
MONTH_DAYS = _list_of(r"(?:the )?(?:\d\d?th(?: day)?|last(?: weekday| day)?|day \d\d?)")
DATE = (
    rf"(?:\d{{4}}-\d\d-\d\d|(?:(?:the )?\d\d?(?:th)? (?:of )?{MONTH}|{MONTH} (?:the )?\d\d?(?:th)?)"
    r"(?:(?: ,)? \d{4})?)"
)
DAY = rf"(?:{DATE}|today|tomorrow|(?:the )?day after tomorrow|(?:this|next|coming) {WEEKDAY})"
SPAN = rf"\d{{1,6}}(?:\.\d)? {UNIT}(?: (?:and )?\d{{1,6}} {UNIT})*"
PART = "(?:morning|afternoon|evening|night)"
ON = "(?:on )?(?:every )?"

# The first that fits is taken, so a longer form comes before one that it begins with.
CLAUSES = [
    re.compile(rf"(?:{clause})(?: ,)?(?: |$)")
    for clause in (
        r"(?:just |only )?(?P<once>once)",
        r"(?:at )?(?P<past_hour>on the hour|(?:the )?top of the hour|:\d\d|half past)",
        r"at (?P<past_hour>\d\d?|quarter)(?: minute)? past(?: the hour)?",
        r"at minute (?P<past_hour>\d\d?)",
        rf"(?:of |in )?every (?P<period>{SPAN}|(?:other )?{UNIT})",
        rf"in (?P<delay>{SPAN})(?: from now|'? time)?",
        rf"(?P<delay>{SPAN}) from now",
        rf"(?:between|from) (?P<window>{TIME} (?:and|to) {TIME})",
        rf"(?P<window>{TIME} to {TIME})",
        rf"(?:starting|from)(?: on| from)? (?P<start>{DAY}|{WEEKDAY}(?! to))",
        rf"{ON}(?P<day>{DAY})",
        rf"(?P<day>this) (?P<part_of_day>{PART})",
        r"(?P<day>to)(?P<part_of_day>night)",
        rf"{ON}(?P<nth_weekdays>{ORDINALS} {WEEKDAY})",
        rf"{ON}(?P<month_days>{MONTH_DAYS})",
        rf"(?:on )?every (?P<alternate>other) (?P<weekdays>{DAY_NAMES})",
        rf"(?:only |from )?{ON}(?:the )?(?P<weekdays>{DAY_NAMES})(?: only)?",
        rf"(?:except(?: for)?|excluding|but not|but|not) {ON}(?:the )?(?P<excepted>{DAY_NAMES})",
        rf"(?:only )?(?:in|of|during) (?:every )?(?P<months>{_list_of(MONTH, 'and|,|to')})",
        rf"(?:in the |at |(?:in the |at )?every )?(?P<part_of_day>{PART})",
        rf"at (?P<times>{_list_of(TIME, 'and at|and|,')})(?: sharp)?",
        rf"(?P<times>{_list_of(MARKED_TIME)})(?: sharp)?",
        rf"(?P<times>\d\d?)(?= in the {PART})",
    )
]


def check_length(text: str) -> None:
    if len(text) > LONGEST_PHRASE:
        raise Unreadable("That is too long to be a time.")


def read_clauses(text: str) -> Clauses:
    if re.fullmatch(r"(?:\d|1[0-2]) ?h|\d\d?\.(?:0[1-9]|1[0-2])", text):
        raise Unreadable(f"{text} may not be a time of day.", "tomorrow at 8am")
    phrase = respell(text)
    if not phrase:
        raise Unreadable("That does not say when to run.")
    parts: dict[str, str] = {}
    position = 0
    while position < len(phrase):
        found = next(filter(None, (clause.match(phrase, position) for clause in CLAUSES)), None)
        if found is None:
            raise Unreadable(f'I could not read all of "{text.strip()}" as a time.')
        if parts.keys() & found.groupdict().keys():
            raise Unreadable(f'"{text.strip()}" gives more than one timing; a schedule has one.')
        parts |= found.groupdict()
        position = found.end()
    return Clauses(repeats="every" in phrase.split(), **parts)


def mentioned(clauses: Clauses) -> set[str]:
    return {name for name, value in vars(clauses).items() if value and name != "repeats"}


def allow_only(clauses: Clauses, *names: str) -> None:
    """Refuse the phrase rather than drop a clause that its kind of schedule has no use for."""
    if mentioned(clauses) - set(names):
        raise Unreadable("The parts of that phrase do not fit together as one schedule.")
