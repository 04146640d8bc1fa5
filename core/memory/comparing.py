"""Whether two memories say the same, or opposite things. It goes by wording alone. Pure."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from core.search.terms import terms_in

Likeness = Literal["duplicate", "contradiction"]

_NEGATION = re.compile(r"\b(?:never|not|no|cannot|avoid|stop|\w+n['’]t)\b", re.IGNORECASE)
_EMPHASIS = re.compile(r"\b(?:always|ever|every|all|must|should|does)\b", re.IGNORECASE)
_SETTING = re.compile(r"(.+?) (?:as|is|are|in) (.+)", re.IGNORECASE | re.DOTALL)
_ALIKE = 0.75


@dataclass(frozen=True)
class _Claim:
    negated: bool
    words: frozenset[str]
    numbers: frozenset[str]
    subject: frozenset[str]
    """With `value`, the two sides of "sign as …" or "the refund window is …"."""
    value: frozenset[str]


@lru_cache(maxsize=1024)
def _claim(text: str) -> _Claim:
    bare = " ".join(_EMPHASIS.sub("", _NEGATION.sub("", text)).split())
    terms = frozenset(terms_in(bare))
    numbers = frozenset(term for term in terms if term.isdigit())
    sides = _SETTING.fullmatch(bare)
    subject, value = (frozenset(terms_in(sides[side] if sides else "")) for side in (1, 2))
    return _Claim(bool(_NEGATION.search(text)), terms - numbers, numbers, subject, value)


def compare(one: str, other: str) -> Likeness | None:
    a, b = _claim(one), _claim(other)
    if a.words and len(a.words & b.words) >= _ALIKE * len(a.words | b.words):
        if a.numbers != b.numbers:
            return "contradiction" if a.numbers and b.numbers and a.negated == b.negated else None
        return "duplicate" if a.negated == b.negated else "contradiction"
    rivals = a.subject and a.subject == b.subject and not (a.value <= b.value or b.value <= a.value)
    return "contradiction" if rivals and not (a.negated or b.negated) else None
