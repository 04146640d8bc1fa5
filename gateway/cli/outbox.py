"""countersign outbox"""

from core.base.wording import counted
from gateway.cli.common import (
    AsJson,
    Limit,
    WithStatus,
    app_transaction,
    instant,
    new_app,
    status_filter,
)
from gateway.console import print_listing, tell
from storage.statuses import OutboxStatus

app = new_app("See what was not delivered, and send it again.")


@app.command("list")
def list_posts(status: WithStatus = "", limit: Limit = None, as_json: AsJson = False) -> None:
    """The posts that are pending or have failed, newest first."""
    undelivered = {"status": (OutboxStatus.PENDING, OutboxStatus.FAILED)}
    where = status_filter(OutboxStatus, status) or undelivered
    with app_transaction() as (ctx, tx, _):
        rows = [
            {
                "id": item.id,
                "status": item.status,
                "to": item.address,
                "mission": item.mission_id,
                "attempts": item.attempts,
                "created_at": instant(ctx, item.created_at),
                "error": item.error,
            }
            for item in tx.outbox.all("-id", limit, **where)
        ]
    columns = ["id", "status", "to", "mission", "attempts", "created_at", "error"]
    empty = "No post has that status." if status else "Nothing waits to be delivered."
    print_listing(rows, columns, as_json, empty)


@app.command()
def retry() -> None:
    """Send the missions' failed posts again."""
    from core.outbox.outcomes import retry_failed

    with app_transaction(writing=True) as (ctx, tx, _):
        count = retry_failed(ctx, tx)
    tell(f"{counted(count, 'post')} will be sent again." if count else "No mission's post failed.")
