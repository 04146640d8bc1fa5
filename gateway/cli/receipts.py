"""countersign receipts"""

import io
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from core.base.errors import BadSetting, Refusal
from core.base.wording import counted
from gateway.cli.common import AsJson, AsJsonObject, Limit, app_transaction, instant, new_app
from gateway.cli.keys import print_key
from gateway.cli.missions import mission_named
from gateway.console import print_facts, print_json, print_listing, tell

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

app = new_app("List, export, verify and audit receipts.")

_LARGEST_KEY = 10_000
_MOST_PROBLEMS = 50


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
    from core.receipts.verifying import BadBundle, verify_bundle

    keys = _read_keys(key_file) if key_file else _own_keys()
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


@app.command()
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
    as_json: AsJsonObject = False,
) -> None:
    """Check every receipt: its signature, its place in the chain, its log and its content."""
    from core.receipts.chain_audit import audit_receipts

    keys = [key for path in key_files or () for key in _read_keys(path)]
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


app.command("key")(print_key)


def _read_keys(path: Path) -> list["Ed25519PublicKey"]:
    from core.base.signing import read_public_keys

    try:
        with path.open("rb") as file:
            return read_public_keys(file.read(_LARGEST_KEY))
    except ValueError as error:
        raise BadSetting(f"{path} {error}.") from error


def _own_keys() -> list["Ed25519PublicKey"]:
    from core.base.signing import KEY_FILE, Signer
    from gateway.environment import home_path

    # A key made now could have signed nothing, and every bundle would look forged.
    if not (own := home_path() / KEY_FILE).exists():
        raise BadSetting(f"There is no {own}. Give the gateway's public key with --key.")
    return list(Signer(own).public_keys.values())
