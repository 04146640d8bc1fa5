"""Which of a list of rules apply to a call, and how often one has let a call through today."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from core.base.codec import Json
from core.contracts.context import AppContext
from core.contracts.settings import Policies, PolicySettings
from core.contracts.tool_rules import ToolRule
from core.engine.templates import BadTemplate, render
from core.models.budgets import periods
from storage.tables.approvals import DailyUse
from storage.transaction import Transaction


@dataclass(frozen=True)
class Match:
    name: str
    """Its place in config.yaml, counted from 1, as in tools.rules.2."""
    rule: ToolRule
    failed: bool = False
    """Its `when` could not be worked out, so the stricter outcome applies."""


@dataclass(frozen=True)
class Matches:
    """A denial wins over a policy, and a policy over an allowance."""

    denials: tuple[Match, ...]
    policies: tuple[Match, ...]
    allowances: tuple[Match, ...]

    @property
    def tightening(self) -> tuple[Policies, ...]:
        demands = (match.rule.then for match in self.policies)
        return tuple({"default": one} for one in demands if isinstance(one, PolicySettings))


def matching(setting: str, rules: Sequence[ToolRule], tool: str, arguments: Json) -> Matches:
    """`setting` is where the rules stand, such as tools.rules."""
    found = []
    for number, rule in enumerate(rules, 1):
        holds = _holds(rule.when, arguments) if fnmatchcase(tool, rule.tool) else False
        if holds or (holds is None and rule.then != "allow"):
            found.append(Match(f"{setting}.{number}", rule, failed=holds is None))
    return Matches(
        denials=tuple(one for one in found if one.rule.then == "deny"),
        policies=tuple(one for one in found if isinstance(one.rule.then, PolicySettings)),
        allowances=tuple(one for one in found if one.rule.then == "allow"),
    )


def _holds(when: str, arguments: Json) -> bool | None:
    """None if it fails. Text is a failure too, since "False" would count as true."""
    try:
        value = render(when, arguments) if when else True
    except BadTemplate:
        return None
    if isinstance(value, str):
        return {"true": True, "false": False, "": False}.get(value.strip().lower())
    return bool(value)


def use_allowance(ctx: AppContext, tx: Transaction, match: Match) -> bool:
    """Counts one call. False, and nothing is counted, once the rule has had its `per_day`."""
    rule, setting = match.rule, match.name.rpartition(".")[0]
    if rule.per_day == "unlimited":
        return True
    # Not by its number, or moving a rule in the list would start its count afresh.
    key = hashlib.sha256(f"{setting}\n{rule.tool}\n{rule.when}".encode()).hexdigest()[:24]
    return count_use(ctx, tx, key, rule.per_day)


def count_use(ctx: AppContext, tx: Transaction, key: str, most: int) -> bool:
    today, row = periods(ctx, tx)[0], tx.daily_uses.get(key)
    used = row.count if row and row.day == today else 0
    if used >= most:
        return False
    if not tx.daily_uses.change({"day": today, "count": used + 1}, id=key):
        tx.daily_uses.add(DailyUse(id=key, day=today, count=1))
    return True
