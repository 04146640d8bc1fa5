"""The shared renderer, written in a dialect that makes its structure easy to read."""

import html
import random
from xml.etree import ElementTree

import pytest

from adapters.markup import Dialect, render_fields, render_line, render_markdown
from core.contracts.cards import Fields, Link, Mention, Styled

TAGS = Dialect(
    escape=html.escape,
    code=lambda text: f"<code>{html.escape(text)}</code>",
    code_block=lambda text, language: (
        f'<pre in="{html.escape(language)}">{html.escape(text)}</pre>'
    ),
    bold="<b>{}</b>".format,
    italic="<i>{}</i>".format,
    strike="<s>{}</s>".format,
    quote="<q>{}</q>".format,
    link=lambda label, url: f'<a to="{html.escape(url)}">{label}</a>',
    mention=lambda mention: f"<ping>{mention.user}</ping>",
)


def rendered(markdown):
    return render_markdown(markdown, TAGS)


def test_strings_in_a_line_are_literal():
    assert render_line(("**a** <b>", Styled("<c>", "code")), TAGS) == (
        "**a** &lt;b&gt;<code>&lt;c&gt;</code>"
    )


def test_a_style_hugs_the_words_of_each_row():
    assert render_line((Styled(" one \n\ntwo", "bold"),), TAGS) == " <b>one</b> \n\n<b>two</b>"


def test_a_mention_is_left_to_the_dialect():
    assert render_line((Mention("7", "Ana"),), TAGS) == "<ping>7</ping>"


def test_fields_are_one_a_line_with_literal_values():
    fields = Fields((("To", "<dana>"), ("Subject", "*Hi*")))
    assert render_fields(fields, TAGS) == "<b>To:</b> &lt;dana&gt;\n<b>Subject:</b> *Hi*"


@pytest.mark.parametrize("url", ["javascript:alert(1)", "tg://user?id=1", "/path", "http://[x"])
def test_only_a_web_address_becomes_a_link(url):
    assert render_line((Link("here", url),), TAGS) == f"here ({url})"


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("**a** *b* ~~c~~ `*d*`", "<b>a</b> <i>b</i> <s>c</s> <code>*d*</code>"),
        ("snake_case_name and 2 * 3 * 4", "snake_case_name and 2 * 3 * 4"),
        ("one\ntwo\n\nthree", "one\ntwo\n\nthree"),
        ("# The **big** news", "<b>The big news</b>"),
        ("**run `make`**", "<b>run make</b>"),
        ("[a_b](https://x.example/a_b?c&d)", '<a to="https://x.example/a_b?c&amp;d">a_b</a>'),
        ("![chart](https://x.example/c.png)", '<a to="https://x.example/c.png">chart</a>'),
        ("<dana@example.com>", "dana@example.com"),
        ("> a\n>> b", "<q>a\n\nb</q>"),
        ("", ""),
    ],
)
def test_markdown_takes_the_platforms_own_formatting(markdown, expected):
    assert rendered(markdown) == expected


def test_html_in_markdown_stays_text():
    assert rendered("a<br><script>b</script>") == "a&lt;br&gt;&lt;script&gt;b&lt;/script&gt;"


@pytest.mark.parametrize("closing", ["\n```", ""])
def test_code_stays_unchanged_even_if_its_fence_is_never_closed(closing):
    assert rendered(f"```py\n**x**\n\n  y{closing}") == '<pre in="py">**x**\n\n  y</pre>'


def test_a_nested_list_keeps_its_numbers_and_its_depth():
    assert rendered("3. a\n   - b\n     - c\n4. d") == "3. a\n    ◦ b\n        • c\n4. d"


def test_a_narrow_table_is_aligned_in_fixed_width():
    table = "| Item | Price |\n|-|-|\n| **Saddle** | 40 |"
    assert rendered(table) == '<pre in="">Item    Price\n──────  ─────\nSaddle  40</pre>'


def test_a_table_too_wide_for_a_phone_becomes_records():
    note = "long " * 15 + "note"
    assert rendered(f"| Item | Note |\n|-|-|\n| Bell | {note} |\n| Pump | none |") == (
        f"<b>Item:</b> Bell\n<b>Note:</b> {note}\n\n<b>Item:</b> Pump\n<b>Note:</b> none"
    )


def test_a_table_keeps_its_links():
    assert '<a to="https://x.example">shop</a>' in rendered("|a|\n|-|\n|[shop](https://x.example)|")


def test_deep_nesting_is_rendered_without_losing_the_words():
    assert "word" in rendered("*a " * 600 + "word" + " b*" * 600)
    assert "word" in rendered("> " * 50 + "word")
    assert "word" in rendered(
        "".join("  " * depth + "- a\n" for depth in range(12)) + "  " * 12 + "- word"
    )


def test_any_markdown_gives_balanced_markup_with_nothing_nested_in_its_own_kind():
    pieces = [*"*_`[]()<>&|#!\\ \n\n", "**", "~~", "```", "\n> ", "\n- ", "\n1. ", "\n|-|-|\n"]
    pieces += ["word", "](https://x.example)", "    "]
    choose = random.Random(1)
    for _ in range(500):
        markdown = "".join(choose.choices(pieces, k=choose.randrange(40)))
        for element in ElementTree.fromstring(f"<all>{rendered(markdown)}</all>").iter():
            assert element.find(f".//{element.tag}") is None, markdown
