"""countersign outbox"""

from core.wording import counted
from gateway.cli.shell import (
    AsJson,
    Limit,
    WithStatus,
    at_the_desk,
    instant,
    new_app,
    print_listing,
    status_filter,
    tell,
)
from storage.statuses import OutboxStatus

app = new_app("See what was not delivered, and send it again.")


@app.command("list")
def list_posts(status: WithStatus = "", limit: Limit = None, as_json: AsJson = False) -> None:
    """The posts that are pending or have failed, newest first."""
    undelivered = {"status": (OutboxStatus.PENDING, OutboxStatus.FAILED)}
    where = status_filter(OutboxStatus, status) or undelivered
    with at_the_desk() as (desk, tx, _):
        rows = [
            {
                "id": item.id,
                "status": item.status,
                "to": item.address,
                "mission": item.mission_id,
                "attempts": item.attempts,
                "created_at": instant(desk, item.created_at),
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

    with at_the_desk(writing=True) as (desk, tx, _):
        count = retry_failed(desk, tx)
    tell(f"{counted(count, 'post')} will be sent again." if count else "No mission's post failed.")
