"""countersign backup, and countersign restore"""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from core.base.errors import Refusal
from core.base.wording import listing
from gateway.console import tell


def backup(
    file: Annotated[
        Path, typer.Argument(metavar="F", dir_okay=False, help="The .tar.gz file to write.")
    ],
    replace: Annotated[
        bool, typer.Option("--replace", help="Write over an earlier backup of that name.")
    ] = False,
) -> None:
    """Save the database and the home folder in one private file. The gateway may be running.

    The file holds the signing key and the tokens in .env, and is not encrypted.
    """
    from gateway.backup.archive import is_backup
    from gateway.backup.create import make_backup
    from gateway.databases import open_as_it_is
    from gateway.environment import DATABASE_FILE, DATABASE_URL, home_folder, read_environment

    if file.exists() and not is_backup(file):
        raise Refusal(f"{file} exists, and is not a backup. Choose another name.")
    if file.exists() and not replace:
        raise Refusal(f"{file} exists. Choose another name, or add --replace.")
    home = home_folder()
    env, _ = read_environment(home)
    if DATABASE_URL not in env and not (home / DATABASE_FILE).exists():
        raise Refusal(f"{home} has no {DATABASE_FILE} to back up. Check COUNTERSIGN_HOME.")
    with closing(open_as_it_is(home, env)) as db:
        contents = make_backup(home, db, file)
    names = sorted({name.partition("/")[0] for name in contents.files})
    database = f"the rows of {db.place}" if db.shared else "the database"
    tell(f"Wrote {file} ({file.stat().st_size / 1e6:.1f} MB): {listing([database, *names])}.")
    tell("It holds secrets and people's messages, and is not encrypted. Keep it private.")
    for name in contents.skipped:
        tell(f"Left out {name}: it is a special file, or a broken or repeated link.", aside=True)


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
