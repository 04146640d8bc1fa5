"""countersign standing"""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from core.base.wording import excerpt
from gateway.cli.common import AsJson, AsJsonObject, app_transaction, instant, new_app
from gateway.console import print_json, print_listing, tell

if TYPE_CHECKING:
    from core.approvals.standing import Standing
    from core.contracts.context import AppContext
    from storage.transaction import Transaction

app = new_app("List and revoke standing approvals.")


@app.command("list")
def list_standing(
    ended: Annotated[bool, typer.Option("--all", help="Also those that have ended.")] = False,
    as_json: AsJson = False,
) -> None:
    """What may run without asking, for whom, and until when. --json has the whole terms."""
    from core.approvals.standing import standing_approvals

    with app_transaction() as (ctx, tx, actor):
        rows = [_row(ctx, tx, one) for one in standing_approvals(ctx, tx, actor, ended=ended)]
    for row in () if as_json else rows:
        terms = ", ".join(f"{label}: {term}" for label, term in row["covers"].items())
        row |= {"covers": excerpt(terms), "today": f"{row['used_today']}/{row['per_day'] or '-'}"}
    columns = ["id", "status", "tool", "requester", "today", "expires_at", "covers"]
    print_listing(rows, columns, as_json, "There is no standing approval.")


@app.command()
def revoke(id: Annotated[str, typer.Argument(metavar="ID")], as_json: AsJsonObject = False) -> None:
    """End one at once. Calls that it covered ask again."""
    from core.approvals.standing import revoke_standing, standing_of

    with app_transaction(writing=True) as (ctx, tx, actor):
        words = revoke_standing(ctx, tx, actor, id)
        row = _row(ctx, tx, standing_of(ctx, tx, tx.standing_approvals.need(id.strip().lower())))
    if as_json:
        print_json(row)
    else:
        tell(words)


def _row(ctx: "AppContext", tx: "Transaction", one: "Standing") -> dict[str, Any]:
    from core.approvals.cover import terms_in_words
    from core.people.identity import name_of

    return {
        "id": one.row.id,
        "status": one.status,
        "tool": one.row.tool,
        "requester": name_of(tx, one.row.person),
        "crew": one.row.crew,
        "chat": one.row.chat or None,
        "covers": dict(terms_in_words(one.cover)) if one.cover else {},
        "approved_by": one.signers,
        "per_day": one.cover and one.cover.per_day,
        "used_today": one.used_today,
        "from_mission": one.row.mission_id,
        "created_at": instant(ctx, one.row.created_at),
        "expires_at": instant(ctx, one.row.expires_at),
    }
