"""What code reads from a request's words."""

from datetime import UTC, datetime

import pytest

from core.schedules.request_parser import asks_for_silence, split_timing, take_addresses, take_input
from core.schedules.when import is_change

NOW = datetime(2027, 3, 2, 13, 5, tzinfo=UTC)
A, B = "http://feeds.example:8080/10:30/a.xml", "https://b.example/every/2"


@pytest.mark.parametrize(
    ("text", "rest", "addresses"),
    [
        ("news to slack:C1 and telegram:-5/17.", "news.", ("slack:C1", "telegram:-5/17")),
        ("post the news here and to slack:C2", "post the news", ("here", "slack:C2")),
        ("check it and send it to slack:C1, slack:C2", "check it", ("slack:C1", "slack:C2")),
        ("news --to slack:C1 --to slack:C2", "news", ("slack:C1", "slack:C2")),
        ("send to slack:C1 the news", "send the news", ("slack:C1",)),
        ("sum up what happened in slack:C1", "sum up what happened in slack:C1", ()),
        (f"go to {B} and come here", f"go to {B} and come here", ()),
    ],
)
def test_addresses_are_taken_only_where_they_say_where_to(text, rest, addresses):
    assert take_addresses(text, ["slack", "telegram"]) == (rest, addresses)


@pytest.mark.parametrize(
    "words",
    [
        "using the result of schedule 7k3f2a",
        "with input from 7K3F2A",
        "using schedule 7k3f2a as input",
        "--input-from 7k3f2a",
    ],
)
def test_an_input_is_named_in_words(words):
    assert take_input(f"sum up the week {words}") == ("sum up the week", "7k3f2a")


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (f"every day at 7 brief me on {A} and {B}", ("every day at 7", f"brief me on {A} and {B}")),
        (f"brief me every day at 7 on {A}, {B}", ("every day at 7", f"brief me on {A}, {B}")),
        (f"brief me every day at 7: {A}", ("every day at 7", f"brief me: {A}")),
        (f"every hour, only tell me if {A} fails", ("every hour", f"only tell me if {A} fails")),
        (
            f"check {A} every 30 minutes and only tell me if it is down",
            ("every 30 minutes", f"check {A} and only tell me if it is down"),
        ),
        ("remind me every friday at 4pm to file", ("every friday at 4pm", "remind me to file")),
        ("remind me in 20 minutes to call Dana", ("in 20 minutes", "remind me to call Dana")),
        ("remind me to call Dana tomorrow at 9", ("tomorrow at 9", "remind me to call Dana")),
        (f"tomorrow 8am check {A}", ("tomorrow 8am", f"check {A}")),
        ("tomorrow at 9 we meet Acme, draft an agenda", None),
        ("draft a reply saying that we can meet tomorrow at 9", None),
        ("remind me about the meeting tomorrow at 9", None),
        ("every day at 7 except holidays, only tell me if it rains", None),
    ],
)
def test_the_timing_is_split_from_the_task_only_where_that_is_clear(text, parts):
    assert split_timing(text, None, NOW) == parts


@pytest.mark.parametrize(
    ("text", "silent"),
    [
        ("only tell me if it is down", True),
        ("Let me know only when it changes", True),
        ("alert me if the price drops", True),
        ("tell me only the headlines", False),
        ("tell me if it will rain", False),
    ],
)
def test_silence_has_to_be_asked_for(text, silent):
    assert asks_for_silence(text) is silent


@pytest.mark.parametrize(
    ("text", "change"),
    [
        ("move it to 8", True),
        ("make it every monday at 9 instead", True),
        ("use Asia/Tokyo", True),
        ("make it shorter", False),
        ("thanks", False),
        ("please", False),
        ("what happened at 8?", False),
        ("every day at 8 send me the weather", False),
    ],
)
def test_only_a_message_that_is_all_timing_is_a_change(text, change):
    assert is_change(text) is change
