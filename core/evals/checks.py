"""Holds what came of a case against what it expects. No model has a say. Pure."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

from core.base.codec import Json
from core.base.wording import excerpt, listing
from core.contracts.content import Content
from core.evals.cases import Expected, next_runs


def triage_faults(expected: Expected, answer: Json, now: datetime, zone: ZoneInfo) -> Iterator[str]:
    """Where several intents pass, only the checks about the one that was chosen apply."""
    intent = answer["intent"]
    if expected.intent and intent not in expected.intent:
        yield f"The intent is {intent}, not {listing(expected.intent, 'or')}."
        return
    given = answer.get("requests") if intent in ("work", "schedule") else None
    tasks = [task for task in given if isinstance(task, dict)] if isinstance(given, list) else []
    applies = len(expected.intent) < 2
    if applies or intent in ("work", "schedule"):
        crews = sorted(str(task.get("crew") or "no crew") for task in tasks)
        if expected.crews and crews != sorted(expected.crews):
            yield f"It goes to {listing(crews)}, not {listing(expected.crews)}."
        for task in tasks if expected.priority else ():
            if (priority := str(task.get("priority", "normal")).lower()) not in expected.priority:
                yield f"The priority is {priority}, not {listing(expected.priority, 'or')}."
    if expected.command and (applies or intent == "command"):
        named = str(answer.get("command") or answer.get("reply") or "").lstrip("/").lower()
        if re.split(r"[\s:]", named)[0] != expected.command.lower() or intent != "command":
            yield f"The command is “{excerpt(named, 40)}”, not {expected.command}."
    if applies or intent == "schedule":
        timing = answer["schedule"] if isinstance(answer.get("schedule"), dict) else {}
        yield from _timing_faults(expected, timing, now, zone)
    text = "\n".join(str(task.get("objective", "")) for task in tasks) or answer.get("reply")
    if not (applies or intent == expected.intent[0]):
        expected = Expected(lacks=expected.lacks)
    yield from _text_faults(expected, str(text or ""))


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
