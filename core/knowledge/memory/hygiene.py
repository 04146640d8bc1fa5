"""Finds memories that repeat or contradict others, or go unused. A person decides on each."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from itertools import groupby
from typing import Literal

from core.base.audit import record_for_gateway
from core.contracts.context import AppContext
from core.knowledge.memory.items import Item, items_in, memory_to_manage, visible_scopes
from core.knowledge.terms import terms_in
from core.people.identity import Actor
from storage.transaction import Transaction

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


@dataclass(frozen=True)
class Finding:
    """The proposal is always to forget `item`. Act on it with `forget` or `keep`."""

    kind: Likeness | Literal["unused"]
    item: Item
    other: Item | None
    """The newer memory that it repeats or contradicts."""
    reason: str


def findings_for(ctx: AppContext, tx: Transaction, actor: Actor) -> list[Finding]:
    return findings_in(ctx, tx, visible_scopes(tx, actor))


def findings_in(ctx: AppContext, tx: Transaction, scopes: Sequence[str]) -> list[Finding]:
    """At most one for each memory. A narrower scope may differ from the team's on purpose."""
    findings = []
    for _, group in groupby(items_in(tx, scopes), lambda item: item.row.scope):
        items = list(group)
        for at, item in enumerate(items):
            if finding := next(_faults(ctx, tx.now, item, items[at + 1 :]), None):
                findings.append(finding)
    return findings


def _faults(ctx: AppContext, now: datetime, item: Item, newer: list[Item]) -> Iterator[Finding]:
    row = item.row
    for other in newer:
        considered = row.kept_at and row.kept_at >= other.row.changed_at
        if not considered and (likeness := compare(item.text, other.text)):
            verb = "repeats" if likeness == "duplicate" else "may contradict"
            yield Finding(likeness, item, other, f"{verb} the newer {other.row.id}")
    idle = now - max(filter(None, [row.changed_at, row.used_at, row.kept_at]))
    if idle >= ctx.settings.memory.unused_after:
        yield Finding("unused", item, None, f"has not been used for {idle.days} days")


def keep_memory(ctx: AppContext, tx: Transaction, actor: Actor, memory_id: str) -> None:
    """Turn down what hygiene proposes for this memory at present."""
    row = memory_to_manage(ctx, tx, actor, memory_id, "keep")
    tx.memories.update(row.id, kept_at=tx.now)
    record_for_gateway(tx, "memory.reviewed", {"memory": row.id, "person": actor.person.id})
