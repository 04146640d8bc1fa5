"""countersign db"""

from contextlib import closing
from typing import Annotated

import typer

from core.base.errors import Refusal
from core.base.wording import counted
from gateway.cli.common import app_transaction, new_app
from gateway.console import tell

app = new_app("Move to PostgreSQL, and look after a shared database.")


@app.command()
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


@app.command("admit-key")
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
