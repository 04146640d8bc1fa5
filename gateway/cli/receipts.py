"""countersign receipts, and countersign keys"""

import io
import sys
from contextlib import closing
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from core.base.errors import BadSetting, Refusal
from core.base.wording import counted, listing
from gateway.cli.common import (
    AsJson,
    AsJsonObject,
    Limit,
    app_transaction,
    instant,
    new_app,
    private_file,
)
from gateway.console import print_facts, print_json, print_listing, tell

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    from core.receipts.archive_verifying import VerifiedArchive
    from core.receipts.verifying import Verified

app = new_app("List, export, verify and audit receipts.")

_LARGEST_KEY = 10_000
_MOST_PROBLEMS = 50
keys_app = new_app("List and rotate the keys that sign receipts.")


@app.command("list")
def list_receipts(limit: Limit = None, as_json: AsJson = False) -> None:
    """Those that you may see, newest first. A mission gets one when it waits and when it ends."""
    from core.people.permissions import viewer_of
    from storage.queries.pages import every_receipt

    with app_transaction() as (ctx, tx, actor):
        rows = [
            {
                "id": receipt.id,
                "status": receipt.status,
                "mission": receipt.mission_id,
                "issued_at": instant(ctx, receipt.issued_at),
                "events": receipt.events,
                "hash": receipt.hash if as_json else receipt.hash[:12],
            }
            for receipt in every_receipt(tx, viewer_of(actor.person), limit)
        ]
    columns = ["id", "status", "mission", "issued_at", "events", "hash"]
    print_listing(rows, columns, as_json, "No receipt has been issued yet.")


@app.command()
def export(
    mission_id: Annotated[str | None, typer.Argument(metavar="[MISSION]")] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="F.zip",
            dir_okay=False,
            help="Default: receipt-MISSION.zip, or receipts-FROM-TO.zip.",
        ),
    ] = None,
    number: Annotated[
        int | None,
        typer.Option("--id", metavar="N", help="An earlier receipt, as `list` names it."),
    ] = None,
    first: Annotated[
        str | None,
        typer.Option("--from", metavar="DATE", help="The first day, as in 2027-03-01."),
    ] = None,
    last: Annotated[
        str | None,
        typer.Option("--to", metavar="DATE", help="The last day, in the team's time zone."),
    ] = None,
) -> None:
    """Write a mission's latest receipt as a bundle, with all of its content that you may see.

    With --from and --to, write an archive of the missions that began on those days: an index, a
    bundle for each, and a signed list.
    """
    if mission_id is not None and first is None and last is None:
        _export_one(mission_id, number, out)
    elif first is not None and last is not None and mission_id is None and number is None:
        _export_days(_day(first, "--from"), _day(last, "--to"), out)
    else:
        raise typer.BadParameter("give a MISSION, with --id if you like, or both --from and --to.")


def _day(typed: str, option: str) -> date:
    try:
        return date.fromisoformat(typed)
    except ValueError as error:
        problem = f"{typed!r} is not a day. Write it as 2027-03-01."
        raise typer.BadParameter(problem, param_hint=option) from error


def _export_days(first: date, last: date, out: Path | None) -> None:
    from core.receipts.archive import select_days, write_archive

    out = out or Path(f"receipts-{first}-{last}.zip")
    with app_transaction() as (ctx, tx, actor):
        selection = select_days(ctx, tx, actor, first, last)
        with private_file(out, "wb") as file:
            digest = write_archive(ctx, tx, actor, selection, file)
        today = tx.now.astimezone(ctx.settings.zone).date()
    missions = counted(len(selection.missions), "mission")
    lines = [f"Wrote {out}, with {missions}. Hash of its signed list: {digest}"]
    if not selection.is_everyones:
        lines.append("It has only those that you may see, and says so. An admin's has them all.")
    if last >= today:
        lines.append(f"{last} is not over yet, so more may follow.")
    for line in lines:
        tell(line, aside=out == Path("/dev/stdout"))


def _export_one(mission_id: str, number: int | None, out: Path | None) -> None:
    from core.people.permissions import find_mission, level_for
    from core.receipts.bundle import bundle_of

    with app_transaction() as (ctx, tx, actor):
        mission = find_mission(tx, actor, mission_id)
        issued = tx.receipts.all("-id", mission_id=mission.id)
        receipt = next((one for one in issued if number in (None, one.id)), None)
        if receipt is None and number is not None:
            raise Refusal(
                f"Mission {mission.id} has no receipt {number}. "
                "`countersign receipts list` shows those that it has."
            )
        if receipt is None:
            raise Refusal(f"Mission {mission.id} gets its receipt when it waits or ends.")
        bundle = bundle_of(tx, receipt, level_for(tx, actor, mission))
        out = out or Path(f"receipt-{mission.id}.zip")
        with private_file(out, "wb") as file:
            file.writelines(bundle.stream(ctx.db))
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
    """Check a bundle, or an archive and each bundle in it. With --key it needs no home folder."""
    from core.receipts.archive_verifying import is_archive, verify_archive
    from core.receipts.verifying import BadBundle, open_zip, verify_bundle

    keys = _read_keys(key_file) if key_file else _own_keys()
    try:
        with file.open("rb") as source:
            packed = source if source.seekable() else io.BytesIO(source.read())
            if is_archive(archive := open_zip(packed)):
                facts = _archive_facts(verify_archive(archive, *keys, complete=complete))
            else:
                facts = _bundle_facts(verify_bundle(packed, *keys, complete=complete))
    except BadBundle as error:
        raise Refusal(f"{file} does not verify. {error}") from error
    tell(f"{file} is verified.")
    print_facts(facts)


def _bundle_facts(verified: "Verified") -> dict[str, object]:
    facts, withheld = verified.predicate, verified.withheld
    return {
        "Mission": f"{facts['mission']} ({facts['crew']})",
        "Status": facts["status"] + ", by the offline responder" * facts["offline"],
        "Issued": facts["issued_at"],
        "Integrity hash": verified.hash,
        "Previous": facts["previous"],
        "Key": verified.key_id,
        "Events": verified.events,
        "Content": f"{counted(len(withheld), 'blob')} withheld" if withheld else "complete",
    }


def _archive_facts(verified: "VerifiedArchive") -> dict[str, object]:
    facts, incomplete = verified.predicate, counted(verified.incomplete, "bundle")
    only = f"only the missions that person {facts['exported_by']} may see"
    return {
        "Days": f"{facts['from']} to {facts['to']} ({facts['timezone']})",
        "Covers": "every mission that began then" if facts["scope"] == "all" else only,
        "Missions": str(facts["missions"]),
        "No receipt yet": facts["missions"] - verified.bundles or None,
        "Exported": facts["exported_at"],
        "Hash of the list": verified.hash,
        "Key": verified.key_id,
        "Content": f"some is withheld in {incomplete}" if verified.incomplete else "complete",
    }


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


@keys_app.command("list")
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


@keys_app.command()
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


@app.command("key")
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
