"""countersign missions replay"""

from difflib import unified_diff
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from core.base.wording import counted, dollars
from gateway.cli.common import AsJsonObject, run_with_gateway
from gateway.console import print_json, tell

if TYPE_CHECKING:
    from core.evals.replay import Replay
    from core.people.identity import Actor
    from gateway.wiring import Gateway


def replay(
    mission_id: Annotated[str, typer.Argument(metavar="ID")],
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Ask this model: default, or one of models.named."),
    ] = None,
    crew_file: Annotated[
        Path | None,
        typer.Option(
            "--crew",
            metavar="FILE",
            exists=True,
            dir_okay=False,
            help="Run this crew file. A model answers from the first step that differs.",
        ),
    ] = None,
    as_json: AsJsonObject = False,
) -> None:
    """Run a mission again from its record, and say whether the result is the same.

    No tool reaches outside and nothing is posted. Without --model or --crew, no model is called.
    The exit status is 1 if the result differs.
    """
    from core.evals.replay import replay_mission
    from crews.loader import check_crew

    async def work(gateway: "Gateway", actor: "Actor") -> "Replay":
        crew = check_crew(crew_file, gateway.toolbox.may_exist) if crew_file else None
        return await replay_mission(gateway.ctx, actor, mission_id, model=model, crew=crew)

    result = run_with_gateway(work)
    if as_json:
        parts = [vars(part) | {"same": part.same} for part in result.parts]
        print_json({"same": result.same} | vars(result) | {"parts": parts})
    else:
        _print(result)
    if not result.same:
        raise typer.Exit(1)


def _print(result: "Replay") -> None:
    tell(f"Mission {result.mission}: the result {'is the same' if result.same else 'differs'}.")
    for part in result.parts:
        tell(f"  {part.label}: {'same' if part.same else 'different'}")
        lines = (part.recorded.splitlines(), part.replayed.splitlines())
        for line in unified_diff(*lines, "recorded", "replayed", lineterm="", n=2):
            tell(f"    {line}")
    for remark in result.remarks:
        tell(remark)
    asked = "no model was called"
    if result.model_calls:
        asked = f"{counted(result.model_calls, 'model call')} ({dollars(result.cost)})"
    tell(f"Used {counted(result.answers_reused, 'recorded answer')}; {asked}. Nothing was posted.")
