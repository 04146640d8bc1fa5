import random

import pytest

from core.base.diff import word_diff

SENTENCE = "we ask you to pay the amount that you owe us by the end of the month ."


def marked(old, new, kind):
    return [word for how, text in word_diff(old, new) if how == kind for word in text.split()]


@pytest.mark.parametrize("sentences", [8, 30, 3000])
@pytest.mark.parametrize("seed", range(5))
def test_only_the_changed_words_are_marked_however_much_a_letter_repeats_itself(sentences, seed):
    dice, old = random.Random(seed), SENTENCE.split() * sentences
    new = list(old)
    places = sorted(dice.sample(range(len(old)), 8))
    for at in places:
        new[at] = f"new{at}"
    texts = " ".join(old), " ".join(new)
    assert marked(*texts, "added") == [new[at] for at in places]
    assert marked(*texts, "removed") == [old[at] for at in places]


def test_words_that_the_letter_has_elsewhere_are_marked_no_more_than_others():
    dice, old = random.Random(1), SENTENCE.split() * 2000
    new = list(old)
    for at in range(100, len(old), len(old) // 8):
        new[at] = dice.choice([word for word in old[:17] if word not in old[at - 1 : at + 2]])
    texts = " ".join(old), " ".join(new)
    assert len(marked(*texts, "added")) == len(marked(*texts, "removed")) == 8


def test_space_is_marked_only_where_it_changed():
    assert word_diff("Dear Dana, come by", "Dear Eli,\n\ncome by") == [
        ("same", "Dear "),
        ("removed", "Dana, "),
        ("added", "Eli,\n\n"),
        ("same", "come by"),
    ]


def test_a_script_without_spaces_is_compared_by_its_characters():
    assert marked("请在周五之前付款。", "请在周一之前付款。", "added") == ["一"]


def test_texts_that_are_too_hard_to_compare_are_still_shown_whole():
    dice = random.Random(2)
    old, new = (" ".join(dice.choices("ab", k=100_000)) for _ in range(2))
    pieces = word_diff(old, new)
    assert "".join(text for kind, text in pieces if kind != "added") == old
    assert "".join(text for kind, text in pieces if kind != "removed") == new
