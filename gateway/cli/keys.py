"""countersign keys, and `receipts key`"""

import sys
from contextlib import closing
from typing import Annotated

import typer

from core.base.errors import Refusal
from core.base.wording import listing
from gateway.cli.common import AsJson, app_transaction, instant, new_app
from gateway.console import print_listing, tell

app = new_app("List and rotate the keys that sign receipts.")


@app.command("list")
def list_keys(as_json: AsJson = False) -> None:
    """The key that signs, then the retired ones. An UNTRUSTED one is only in the database."""
    with app_transaction() as (ctx, tx, _):
        trusted = list(ctx.services.signer.public_keys) if ctx.services.signer.path.exists() else []
        since = {key.id: key.listed_at for key in tx.signing_keys.all("-listed_at")}
        statuses = {key: "RETIRED" if place else "CURRENT" for place, key in enumerate(trusted)}
        rows = [
            {
                "id": key,
                "status": statuses.get(key, "UNTRUSTED"),
                "since": instant(ctx, since.get(key)),
            }
            for key in dict.fromkeys([*trusted, *since])
        ]
    print_listing(rows, ["id", "status", "since"], as_json, "The first receipt makes a key.")


@app.command()
def rotate() -> None:
    """Sign with a new key from now on. The gateway may be running. Old receipts still verify."""
    from core.receipts.keys import rotate_key
    from gateway.wiring import assemble, terminal_actor

    ctx = assemble().ctx
    with closing(ctx.db):
        with ctx.db.snapshot() as tx:
            actor = terminal_actor(ctx, tx)
        done = rotate_key(ctx, actor)
    tell(f"Key {done.current} signs from now on. Key {done.retired} only verifies its receipts.")
    if done.newest_receipt:
        tell(f"The last receipt before the change is {done.newest_receipt}. Keep that hash.")
    if ctx.db.shared:
        tell(
            f"Copy {ctx.services.signer.path} to every gateway and worker "
            "that has a folder of its own."
        )
    tell(
        "Make a new backup, and give `countersign receipts key --all` to whoever checks receipts "
        "or webhooks."
    )


def print_key(
    wanted: Annotated[
        str, typer.Argument(metavar="[ID]", help="An earlier key, as `keys list` names it.")
    ] = "",
    everything: Annotated[
        bool, typer.Option("--all", help="The current key and every retired one.")
    ] = False,
) -> None:
    """Print the public key as PEM."""
    from core.base.signing import KEY_FILE, Signer, as_pem
    from gateway.environment import home_folder

    if wanted and everything:
        raise typer.BadParameter("give an ID or --all, not both.")
    signer = Signer(home_folder() / KEY_FILE)
    if everything:
        sys.stdout.writelines(map(as_pem, signer.public_keys.values()))
    elif not wanted:
        sys.stdout.write(signer.public_pem())
    elif signer.path.exists() and wanted in signer.public_keys:
        sys.stdout.write(as_pem(signer.public_keys[wanted]))
    else:
        sys.stdout.write(_from_the_database(wanted))


def _from_the_database(wanted: str) -> str:
    with app_transaction() as (_, tx, _):
        listed = {key.id: key.public_pem for key in tx.signing_keys.all("listed_at")}
    if wanted not in listed:
        known = f" The database lists {listing(listed)}." if listed else ""
        raise Refusal(f"There is no key {wanted}.{known}")
    tell(f"Only the database knows key {wanted}. Compare it with a copy that you kept.", aside=True)
    return listed[wanted]
