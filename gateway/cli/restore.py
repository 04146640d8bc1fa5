"""countersign restore"""

from pathlib import Path
from typing import Annotated

import typer

from core.base.wording import listing
from gateway.cli.shell import new_app
from gateway.console import tell

app = new_app()


@app.command()
def restore(
    file: Annotated[
        Path,
        typer.Argument(metavar="F", exists=True, dir_okay=False, help="A file from `backup`."),
    ],
    replace: Annotated[
        bool,
        typer.Option(
            "--replace", "--force", help="Move what is in the way to backups/ in the home folder."
        ),
    ] = False,
) -> None:
    """Put a backup into the home folder. Stop the gateway first.

    The whole file is checked before anything changes, and nothing is deleted.
    """
    from gateway.backup.restore import restore_backup
    from gateway.environment import DATABASE_FILE, DATABASE_URL, home_folder, read_environment

    home = home_folder()
    restored = restore_backup(file, home, replace=replace)
    tell(
        f"Restored the backup of {restored.manifest.made_at} to {home}: {listing(restored.names)}."
    )
    if restored.set_aside:
        tell(f"What it replaced is in {restored.set_aside}.")
    if restored.kept_newer_key:
        tell("The signing key was rotated after this backup, so the newer key stays.")
    if DATABASE_URL in read_environment(home)[0]:
        tell(
            f"{DATABASE_URL} is set, and PostgreSQL was not changed: the rows are in "
            f"{DATABASE_FILE}. Load them into an empty database with `countersign db copy --to "
            "URL`, or unset the variable to use them where they are."
        )
    tell("What was decided since the backup is open again. See `countersign approvals list`.")
