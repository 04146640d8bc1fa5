"""Whatever someone writes, the schedule parser reads it or refuses it, and soon."""

import random
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from core.base.errors import Refusal
from core.schedules.request_parser import (
    asks_for_silence,
    split_timing,
    take_addresses,
    take_crew,
    take_input,
    with_links,
)
from core.schedules.requests import COMMAND
from core.schedules.when import (
    When,
    change_when,
    describe,
    is_change,
    next_after,
    parse_when,
    read_zone,
)

BERLIN, NOW = ZoneInfo("Europe/Berlin"), datetime(2027, 3, 10, 9, 20, tzinfo=UTC)
TABLE = (Path(__file__).with_name("when") / "phrases.txt").read_text(encoding="utf-8")
PHRASES = [
    phrase
    for line in TABLE.splitlines()
    if not line.startswith("#")
    for phrase in line.split(" = ")[1].split(" | ")
]
PIECES = [
    *sorted({word for phrase in PHRASES for word in phrase.split()}),
    *" .,:;!?'`-/@&*#\n\0\ufffc\u0301\u0316\ufdfa²٣İſ",
    *("schedule", "remind me", "move it to", "only tell me if", "to slack:C1", "here", "run"),
    *("http://a.example/", "ht\ufffctp://b", "using schedule 7k3f2a", "9" * 30, "0", "instead"),
]
OLD = [parse_when(old, BERLIN, NOW) for old in ("mondays at 7", "every hour", "in 2 days")]


def read_in_every_way(text):
    COMMAND.fullmatch(text)
    take_addresses(text, ["slack", "telegram"])
    take_input(text), take_crew(text, ["digest"]), asks_for_silence(text), is_change(text)
    with_links(text, text)
    split_timing(text, BERLIN, NOW)
    with suppress(Refusal):
        read_zone(text)
    for old in (None, *OLD):
        with suppress(Refusal):
            when = change_when(old, text, NOW) if old else parse_when(text, BERLIN, NOW)
            assert describe(when) and next_after(when, NOW) > NOW
            assert When.from_json(when.to_json()) == when


@pytest.mark.parametrize("seed", range(3))
def test_a_mangled_request_is_read_or_refused(seed):
    chance = random.Random(seed)
    for _ in range(100):
        words = chance.choice(PHRASES).split()
        for _ in range(chance.randrange(4)):
            at = chance.randrange(len(words) + 1)
            words[at : at + chance.randrange(2)] = chance.choices(PIECES, k=chance.randrange(3))
        text = "".join(word + chance.choice([" "] * 9 + [""]) for word in words)
        read_in_every_way(text + chance.choice(["", ": the news on http://a.example/"]))


@pytest.mark.parametrize(
    ("opening", "repeated"),
    [
        ("schedule", " "),
        ("every day at 7 tell me", "."),
        ("every day at 7 tell me", "! "),
        ("every day at 7 tell me", " every 2nd day"),
        ("every day at 7 tell me", "\u0301\u0316"),
        ("every day at 7 tell me", " http://a.example/{}"),
    ],
)
def test_no_request_takes_quadratic_time(opening, repeated):
    """At this length a pattern that backtracks would run far beyond the limit for one test."""
    run = "".join(repeated.format(n) for n in range(300_000 // len(repeated)))
    read_in_every_way(f"{opening}{run}word")
