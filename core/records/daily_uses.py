"""How often a rule or a standing approval has let a call through today, in the team's time zone."""

from core.contracts.context import AppContext
from core.models.budgets import periods
from storage.tables.approvals import DailyUse
from storage.transaction import Transaction


def used_today(ctx: AppContext, tx: Transaction, key: str) -> int:
    row = tx.daily_uses.get(key)
    return row.count if row and row.day == periods(ctx, tx)[0] else 0


def count_use(ctx: AppContext, tx: Transaction, key: str, most: int) -> bool:
    """False, and nothing is counted, once there have been `most`."""
    today, used = periods(ctx, tx)[0], used_today(ctx, tx, key)
    if used >= most:
        return False
    if not tx.daily_uses.change({"day": today, "count": used + 1}, id=key):
        tx.daily_uses.add(DailyUse(id=key, day=today, count=1))
    return True
