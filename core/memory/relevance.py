"""Which memories bear on a request, and why. Pure."""

import re
from collections.abc import Sequence

from core.memory.items import Item
from core.search.terms import terms_in
from core.wording import counted

MOST_CHARACTERS = 4000
FEW = 10
"""Up to so many go along whatever they say: a request seldom uses a memory's words."""
_RULE = re.compile(r"\b(?:always|never|from now on|immer|niemals|toujours|jamais|siempre)\b", re.I)


def choose(items: Sequence[Item], request: str, crew: str) -> list[tuple[Item, str]]:
    """Each chosen item with its reason, in the order given. A reason quotes no content."""
    asked = set(terms_in(request))
    ranked = []
    for item in items:
        shared, rule = len(asked.intersection(terms_in(item.text))), bool(_RULE.search(item.text))
        learned = item.row.learned_by == crew
        reasons = [
            *(["a standing rule"] if rule else []),
            *(["learned from this crew's work"] if learned else []),
            *([f"shares {counted(shared, 'word')} with the request"] if shared else []),
        ]
        if reasons or len(items) <= FEW:
            reason = ", ".join(reasons) or "one of the few that apply here"
            ranked.append((shared + 2 * rule + 2 * learned, item, reason))
    chosen, room = {}, MOST_CHARACTERS
    for _, item, reason in sorted(ranked, key=lambda entry: -entry[0]):
        if len(item.text) <= room:
            chosen[item.row.id] = reason
            room -= len(item.text)
    return [(item, chosen[item.row.id]) for item in items if item.row.id in chosen]
