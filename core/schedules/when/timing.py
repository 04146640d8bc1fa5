"""A schedule's timing as a value, the form in which it is stored, and how a phrase can fail."""

import json
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from core.base.errors import Refusal


@dataclass(frozen=True)
class Cycle:
    """Every `count`th day, week or month, from `anchor` on. Weeks begin on Monday."""

    count: int
    unit: str
    anchor: date

    def includes(self, day: date) -> bool:
        elapsed = self._number(day) - self._number(self.anchor)
        return day >= self.anchor and elapsed % self.count == 0

    def next_start(self, day: date) -> date:
        """The first included day after `day`."""
        day += timedelta(days=1)
        while not self.includes(day):
            day += timedelta(days=1)
        return day

    def _number(self, day: date) -> int:
        if self.unit == "month":
            return day.year * 12 + day.month
        return (day.toordinal() - 1) // (7 if self.unit == "week" else 1)


@dataclass(frozen=True)
class Calendar:
    """Cron lines that share their days: "09:15 and 17:00" does not fit on one line."""

    clocks: tuple[str, ...]  # each is "minute hour"
    days: str  # "day-of-month month day-of-week"
    cycle: Cycle | None = None

    @property
    def lines(self) -> list[str]:
        return [f"{clock} {self.days}" for clock in self.clocks]

    @classmethod
    def from_lines(cls, lines: list[str], cycle: Cycle | None = None) -> "Calendar":
        (days,) = {" ".join(line.split()[2:]) for line in lines}
        return cls(tuple(" ".join(line.split()[:2]) for line in lines), days, cycle)


@dataclass(frozen=True)
class Interval:
    """Elapsed time, whatever the clocks do. The first run is one interval after `anchor`."""

    every: timedelta
    anchor: datetime


@dataclass(frozen=True)
class Once:
    at: datetime


Rule = Calendar | Interval | Once


@dataclass(frozen=True)
class When:
    rule: Rule
    zone: ZoneInfo

    @property
    def repeats(self) -> bool:
        return not isinstance(self.rule, Once)

    def to_json(self) -> str:
        stored: dict[str, object] = {"zone": self.zone.key}
        match self.rule:
            case Once(at):
                stored["once"] = at.isoformat()
            case Interval(every, anchor):
                stored |= {"seconds": int(every.total_seconds()), "anchor": anchor.isoformat()}
            case Calendar(cycle=cycle):
                stored["cron"] = self.rule.lines
                if cycle:
                    stored |= {"every": cycle.count, "unit": cycle.unit}
                    stored["anchor"] = cycle.anchor.isoformat()
        return json.dumps(stored)

    @classmethod
    def from_json(cls, text: str) -> "When":
        stored = json.loads(text)
        zone = ZoneInfo(stored["zone"])
        if "once" in stored:
            return cls(Once(datetime.fromisoformat(stored["once"])), zone)
        if "seconds" in stored:
            anchor = datetime.fromisoformat(stored["anchor"])
            return cls(Interval(timedelta(seconds=stored["seconds"]), anchor), zone)
        cycle = None
        if "every" in stored:
            cycle = Cycle(stored["every"], stored["unit"], date.fromisoformat(stored["anchor"]))
        return cls(Calendar.from_lines(stored["cron"], cycle), zone)


class PhraseRefusal(Refusal):
    def __init__(self, cause: str, example: str = "every weekday at 7:30") -> None:
        super().__init__(cause, example)

    def __str__(self) -> str:
        cause, example = self.args
        return f'{cause} Try "{example}".'


class Unreadable(PhraseRefusal):
    """Not read in full. A model may propose another phrase or a cron line."""


class Impossible(PhraseRefusal):
    """Read, but there is no such time or zone. Only the person can say what they meant."""


class ZoneNeeded(PhraseRefusal):
    """Readable once the time zone is known. Ask for it, then read the phrase again."""
