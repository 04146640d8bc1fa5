import random

import pytest

from adapters.telegram.render import fits, render_controls, render_text, render_toast
from core.contracts.cards import Button, Card, Fields, Link, Prose, Styled, Text, Verbatim, say
from tests.fakes.telegram.markup import Refused, show

PIECES = [*"*_`[]()<>&|#@\"'\\ \n\t/", "**", "~~", "```", "\n> ", "\n- ", "\n|-|-|\n", "🚲", "é"]
PIECES += ["word", "ana_user", "@ana_user", "&amp;", "&#64;", "</code>", "<b>", "\n\n", "    "]
PIECES += ["https://x.example/", "](https://x.example)", "](http://localhost)", "tg://user?id=1"]


def texts(seed, count):
    choose = random.Random(seed)
    return ["".join(choose.choices(PIECES, k=choose.randrange(30))) for _ in range(count)]


def shown(card):
    return show(render_text(card), "HTML")


def test_a_card_reads_title_blocks_footer():
    card = Card(
        title="Approve?",
        blocks=(Fields((("To", "dana@example.com"),)), Verbatim("a < b")),
        footer=(("Asked by Ben",), (Link("Receipt", "http://127.0.0.1:8470/r/x"),)),
    )
    assert render_text(card) == (
        "<b>Approve?</b>\n\n<b>To:</b> dana@example.com\n\n<blockquote>a &lt; b</blockquote>\n\n"
        'Asked by Ben\n<a href="http://127.0.0.1:8470/r/x">Receipt</a>'
    )


def test_any_text_in_any_place_is_accepted_and_pings_nobody():
    for one, two in zip(texts(1, 600), texts(2, 600), strict=True):
        spans = (one, Styled(two, "bold"), Link(one, two), Styled(one, "code"), two)
        for block in (Prose(one + two), Text(spans), Fields(((one, two),)), Verbatim(one)):
            card = Card(title=two, blocks=(block,))
            assert fits(card)
            assert not shown(card).mentioned, card


def test_any_content_under_decision_comes_through_character_for_character():
    for text in filter(None, texts(3, 1000)):
        card = Card(blocks=(Verbatim(text),), footer=(("end",),))
        assert shown(card).text == f"{text}\n\nend"


def test_a_name_put_together_from_two_styles_pings_nobody():
    assert not shown(say("@", Styled("ana_user", "bold"))).mentioned


def test_an_address_with_an_at_sign_stays_a_link():
    assert shown(say("see https://blog.example/@ana")).links == ["https://blog.example/@ana"]


def test_a_link_that_telegram_would_drop_is_spelled_out():
    card = say(Link("Receipt", "http://localhost:8470/r/x"))
    assert shown(card).text == "Receipt (http://localhost:8470/r/x)"


@pytest.mark.parametrize(("unit", "most"), [("a", 4096), ("&", 4096), ("🚲", 2048)])
def test_length_is_counted_in_utf16_units_after_the_markup(unit, most):
    assert fits(say(unit * most))
    assert not fits(say(unit * (most + 1)))
    with pytest.raises(Refused, match="too long"):
        shown(say(unit * (most + 1)))


def test_a_card_with_more_formatting_than_telegram_keeps_does_not_fit():
    assert fits(say("@ana_user " * 100))
    assert not fits(say("@ana_user " * 101))


@pytest.mark.parametrize(("card", "text"), [(Card(), "…"), (say(" \n"), "…"), (say("\ud83d"), "?")])
def test_a_card_with_nothing_to_read_can_still_be_sent(card, text):
    assert shown(card).text == text


def test_buttons_wrap_so_that_a_phone_shows_every_label():
    labels = ["Approve", "Reject", "Request changes", "Edit"]
    keyboard = render_controls(say("?", buttons=tuple(Button(label, label) for label in labels)))
    assert [[key.text for key in row] for row in keyboard.inline_keyboard] == [
        labels[:2],
        labels[2:],
    ]


def test_a_question_opens_the_reply_box_only_for_the_person_asked():
    controls = render_controls(Card(title="What should change?", asks_reply=True))
    assert controls.to_dict() == {"force_reply": True, "selective": True}


def test_a_long_toast_is_cut_between_characters():
    assert render_toast("🚲" * 101) == "🚲" * 99 + "…"
    assert render_toast("a" * 200) == "a" * 200
