import random

import pytest

from adapters.discord.render import fits, render_answer, render_card
from core.contracts.cards import (
    Button,
    Card,
    Fields,
    Link,
    Mention,
    Prose,
    Text,
    Verbatim,
    code,
    say,
)
from core.contracts.events import Form, Input, Toast
from tests.fakes.discord import limits, markup

PEOPLE = {"ana": "5"}
PIECES = [
    *"*_~|`\\<>[]()#-:@.&!  \n\n\t",
    *("**", "__", "~~", "||", "```", "> ", ">>> ", "# ", "-# ", "- ", "1. ", "    ", "\n\n"),
    *("@everyone", "@here", "<@5>", "<@&6>", "<#7>", "<t:1:R>", ":smile:", "<a@b.example>"),
    *("https://a.example/b_c", "http://", "[x](https://a.example)", "| a | b |\n|-|-|\n"),
    *("word", "snake_case", "7", "é", "🚲", "語"),
]


def texts(count):
    rng = random.Random(1)
    return ["".join(rng.choices(PIECES, k=rng.randint(1, 14))) for _ in range(count)]


def shown(card):
    return markup.read(render_card(card)["content"].strip(), {"5": "Ana"})


def test_a_plain_letter_is_a_quote_between_the_title_and_the_footer():
    card = Card(
        title="Approve?",
        blocks=(Fields((("To", "dana@example.com"),)), Verbatim("Hello Dana,\n\nAt 9:30:00.")),
        footer=(("reply_desk · ", Link("Receipt", "http://127.0.0.1:8470/r/a_b")),),
    )
    assert render_card(card)["content"] == (
        "**Approve?**\n\n**To:** dana@example.com\n\n> Hello Dana,\n> \n> At 9:30:00.\n\n"
        "reply_desk · [Receipt](<http://127.0.0.1:8470/r/a_b>)"
    )


def test_content_that_looks_like_markup_is_fenced_so_that_it_copies_exactly():
    assert render_card(Card(blocks=(Verbatim("2 * 3\n  - a"),)))["content"] == (
        "```\n2 * 3\n  - a\n```"
    )


def test_an_underscore_in_a_name_does_not_pair_with_one_in_a_link():
    url = "http://127.0.0.1:8470/r/abc_"
    reading = shown(say("reply_desk ", Link("Receipt", url)))
    assert (reading.text, reading.links) == ("reply_desk Receipt", [url])


def test_a_link_labelled_with_another_address_shows_both():
    reading = shown(say(Link("https://bank.example", "https://other.example/(a)")))
    assert reading.text == "https://bank.example (https://other.example/%28a%29)"


def test_code_keeps_its_characters():
    assert shown(Card(blocks=(Prose("```py\n**x**\n```"),))).text == "**x**"
    assert shown(Card(blocks=(Prose("````\n```\n**x**\n````"),))).text == "```\n**x**"
    assert shown(say(code("`a`"))).text == "`a`"


def test_a_mention_of_an_account_on_another_platform_is_only_a_name():
    payload = render_card(say(Mention("U024BE7LH", "Ana")))
    assert (payload["content"], payload["allowed_mentions"]["users"]) == ("Ana", [])


def test_the_finished_message_is_what_has_to_fit():
    assert fits(say("a" * 2000))
    assert not fits(say("a" * 2001))
    assert not fits(say("*" * 1001))
    assert not fits(say("a", buttons=tuple(Button(str(n), "Go") for n in range(26))))


@pytest.mark.parametrize("unit", ["*", "🚲", "http://a "])
def test_long_labels_and_toasts_are_shortened_to_what_discord_takes(unit):
    long = unit * 3000
    form = Form(id="f", title="Edit", submit="Save", inputs=(Input(name="a", label=long),))
    assert not [*limits.form_faults(render_answer(form)["data"])]
    assert not [*limits.message_faults(render_answer(Toast(long))["data"])]
    assert not [*limits.message_faults(render_card(say("a", buttons=(Button("b", long),))))]


def test_any_content_under_decision_comes_through_character_for_character():
    for text in texts(3000):
        between = Card(title="A_b", blocks=(Verbatim(text),), footer=(("c_d ", code("e_")),))
        assert shown(between).text == f"A_b\n\n{text}\n\nc_d e_"
        assert shown(Card(blocks=(Verbatim(text),))).text in (text, f"{text}\n ")


def test_any_literal_text_stays_text():
    for text in texts(3000):
        assert shown(say(f"a\n{text}\nb")).text == f"a\n{text}\nb"


def test_any_card_that_fits_is_accepted_and_pings_nobody():
    for text in texts(500):
        card = Card(title=text, blocks=(Prose(text), Text((code(text),)), Fields(((text, text),))))
        payload = render_card(card)
        assert fits(card)
        assert payload["content"].strip()
        assert not [*limits.message_faults(payload)]
        assert not markup.pinged(payload["content"], payload["allowed_mentions"], PEOPLE)
