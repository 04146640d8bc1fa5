"""countersign budget"""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from core.base.errors import Refusal
from core.base.wording import dollars, listing
from gateway.cli.common import AsJson, app_transaction, new_app
from gateway.console import print_facts, print_listing, tell

if TYPE_CHECKING:
    from core.contracts.context import AppContext
    from storage.tables.missions import BudgetHold
    from storage.transaction import Transaction

app = new_app("See what was spent, and grant more.")


def _holds(tx: "Transaction") -> dict[str, list["BudgetHold"]]:
    """What waits, by the id of its budget: a day, a month or a mission."""
    from core.models.budgets import MISSION

    holds: dict[str, list[BudgetHold]] = {}
    for hold in tx.budget_holds.all("created_at"):
        holds.setdefault(hold.log if hold.period == MISSION else hold.period, []).append(hold)
    return holds


def _rows(ctx: "AppContext", tx: "Transaction") -> list[dict[str, Any]]:
    from core.models.budgets import periods
    from storage.tables.missions import Mission, Spend

    caps, holds, (day, month) = ctx.settings.budgets, _holds(tx), periods(ctx, tx)
    budgets: list[tuple[str, Spend | Mission]] = [
        ("day", tx.spend.get(day) or Spend(id=day)),
        ("month", tx.spend.get(month) or Spend(id=month)),
        *(("mission", mission) for mission in tx.missions.all(id=tuple(holds))),
    ]
    rows = []
    for scope, spent in budgets:
        limit = getattr(caps, scope) + spent.granted_cost
        token_limit = getattr(caps, f"{scope}_tokens") + spent.granted_tokens
        used_up = spent.cost >= limit or spent.unpriced_tokens >= token_limit
        rows.append(
            {
                "id": spent.id,
                "status": "USED_UP" if used_up else "OPEN",
                "budget": scope,
                "spent_usd": spent.cost,
                "limit_usd": limit,
                "unpriced_tokens": spent.unpriced_tokens,
                "token_limit": token_limit,
                "waiting": len(holds.get(spent.id, ())),
            }
        )
    return rows


@app.command()
def show(as_json: AsJson = False) -> None:
    """Today's and this month's budgets, missions that have used up theirs, and who spent what."""
    from core.models.budgets import usage_this_month

    with app_transaction() as (ctx, tx, _):
        rows, usage = _rows(ctx, tx), usage_this_month(ctx, tx, None)
    for row in () if as_json else rows:
        row["spent"] = f"{dollars(row['spent_usd'])} of {dollars(row['limit_usd'])}"
        row["unpriced_tokens"] = f"{row['unpriced_tokens']:,} of {row['token_limit']:,}"
    columns = ["id", "status", "budget", "spent", "unpriced_tokens", "waiting"]
    print_listing(rows, columns, as_json, "")
    for heading, shares in usage.groups.items():
        if shares and not as_json:
            tell(f"\nThis month, by {heading}")
            print_facts({share.name: share.words for share in shares})


@app.command()
def grant(
    budget: Annotated[
        str, typer.Argument(metavar="ID", help="As `show` names it. Needed if several are used up.")
    ] = "",
) -> None:
    """Allow as much again, and let the work that waited for it go on."""
    from core.missions.budget_holds import grant_more

    with app_transaction(writing=True) as (ctx, tx, actor):
        holds = _holds(tx)
        if not holds:
            raise Refusal("Nothing waits for a budget. The limits are `budgets` in config.yaml.")
        chosen = budget.lower() or (next(iter(holds)) if len(holds) == 1 else "")
        if chosen not in holds:
            raise Refusal(f"Name a budget that work waits for: {listing(holds, 'or')}.")
        grant_more(ctx, tx, actor, holds[chosen][0].id)
    tell(f"The budget of {chosen} is granted once more, and the work goes on.")
