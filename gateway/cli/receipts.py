"""countersign receipts"""

import io
from pathlib import Path
from typing import Annotated

import typer

from core.base.errors import BadSetting, Refusal
from core.base.wording import counted
from gateway.cli.audit import audit
from gateway.cli.keys import print_key
from gateway.cli.missions import mission_named
from gateway.cli.shell import AsJson, Limit, app_transaction, instant, new_app
from gateway.console import print_facts, print_listing, tell

app = new_app("List, export, verify and audit receipts.")

_LARGEST_KEY = 10_000


@app.command("list")
def list_receipts(limit: Limit = None, as_json: AsJson = False) -> None:
    """Every receipt, newest first. A mission gets one when it waits and one when it ends."""
    with app_transaction() as (ctx, tx, _):
        rows = [
            {
                "id": receipt.id,
                "status": receipt.status,
                "mission": receipt.mission_id,
                "issued_at": instant(ctx, receipt.issued_at),
                "events": receipt.events,
                "hash": receipt.hash if as_json else receipt.hash[:12],
            }
            for receipt in tx.receipts.all("-id", limit)
        ]
    columns = ["id", "status", "mission", "issued_at", "events", "hash"]
    print_listing(rows, columns, as_json, "No receipt has been issued yet.")


@app.command()
def export(
    mission_id: Annotated[str, typer.Argument(metavar="MISSION")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="F.zip", dir_okay=False, help="Default: receipt-MISSION.zip."),
    ] = None,
    number: Annotated[
        int | None,
        typer.Option("--id", metavar="N", help="An earlier receipt, as `list` names it."),
    ] = None,
) -> None:
    """Write a mission's latest receipt as a complete bundle, prompts and answers included."""
    from core.receipts.bundle import bundle

    with app_transaction() as (_, tx, _):
        mission = mission_named(tx, mission_id)
        issued = tx.receipts.all("-id", mission_id=mission.id)
        receipt = next((one for one in issued if number in (None, one.id)), None)
        if receipt is None and number is not None:
            raise Refusal(
                f"Mission {mission.id} has no receipt {number}. "
                "`countersign receipts list` shows those that it has."
            )
        if receipt is None:
            raise Refusal(f"Mission {mission.id} gets its receipt when it waits or ends.")
        data = bundle(tx, receipt, complete=True)
    out = out or Path(f"receipt-{mission.id}.zip")
    try:
        out.write_bytes(data)
    except OSError as error:
        raise Refusal(f"{out} cannot be written: {error.strerror}. Name another --out.") from error
    tell(f"Wrote {out}. Integrity hash: {receipt.hash}", aside=out == Path("/dev/stdout"))


@app.command()
def verify(
    file: Annotated[Path, typer.Argument(metavar="F.zip", exists=True, dir_okay=False)],
    key_file: Annotated[
        Path | None,
        typer.Option(
            "--key",
            metavar="F.pem",
            exists=True,
            dir_okay=False,
            help="The gateway's public keys. Default: those of this home folder.",
        ),
    ] = None,
    complete: Annotated[
        bool, typer.Option("--complete", help="Fail if any content is withheld.")
    ] = False,
) -> None:
    """Check a bundle's signature, log and content. With --key it needs no home folder."""
    from core.base.signing import read_public_keys
    from core.receipts.verifying import BadBundle, verify_bundle

    try:
        keys = read_public_keys(_key_text(key_file))
    except ValueError as error:
        raise BadSetting(f"{key_file} {error}.") from error
    try:
        with file.open("rb") as source:
            packed = source if source.seekable() else io.BytesIO(source.read())
            verified = verify_bundle(packed, *keys, complete=complete)
    except BadBundle as error:
        raise Refusal(f"{file} does not verify. {error}") from error
    facts, withheld = verified.predicate, verified.withheld
    tell(f"{file} is verified.")
    print_facts(
        {
            "Mission": f"{facts['mission']} ({facts['crew']})",
            "Status": facts["status"] + ", by the offline responder" * facts["offline"],
            "Issued": facts["issued_at"],
            "Integrity hash": verified.hash,
            "Previous": facts["previous"],
            "Key": verified.key_id,
            "Events": verified.events,
            "Content": f"{counted(len(withheld), 'blob')} withheld" if withheld else "complete",
        }
    )


app.command()(audit)
app.command("key")(print_key)


def _key_text(key_file: Path | None) -> bytes:
    if key_file:
        with key_file.open("rb") as source:
            return source.read(_LARGEST_KEY)
    from core.base.signing import KEY_FILE, Signer, as_pem
    from gateway.environment import home_path

    # A key made now could have signed nothing, and every bundle would look forged.
    if not (own := home_path() / KEY_FILE).exists():
        raise BadSetting(f"There is no {own}. Give the gateway's public key with --key.")
    return "".join(map(as_pem, Signer(own).public_keys.values())).encode()
