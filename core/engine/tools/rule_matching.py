"""The daily count of an `allow` rule, with all else that a reader of a list of rules needs."""

import hashlib

from core.approvals.tool_rules import Match, Matches, matching
from core.contracts.context import AppContext
from core.records.daily_uses import count_use
from storage.transaction import Transaction

__all__ = ["Match", "Matches", "allowance_key", "count_use", "matching", "use_allowance"]


def allowance_key(match: Match) -> str:
    """Not by its number, or moving a rule in the list would start its count afresh."""
    rule, setting = match.rule, match.name.rpartition(".")[0]
    return hashlib.sha256(f"{setting}\n{rule.tool}\n{rule.when}".encode()).hexdigest()[:24]


def use_allowance(ctx: AppContext, tx: Transaction, match: Match) -> bool:
    """Counts one call. False, and nothing is counted, once the rule has had its `per_day`."""
    most = match.rule.per_day
    return most == "unlimited" or count_use(ctx, tx, allowance_key(match), most)
