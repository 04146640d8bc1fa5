"""countersign missions export, and countersign missions save-case"""

import json
import os
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, TextIO

import typer

from core.base.errors import Refusal
from core.base.wording import counted
from gateway.cli.common import app_transaction
from gateway.console import tell


def export(
    missions: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="Default: all that have ended.")
    ] = None,
    edits: Annotated[
        bool, typer.Option("--edits", help="Before-and-after pairs instead of trajectories.")
    ] = False,
    crew: Annotated[str, typer.Option(help="Only this crew's.")] = "",
    out: Annotated[
        Path | None, typer.Option(metavar="F.jsonl", dir_okay=False, help="Default: print them.")
    ] = None,
) -> None:
    """Write missions as JSON Lines: every prompt, answer, tool call, revision and vote."""
    from core.evals.export import edit_pairs, exportable, trajectory

    count = 0
    with app_transaction() as (ctx, tx, actor):
        chosen = exportable(ctx, tx, actor, missions or (), crew)
        with _open_private(out, "w") if out else nullcontext(sys.stdout) as file:
            for mission in chosen:
                for line in edit_pairs(tx, mission) if edits else [trajectory(tx, mission)]:
                    file.write(json.dumps(line) + "\n")
                    count += 1
    tell(f"Exported {counted(count, 'pair' if edits else 'mission')}.", aside=True)


def save_case(
    mission_id: Annotated[str, typer.Argument(metavar="ID")],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="F.yaml", dir_okay=False, help="Default: evals/ID.yaml in the home folder."
        ),
    ] = None,
) -> None:
    """Save a mission as an eval case, with its tools' results and checks to start from."""
    from core.base.yaml_parser import LARGEST_FILE, yaml_text
    from core.evals.export import cases_from
    from gateway.environment import home_folder

    with app_transaction() as (ctx, tx, actor):
        suite = cases_from(ctx, tx, actor, mission_id)
    text = yaml_text(suite)
    if out is None:
        out = home_folder() / "evals" / f"{mission_id.strip().lower()}.yaml"
        out.parent.mkdir(exist_ok=True)
    with _open_private(out, "x") as file:
        file.write(text)
    tell(f"Wrote {out}. Read its checks, add your own, and run it with `countersign eval`.")
    tell("It holds the mission's content, and `countersign erase` does not reach it.")
    if len(text.encode()) > LARGEST_FILE:
        tell(f"It is over {LARGEST_FILE:,} bytes. Shorten the tools' results before you run it.")


def _open_private(path: Path, mode: Literal["w", "x"]) -> TextIO:
    """Only its owner can read a new file, as with the database that the content comes from."""
    try:
        return open(path, mode, encoding="utf-8", opener=partial(os.open, mode=0o600))
    except FileExistsError:
        raise Refusal(f"{path} exists already. Delete it, or name another --out.") from None
    except OSError as error:
        raise Refusal(f"{path} cannot be written: {error.strerror}. Name another --out.") from error
