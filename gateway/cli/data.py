"""countersign backup, restore, erase and db: looking after the stored data."""

import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from core.base.errors import Refusal
from core.base.wording import counted, listing
from gateway.cli.common import app_transaction, duration_option, new_app, run_with_gateway
from gateway.console import tell

if TYPE_CHECKING:
    from core.people.identity import Actor
    from gateway.wiring import Gateway

db_app = new_app("Move to PostgreSQL, and look after a shared database.")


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
    from gateway.backup.archive import is_backup, make_backup
    from gateway.databases import open_unmigrated
    from gateway.environment import DATABASE_FILE, DATABASE_URL, home_folder, read_environment

    if file.exists() and not is_backup(file):
        raise Refusal(f"{file} exists, and is not a backup. Choose another name.")
    if file.exists() and not replace:
        raise Refusal(f"{file} exists. Choose another name, or add --replace.")
    home = home_folder()
    env, _ = read_environment(home)
    if DATABASE_URL not in env and not (home / DATABASE_FILE).exists():
        raise Refusal(f"{home} has no {DATABASE_FILE} to back up. Check COUNTERSIGN_HOME.")
    with closing(open_unmigrated(home, env)) as db:
        contents = make_backup(home, db, file)
    names = sorted({name.partition("/")[0] for name in contents.files})
    database = f"the rows of {db.place}" if db.shared else "the database"
    tell(f"Wrote {file} ({file.stat().st_size / 1e6:.1f} MB): {listing([database, *names])}.")
    tell("It holds secrets and people's messages, and is not encrypted. Keep it private.")
    for name in contents.skipped:
        tell(f"Left out {name}: it is a special file, or a broken or repeated link.", aside=True)


def restore(
    file: Annotated[
        Path, typer.Argument(metavar="F", exists=True, dir_okay=False, help="A file from `backup`.")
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
    tell(
        "Requests sent since the backup, and work that it had not finished, are not repeated "
        "unasked. Their chats are told at the next start."
    )
    tell("What was decided since the backup is open again. See `countersign approvals list`.")


def erase(
    mission: Annotated[str | None, typer.Argument(help="A mission that has ended.")] = None,
    person: Annotated[
        str | None, typer.Option(metavar="NAME", help="Everything that this person wrote.")
    ] = None,
    older_than: Annotated[
        str | None, typer.Option(metavar="AGE", help="What ended that long ago, such as 90d.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count it.")] = False,
) -> None:
    """Erase requests, prompts, drafts and files for good. Receipts still verify."""
    from core.services.retention import erasure

    if (mission is None) == (person is None and older_than is None):
        raise typer.BadParameter("name one mission, or else use --person, --older-than or both.")
    age = None if older_than is None else duration_option(older_than, "--older-than")

    async def work(gateway: "Gateway", actor: "Actor") -> None:
        ctx = gateway.ctx
        before = None if age is None else ctx.db.clock() - age
        chosen = await ctx.read(erasure.select, mission=mission, person=person, before=before)
        amount = _amount(len(chosen.missions), len(chosen.messages))
        what = f"mission {chosen.missions[0]}" if mission else amount
        if dry_run:
            tell(f"This would erase the content of {what}, except what is still in use.")
            return
        if not yes:
            _confirm_erasure(what)
        done = await erasure.erase(ctx, actor, chosen)
        erased = _amount(len(done.missions), done.messages)
        tell(f"Erased the content of {erased}. The receipts still verify.")
        if done.left:
            tell("These still hold some of it. Deal with them, then run this command again:")
        for sentence in done.left:
            tell(f"  {sentence}")
        tell("The chat platforms, and backups and exports kept elsewhere, have their own copies.")

    run_with_gateway(work)


def _amount(missions: int, messages: int) -> str:
    return f"{counted(missions, 'mission')} and {counted(messages, 'message')}"


def _confirm_erasure(what: str) -> None:
    if not sys.stdin.isatty():
        raise Refusal(f"Nothing was erased. Add --yes to erase the content of {what} for good.")
    if not typer.confirm(f"Erase the content of {what}? This cannot be undone."):
        raise Refusal("Nothing was erased.")


@db_app.command()
def copy(
    to: Annotated[
        str, typer.Option(metavar="URL", help="An empty database: postgresql://USER@HOST/NAME.")
    ],
) -> None:
    """Copy this home's SQLite database to PostgreSQL. The file stays as it is.

    Stop the gateway first. Either everything is copied or nothing is. To keep the password out of
    the shell's history, leave it out of the URL and set PGPASSWORD.
    """
    from core.receipts.keys import register_key
    from gateway.databases import open_postgres
    from gateway.environment import DATABASE_FILE, DATABASE_URL, GATEWAY_LOCK, home_path
    from gateway.wiring import assemble
    from storage.copying import NotEmpty, copy_database
    from storage.files import LockHeld, holding

    if not (home_path() / DATABASE_FILE).exists():
        raise Refusal(f"{home_path()} has no {DATABASE_FILE} to copy. Check COUNTERSIGN_HOME.")
    gateway = assemble(from_the_file=True)
    ctx = gateway.ctx
    try:
        with (
            closing(ctx.db),
            holding(gateway.lock_file, timeout=0.5),
            closing(open_postgres(to, "--to", gateway.env, ctx.db.clock)) as target,
        ):
            if target.is_held(GATEWAY_LOCK):
                raise Refusal(f"A gateway is running on {target.place}. Nothing was copied.")
            if ctx.services.signer.path.exists():
                with ctx.db.transaction() as tx:
                    register_key(ctx, tx)
            rows = copy_database(ctx.db, target)
    except LockHeld as error:
        raise Refusal(
            f"A gateway is running on {gateway.home}. Stop it first, so that nothing is left "
            "behind. Nothing was copied."
        ) from error
    except NotEmpty as error:
        raise Refusal(f"{error} Copy into a new database. Nothing was copied.") from error
    tell(
        f"Copied {counted(rows['missions'], 'mission')} and {counted(rows['receipts'], 'receipt')} "
        f"({counted(sum(rows.values()), 'row')} in all) to {target.place}.\n"
        f"Set {DATABASE_URL} to that URL in {gateway.home / '.env'}, and start the gateway.\n"
        f"{ctx.db.place} is no longer used then. It still holds everything, so delete it once you "
        "have checked the copy."
    )


@db_app.command("admit-key")
def admit_key() -> None:
    """Let this home's signing.key sign for the database, making one if there is none.

    This is for when the listed key is lost. Otherwise, copy signing.key from the gateway.
    """
    from core.base.audit import record_for_gateway
    from core.people.permissions import require_admin
    from core.receipts.keys import register_key

    with app_transaction(writing=True) as (ctx, tx, actor):
        require_admin(actor, "admit a signing key")
        signer = ctx.services.signer
        key = signer.key_id
        if new := register_key(ctx, tx):
            record_for_gateway(tx, "key.admitted", {"key": key, "by": actor.person.id})
    if new:
        tell(f"Key {key} may sign now. Copy {signer.path} to every gateway and worker.")
    else:
        tell(f"Key {key} is listed already.")
