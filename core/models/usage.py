"""What was spent this month, and on what."""

from dataclasses import dataclass
from datetime import datetime, time
from decimal import Decimal

from core.desk import Desk
from core.models.budgets import periods
from core.people.identity import name_of
from core.wording import counted, dollars
from storage.queries.spend import spend_by
from storage.tables.missions import Spend
from storage.transaction import Transaction


@dataclass(frozen=True)
class Share:
    name: str
    cost: Decimal
    tokens: int
    unpriced_tokens: int

    @property
    def words(self) -> str:
        if self.unpriced_tokens and not self.cost:
            return f"{counted(self.tokens, 'token')}, price unknown"
        unknown = f", {self.unpriced_tokens:,} of unknown price" if self.unpriced_tokens else ""
        return f"{dollars(self.cost)}, {counted(self.tokens, 'token')}{unknown}"


@dataclass(frozen=True)
class UsageReport:
    budgets: dict[str, str]
    groups: dict[str, list[Share]]


def usage_this_month(desk: Desk, tx: Transaction, person: str | None) -> UsageReport:
    since = datetime.combine(tx.now.astimezone(desk.zone).date().replace(day=1), time(), desk.zone)
    caps = desk.rules.budgets
    day, month = (tx.spend.get(period) or Spend(id=period) for period in periods(desk, tx))
    return UsageReport(
        budgets={
            "Team, today": _against(day, caps.day, caps.day_tokens),
            "Team, this month": _against(month, caps.month, caps.month_tokens),
        },
        groups={
            column: [
                Share(name_of(tx, name) if column == "person" else name, cost, tokens, unpriced)
                for name, cost, tokens, unpriced in spend_by(tx, column, since, person)
            ]
            for column in ("crew", "person", "model")
        },
    )


def _against(spent: Spend, cost: Decimal, tokens: int) -> str:
    words = f"{dollars(spent.cost)} of {dollars(cost + spent.granted_cost)}"
    if spent.unpriced_tokens:
        cap = tokens + spent.granted_tokens
        words += f", and {spent.unpriced_tokens:,} of {cap:,} tokens with no known price"
    return words
