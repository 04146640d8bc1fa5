"""countersign receipts audit"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from core.base.errors import BadSetting
from core.base.wording import counted
from gateway.cli.shell import app_transaction
from gateway.console import print_json, tell

_MOST_PROBLEMS = 50
_LARGEST_KEY = 10_000


def audit(
    expect: Annotated[
        list[str] | None,
        typer.Option(
            metavar="HASH", help="A receipt's hash that you kept, or its first 12 digits."
        ),
    ] = None,
    key_files: Annotated[
        list[Path] | None,
        typer.Option(
            "--key", metavar="F.pem", exists=True, dir_okay=False, help="An earlier public key."
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Check every receipt: its signature, its place in the chain, its log and its content."""
    from core.base.signing import read_public_keys
    from core.receipts.chain_audit import audit_receipts

    keys = []
    for path in key_files or ():
        try:
            with path.open("rb") as file:
                keys += read_public_keys(file.read(_LARGEST_KEY))
        except ValueError as error:
            raise BadSetting(f"{path} {error}.") from error
    with app_transaction() as (ctx, tx, actor):
        found = audit_receipts(ctx, tx, actor, expect or (), keys)
    checked = f"{counted(found.receipts, 'receipt')} and {counted(found.blobs, 'blob')}"
    if as_json:
        print_json(asdict(found))
    elif found.problems:
        tell(f"The audit of {checked} found {counted(len(found.problems), 'problem')}.")
        for problem in found.problems[:_MOST_PROBLEMS]:
            tell(problem)
        if len(found.problems) > _MOST_PROBLEMS:
            tell("--json lists them all.")
    elif found.newest is None:
        tell("There is no receipt to check.")
    else:
        erased = f" The content of {counted(found.erased, 'mission')} was erased."
        tell(f"The chain is whole: {checked} checked.{erased if found.erased else ''}")
        tell(f"Newest receipt: {found.newest}")
        tell(
            "The database alone cannot show that its newest missions were cut off. Keep that hash "
            "elsewhere, and give it to the next audit with --expect."
        )
    if found.problems:
        raise typer.Exit(1)
