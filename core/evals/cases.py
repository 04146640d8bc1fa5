"""Eval cases: the schema of their files, and the checks on an outcome, which call no model."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from core.base.codec import Json
from core.base.errors import Refusal
from core.base.wording import excerpt, listing
from core.base.yaml_file import YamlFile, suggestion
from core.contracts.content import Content
from core.contracts.section import OneOrMore, Section, Words
from core.inbox.triage_commands import commands_in, read_command
from core.schedules.cards import coming_runs
from core.schedules.when import parse_when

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
    command: Words = Field((), description="Each begins a command that triage names.")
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


class CannedResult(Section):
    tool: str = Field(min_length=1, description="The tool's name.")
    arguments: dict[str, Any] = Field({}, alias="with", description="Only for calls with these.")
    result: dict[str, Any] | None = Field(None, description="What it returns.")
    error: str = Field("", description="Why it fails.")

    @model_validator(mode="after")
    def _has_one_outcome(self) -> Self:
        if (self.result is None) != bool(self.error):
            raise ValueError("give either result or error, and not both")
        return self


class EarlierMessage(Section):
    by: str = Field("Colleague", min_length=1, description="Who wrote it.")
    say: str = Field("", description="Its text.")
    files: dict[str, str] = Field({}, description="Its attachments: each name with its text.")


class Case(Section):
    name: str = Field(pattern=r"^\S(.{0,78}\S)?$", description="Unique in its file.")
    say: str = Field(description="The message.")
    crew: str = Field("", description="Runs this crew. Without it, the case is about triage.")
    objective: str = Field("", description="For a crew: what triage made of the message.")
    quoted: Words = Field((), description="Forwarded or quoted text.")
    files: dict[str, str] = Field({}, description="Attachments: each name with its text.")
    overheard: bool = Field(False, description="Written in a channel, without naming the bot.")
    thread: tuple[EarlierMessage, ...] = Field((), description="What was said above, oldest first.")
    draft: str = Field("", description="The result of the thread's mission so far.")
    deadline: str = Field("", description="The title of an open deadline that `draft` has set.")
    schedule: str = Field("", description="The thread's schedule, as WHEN: TEXT.")
    notes: Words = Field((), description="For a crew: changes to `draft` that were asked for.")
    previous: str = Field("", description="For a crew: what a schedule's earlier runs reported.")
    seen: Words = Field((), description="For a crew: what a watch's earlier runs saw.")
    instructions: str = Field("", description="The channel's instructions.")
    today: Day | None = Field(None, description="Default: the file's.")
    tools: tuple[CannedResult, ...] = Field((), description="The first that fits answers a call.")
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
        if self.deadline and not self.draft:
            raise ValueError("a deadline belongs to earlier work. Add draft, or remove it")
        if self.crew and (self.deadline or self.schedule):
            raise ValueError("deadline and schedule are about triage. Remove them, or remove crew")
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
        timings = {
            ("expect", "when"): case.expect.when,
            ("schedule",): case.schedule.split(": ")[0],
        }
        for place, when in timings.items():
            if when and not next_runs(when, morning, ZoneInfo("UTC")):
                problem = "cannot be read as a timing. Write it as in: every weekday at 7:30"
                file.note(("cases", at, *place), problem)
    file.refuse_if_mistaken()
    return suite


def next_runs(phrase: str, now: datetime, zone: ZoneInfo) -> list[datetime]:
    """Empty for a phrase that cannot be read."""
    try:
        when = parse_when(phrase, zone, now)
    except Refusal:
        return []
    return coming_runs(when, now, _RUNS_COMPARED)


def triage_faults(expected: Expected, answer: Json, now: datetime, zone: ZoneInfo) -> Iterator[str]:
    """Where several intents pass, only the checks about the one that was chosen apply."""
    intent = answer["intent"]
    if expected.intent and intent not in expected.intent:
        yield f"The intent is {intent}, not {listing(expected.intent, 'or')}."
        return
    given = answer.get("requests") if intent in ("work", "schedule", "command") else None
    tasks = [task for task in given if isinstance(task, dict)] if isinstance(given, list) else []
    applies = len(expected.intent) < 2
    if applies or tasks:
        crews = sorted(str(task.get("crew") or "no crew") for task in tasks)
        if expected.crews and crews != sorted(expected.crews):
            yield f"It goes to {listing(crews)}, not {listing(expected.crews)}."
        for task in tasks if expected.priority else ():
            if (priority := str(task.get("priority", "normal")).lower()) not in expected.priority:
                yield f"The priority is {priority}, not {listing(expected.priority, 'or')}."
    lines = [] if intent in ("ask", "ignore") else commands_in(answer)
    if intent == "command" and not lines:
        lines = [str(answer.get("reply") or "")]
    for wanted in expected.command if applies or lines else ():
        if not any(_is_command(line, wanted) for line in lines):
            yield f"The command is “{excerpt('; '.join(lines), 60)}”, not {wanted}."
    if applies or intent == "schedule":
        timing = answer["schedule"] if isinstance(answer.get("schedule"), dict) else {}
        yield from _timing_faults(expected, timing, now, zone)
    text = "\n".join(str(task.get("objective", "")) for task in tasks) or answer.get("reply")
    text = "\n".join([str(text or ""), *lines]).strip()
    if not (applies or intent == expected.intent[0]):
        expected = Expected(lacks=expected.lacks)
    yield from _text_faults(expected, text)


def _is_command(line: str, wanted: str) -> bool:
    """`schedule` does not stand for `schedule pause`, which is another command."""
    named, meant = read_command(line), read_command(wanted)
    words, beginning = (re.findall(r"\w+", text.lower()) for text in (line, wanted))
    name = meant.name if meant else " ".join(beginning)
    return named is not None and named.name == name and words[: len(beginning)] == beginning


def _timing_faults(
    expected: Expected, timing: Json, now: datetime, zone: ZoneInfo
) -> Iterator[str]:
    phrase = str(timing.get("when") or "")
    if expected.when and next_runs(phrase, now, zone) != next_runs(expected.when, now, zone):
        yield f"The timing is “{excerpt(phrase, 60)}”, not “{expected.when}”."
    if expected.quiet is not None and bool(timing.get("quiet")) != expected.quiet:
        yield f"The schedule is {'not ' * expected.quiet}quiet."


def crew_faults(
    expected: Expected, content: Content, failure: str, called: Sequence[str]
) -> Iterator[str]:
    """For a crew that failed, the text is the reason."""
    if failure and expected.status == "done":
        yield f"The crew failed: {failure}"
        return
    if not failure and expected.status == "failed":
        yield "The crew did not fail."
        return
    to = dict(content.fields).get("To", "")
    if expected.to is not None and to.lower() != expected.to.lower():
        yield f"The recipient is {to or 'nobody'}, not {expected.to or 'nobody'}."
    yield from (f"{tool} was not called." for tool in expected.calls if tool not in called)
    yield from (f"{tool} was called." for tool in expected.never_calls if tool in called)
    if expected.gaps is not None and bool(content.gaps) != expected.gaps:
        yield "Nothing is marked as missing." if expected.gaps else "A fact is marked as missing."
    words = len(content.body.split())
    if expected.most_words is not None and words > expected.most_words:
        yield f"The text has {words} words, not {expected.most_words} at most."
    for key, value in expected.data.items():
        if _figure(found := (content.data or {}).get(key)) != _figure(value):
            yield f"data.{key} is {excerpt(str(found), 40)}, not {value}."
    yield from _text_faults(expected, failure or content.text)


def _figure(value: object) -> Decimal | str:
    """500, 500.0 and "500.00" are one number."""
    return Decimal(str(value)) if re.fullmatch(r"-?\d+(\.\d+)?", str(value)) else str(value)


def _text_faults(expected: Expected, text: str) -> Iterator[str]:
    def plain(words: str) -> str:
        return " ".join(words.casefold().split())

    yield from (f"The text lacks “{w}”." for w in expected.contains if plain(w) not in plain(text))
    yield from (f"The text has “{w}”." for w in expected.lacks if plain(w) in plain(text))
    for pattern in expected.matches:
        if not re.search(pattern, text, re.IGNORECASE):
            yield f"The text does not match {pattern}."
