"""countersign missions"""

import typer

from core.missions.brief import brief_of
from core.missions.ending import stop_mission
from core.receipts.issuing import mission_cost
from core.wording import excerpt
from gateway.cli.shell import AsJson, at_the_desk, new_app, print_listing

app = new_app("List, show and stop missions.")


@app.command("list")
def list_missions(as_json: AsJson = False) -> None:
    """Every mission, newest first."""
    with at_the_desk() as (_, tx, _):
        rows = [
            {
                "id": mission.id,
                "status": mission.status,
                "crew": mission.crew,
                "cost_usd": None if (cost := mission_cost(mission)) is None else float(cost),
                "created_at": mission.created_at.isoformat(timespec="seconds"),
                "objective": excerpt(brief_of(tx, mission).objective, 60),
            }
            for mission in tx.missions.all("-created_at")
        ]
    columns = ["id", "status", "crew", "cost_usd", "created_at", "objective"]
    print_listing(rows, columns, as_json, "No mission has run yet. Try `countersign ask`.")


@app.command()
def stop(mission: str) -> None:
    """Stop a mission that is running or waiting."""
    with at_the_desk(writing=True) as (desk, tx, actor):
        stop_mission(desk, tx, actor, mission)
    typer.echo(f"Mission {mission} is stopped.")
