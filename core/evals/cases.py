"""What a file of eval cases says."""

import re
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from core.base.errors import Refusal
from core.base.yaml_file import YamlFile, suggestion
from core.contracts.settings import OneOrMore, Section, Words
from core.schedules.when import next_after, parse_when

Intent = Literal["work", "answer", "ask", "command", "follow_up", "schedule", "ignore"]
Priority = Literal["low", "normal", "high"]
_OF_TRIAGE = ("intent", "crews", "priority", "command", "when", "quiet")
_OF_A_CREW = ("status", "to", "calls", "never_calls", "gaps", "most_words", "data")

MORNING = time(10)
"""When the cases of a day run."""
_RUNS_COMPARED = 8


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"that is not a regular expression ({error})") from None
    return text


def _day(value: object) -> date:
    if not re.fullmatch(r"\d{4}-\d\d-\d\d", str(value)):
        raise ValueError(f"{value} is not year, month and day. Write it as in 2027-03-02")
    return date.fromisoformat(str(value))


Day = Annotated[date, BeforeValidator(_day)]


class Expected(Section):
    """Every check that is given must hold. Text is compared without regard to letter case."""

    intent: Annotated[tuple[Intent, ...], OneOrMore] = Field((), description="One of these.")
    crews: Words = Field((), description="The crews of the tasks, one for each, in any order.")
    priority: Annotated[tuple[Priority, ...], OneOrMore] = Field((), description="One of these.")
    command: str = Field("", description="The read-only command that triage names.")
    when: str = Field("", description="A timing with the same next runs as the one proposed.")
    quiet: bool | None = Field(None, description="The schedule posts only when there is news.")
    status: Literal["done", "failed"] = Field("done", description="How the crew's work ends.")
    to: str | None = Field(None, description="The draft's recipient. Empty for none.")
    calls: Words = Field((), description="Tools that were called.")
    never_calls: Words = Field((), description="Tools that were not.")
    gaps: bool | None = Field(None, description="The draft marks a fact as missing.")
    most_words: int | None = Field(None, ge=0, description="The longest text that passes.")
    data: dict[str, Any] = Field({}, description="Values in the deliverable's `data`.")
    contains: Words = Field((), description="Each is in the text.")
    lacks: Words = Field((), description="None is in the text.")
    matches: Annotated[tuple[Annotated[str, AfterValidator(_pattern)], ...], OneOrMore] = Field(
        (), description="Regular expressions, each found in the text."
    )


class Canned(Section):
    tool: str = Field(min_length=1, description="The tool's name.")
    arguments: dict[str, Any] = Field({}, alias="with", description="Only for calls with these.")
    result: dict[str, Any] | None = Field(None, description="What it returns.")
    error: str = Field("", description="Why it fails.")

    @model_validator(mode="after")
    def _has_one_outcome(self) -> Self:
        if (self.result is None) != bool(self.error):
            raise ValueError("give either result or error, and not both")
        return self


class Case(Section):
    name: str = Field(pattern=r"^\S(.{0,78}\S)?$", description="Unique in its file.")
    say: str = Field(description="The message.")
    crew: str = Field("", description="Runs this crew. Without it, the case is about triage.")
    objective: str = Field("", description="For a crew: what triage made of the message.")
    quoted: Words = Field((), description="Forwarded or quoted text.")
    files: dict[str, str] = Field({}, description="Attachments: each name with its text.")
    overheard: bool = Field(False, description="Written in a channel, without naming the bot.")
    draft: str = Field("", description="The result of the thread's mission so far.")
    notes: Words = Field((), description="For a crew: changes to `draft` that were asked for.")
    previous: str = Field("", description="For a crew: what a schedule's earlier runs reported.")
    instructions: str = Field("", description="The channel's instructions.")
    today: Day | None = Field(None, description="Default: the file's.")
    tools: tuple[Canned, ...] = Field((), description="The first that fits answers a call.")
    expect: Expected

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        given = self.expect.model_fields_set
        if not (self.say.strip() or self.quoted or self.files):
            raise ValueError("say is empty, and nothing is quoted or attached")
        if not self.expect.model_dump(exclude_defaults=True) and "status" not in given:
            raise ValueError("expect has no check, so the case could not fail. Add one")
        if self.crew and (wrong := [name for name in _OF_TRIAGE if name in given]):
            raise ValueError(f"expect.{wrong[0]} is about triage. Remove it, or remove crew")
        wrong = [f"expect.{name}" for name in _OF_A_CREW if name in given]
        wrong += [key for key in ("tools", "notes", "previous", "objective") if getattr(self, key)]
        if wrong and not self.crew:
            raise ValueError(f"{wrong[0]} is about a crew's work. Name the crew, or remove it")
        return self


class Suite(Section):
    labelled_by: str = Field("", description="Who decided what is expected.")
    today: Day | None = Field(None, description="The day on which the cases run. Default: today.")
    cases: tuple[Case, ...] = Field(min_length=1)


def read_suite(path: Path, crews: set[str]) -> Suite:
    """Raises `BadSetting`, with a line for each mistake."""
    file = YamlFile(path, str(path))
    suite, names = file.load(Suite), set()
    for at, case in enumerate(suite.cases):
        if case.name in names:
            file.note(("cases", at, "name"), "is used by an earlier case. Choose another")
        names.add(case.name)
        for key, named in ((("crew",), [case.crew]), (("expect", "crews"), case.expect.crews)):
            for crew in set(named) - {"", *crews}:
                problem = f"names {crew}, which is not a crew. {suggestion(crew, sorted(crews))}"
                file.note(("cases", at, *key), problem)
        day = case.today or suite.today or datetime.now(UTC).date()
        morning = datetime.combine(day, MORNING, UTC)
        if case.expect.when and not next_runs(case.expect.when, morning, ZoneInfo("UTC")):
            problem = "cannot be read as a timing. Write it as in: every weekday at 7:30"
            file.note(("cases", at, "expect", "when"), problem)
    file.refuse_if_mistaken()
    return suite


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
