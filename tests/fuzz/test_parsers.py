"""Seeded nonsense for each parser that reads what people and models write."""

import json
import random
import re
from contextlib import suppress

import pytest

from adapters.discord import render as discord
from adapters.discord import text as discord_text
from adapters.slack import render as slack
from adapters.slack.content import content_of
from adapters.slack.mrkdwn import readable
from adapters.telegram import render as telegram
from core.commands.dispatch import COMMANDS, parse_command
from core.contracts.cards import Card, Prose
from core.models.parsing import UnusableAnswer, read_answer
from core.outbox.fitting import split
from gateway.web.rendering import prose
from tests.fakes.discord import markup as discord_markup
from tests.fakes.slack.blocks import Reading
from tests.fakes.telegram import markup as telegram_markup

ODD = [*" \n\t\r\0\u00a0\u200b\u2028\u0301ſİ🚲²"]
COMMAND_PARTS = [
    *(*ODD, *"    ::,.!?/", *COMMANDS, "reply_desk", " 7k3f9a", " this as a skill", " skill "),
    *(" named ", "for me", "instead of ", "that ", " daily at 9", "word"),
    *(" tomorrow at 9: ", ": "),
]
MARKDOWN_PARTS = [
    *(*ODD, *"*_~`[]()<>&|#!\\:@", "**", "~~", "||", "```", "\n\n", "\n> ", "\n- ", "\n1. "),
    *("\n|-|-|\n", "\n    ", "](https://a.example/x_y)", "](javascript:x)", "[a]: http://[", "[a]"),
    *("@everyone", "<!channel>", "<@5>", "<t:99999999999>", "<script>", "&#0;", "&lt;", " zebra "),
]
JSON_PARTS = [
    *(*ODD, *"{}[]\"':,\\“”", '{"a":', '"text"', "1", "-1e999", "null", "NaN", "//", "/*", "*/"),
    *("<think>", "</think>", "```json\n", "\\ud800", "..."),
]
SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]}


def texts(parts, count, longest=25):
    choose = random.Random(1)
    return ["".join(choose.choices(parts, k=choose.randrange(longest))) for _ in range(count)]


async def test_a_command_holds_only_words_that_were_written(harness):
    await harness.start()
    found = set()
    for name in COMMANDS:
        for rest in texts(COMMAND_PARTS, 1500, 6):
            if command := parse_command(harness.ctx, f"/{name}{rest}"):
                after = (name + rest).removeprefix(command.name)
                assert command.text in after and command.target in name + rest, rest
                found.add(command.name)
    assert len(found) >= len(COMMANDS) - 2


@pytest.mark.parametrize(
    ("render", "shown"),
    [
        (slack, lambda card: Reading({}).message(slack.message(card))),
        (discord, lambda card: discord_markup.read(discord.render_card(card)["content"], {})),
        (telegram, lambda card: telegram_markup.show(telegram.render_text(card), "HTML")),
    ],
    ids=["slack", "discord", "telegram"],
)
def test_any_markdown_becomes_messages_that_the_platform_takes(render, shown):
    for markdown in [*texts(MARKDOWN_PARTS, 400), *texts(MARKDOWN_PARTS, 3, 2500)]:
        parts = split(Card(blocks=(Prose(f"First\n\n{markdown}"),)), render.fits, redrawn=False)
        cards = [part for part in parts if isinstance(part, Card)]
        assert all(map(render.fits, cards)), markdown
        assert [shown(card) for card in cards]


def test_any_markdown_is_harmless_on_a_page():
    for markdown in texts(MARKDOWN_PARTS, 600):
        html = prose(markdown)
        assert "<script" not in html and 'href="javascript' not in html, markdown


def test_any_message_keeps_its_words_when_its_markup_is_read():
    for text in texts(MARKDOWN_PARTS, 2000):
        spelled = discord_text.readable_text({"content": text}, discord_text.Names("1"))
        assert spelled.count("zebra") == text.count("zebra"), text
        readable(content_of({"text": text}).whole(), {})


def test_any_answer_is_refused_or_fits_and_can_be_stored():
    for text in texts(JSON_PARTS, 1500, 12):
        for answer in (text, '{"a": 1' + text + "}"):
            with suppress(UnusableAnswer):
                value = read_answer(answer, SCHEMA).value
                json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
                assert isinstance(value["a"], int), answer


def test_a_damaged_answer_is_never_mended_into_other_figures():
    choose, whole = random.Random(1), '{"a": 640, "b": [12.5, -3], "c": "Order 4471"}'
    for _ in range(1500):
        at = choose.randrange(len(whole))
        answer = whole[:at] + choose.choice(["", *"{}[]\"':, \n"]) + whole[at + 1 :]
        with suppress(UnusableAnswer):
            value = json.dumps(read_answer(answer, SCHEMA).value)
            assert re.findall("[1-9]", value) == re.findall("[1-9]", answer), answer
