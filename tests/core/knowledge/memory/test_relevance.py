from types import SimpleNamespace

import pytest

from core.knowledge.guidance import MOST_CHARACTERS, choose, relevant
from core.knowledge.memory.items import Item
from core.knowledge.memory.store import compare


def items(*texts, crew=None):
    return [Item(SimpleNamespace(id=text, learned_by=crew), text) for text in texts]


def reasons(every, request):
    return {
        item.text: reason for item, reason in choose(every, relevant(every, request, "reply_desk"))
    }


def test_of_many_memories_only_those_that_bear_on_the_request_are_chosen():
    every = items(*(f"Supplier {n} delivers on Mondays" for n in range(20)))
    every += items("Returned bikes get a refund", "Never promise a date")
    every += items("Sign as Velo", crew="reply_desk")
    assert reasons(every, "Dana is returning her bike") == {
        "Returned bikes get a refund": "shares 2 words with the request",
        "Never promise a date": "a standing rule",
        "Sign as Velo": "learned from this crew's work",
    }


def test_a_few_memories_all_go_along():
    assert reasons(items("Sign as Velo"), "Dana") == {
        "Sign as Velo": "one of the few that apply here"
    }


def test_the_best_fits_get_the_room():
    every = items(*(f"bike {n} " + "x" * 900 for n in range(8)), "bike refund " + "y" * 900)
    chosen = reasons(every, "bike refund")
    assert every[-1].text in chosen and sum(map(len, chosen)) <= MOST_CHARACTERS


@pytest.mark.parametrize(
    ("one", "other", "likeness"),
    [
        ("Always sign as the Support Desk.", "we sign as Support Desk", "duplicate"),
        ("Always offer a refund", "Never offer refunds", "contradiction"),
        ("Use emoji", "Don’t use emoji", "contradiction"),
        ("The return window is 30 days", "The return window is 14 days", "contradiction"),
        ("Always sign as the Support Desk", "Sign as Team Velo", "contradiction"),
        ("Write in German", "Write in English", "contradiction"),
        ("Never sign as Ben", "Sign as Team Velo", None),
        ("Acme pays in euros", "Globex pays in dollars", None),
        ("Be brief", "Offer a test ride", None),
    ],
)
def test_two_memories_are_compared_by_their_wording(one, other, likeness):
    assert compare(one, other) == compare(other, one) == likeness
