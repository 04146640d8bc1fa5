"""countersign crews"""

from pathlib import Path
from typing import Annotated, Any

import typer

from core.base.errors import BadSetting, Refusal
from core.base.wording import counted, excerpt
from gateway.cli.common import AsJson, app_transaction, new_app
from gateway.console import print_listing, tell

app = new_app("List the crews, and check a crew file.")


@app.command("list")
def list_crews(as_json: AsJson = False) -> None:
    """The built-in crews and your own. A broken file is listed with its mistakes."""
    with app_transaction() as (ctx, _, _):
        crews, problems = ctx.services.crews.all(), ctx.services.crews.problems()
    rows: list[dict[str, Any]] = [
        {
            "id": name,
            "name": name,
            "status": "READY" if (crew := crews.get(name)) else "BROKEN",
            "steps": [step.name for step in crew.steps] if crew else [],
            "approval": crew and crew.deliverable.approval,
            "description": crew and crew.description,
            "problem": problems.get(name),
        }
        for name in sorted({*crews, *problems})
    ]
    if not as_json:
        rows = [row | {"does": excerpt(row["description"] or "-", 60)} for row in rows]
    print_listing(rows, ["id", "status", "approval", "does"], as_json, "There are no crews.")
    for problem in () if as_json else problems.values():
        tell(f"\n{problem}")


@app.command()
def check(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]) -> None:
    """Name the line of each mistake in a crew file. The exit status is 1 if there are any."""
    from crews.loader import check_crew
    from crews.tools.registry import Toolbox
    from gateway.config import read_config
    from gateway.environment import home_folder, read_environment

    home = home_folder()
    config, (env, _) = read_config(home), read_environment(home)
    toolbox = Toolbox(home, env, config.tools, config.network, config.market_data)
    try:
        crew = check_crew(file, toolbox.may_exist, home / "crews", config.models.named)
    except BadSetting as mistakes:
        raise Refusal(str(mistakes)) from mistakes
    approval = crew.deliverable.approval
    ending = f"waits for an approval of kind {approval}" if approval else "is delivered at once"
    tell(
        f"{file} is sound. {crew.name} has {counted(len(crew.steps), 'step')}; its result {ending}."
    )
