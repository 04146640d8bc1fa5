"""Packs the receipts of a range of days for an auditor: an index, the bundles, a signed list."""

import csv
import hashlib
import io
import json
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import IO

from core.base.codec import Json
from core.base.csv_cells import as_text
from core.base.errors import Refusal
from core.contracts.context import AppContext
from core.people.identity import Actor, name_of
from core.people.permissions import level_for, viewer_of
from core.receipts.archive_verifying import LIST_TYPE, bundle_name
from core.receipts.bundle import bundle_of
from core.receipts.issuing import latest_receipt, predicate_of
from core.receipts.keys import require_listed_key
from core.receipts.verifying import INDEX, MANIFEST
from storage.queries.exports import missions_between
from storage.statuses import LIVE, ApprovalStatus, Choice
from storage.tables.missions import Mission
from storage.tables.record import Receipt
from storage.transaction import Transaction

_COLUMNS = (
    *("mission", "status", "requester", "approved_by", "hash"),
    *("rejected_by", "crew", "started_at", "issued_at", "note", "bundle"),
)


@dataclass(frozen=True, kw_only=True)
class Selection:
    first: date
    last: date
    missions: list[str]
    is_everyones: bool
    """Otherwise it has only those that whoever exports may see."""


def select_days(
    ctx: AppContext, tx: Transaction, actor: Actor, first: date, last: date
) -> Selection:
    """By the day on which a mission began, so that ranges which adjoin have each exactly once."""
    if first > last:
        raise Refusal(f"The range would end on {last}, before it begins on {first}. Swap the days.")
    _require_known_key(ctx, tx)
    viewer = viewer_of(actor.person)
    missions = missions_between(tx, viewer, _midnight(ctx, first, 0), _midnight(ctx, last, 1))
    return Selection(first=first, last=last, missions=missions, is_everyones=viewer.sees_all)


def _require_known_key(ctx: AppContext, tx: Transaction) -> None:
    """Signing would make a new key, which no auditor has."""
    if not tx.signing_keys.first():
        return
    if ctx.db.shared:
        require_listed_key(ctx, tx)
    elif not (path := ctx.services.signer.path).exists():
        raise Refusal(f"There is no {path} to sign the list with. Restore it from a backup.")


def _midnight(ctx: AppContext, day: date, later: int) -> datetime:
    # The calendar's first and last days cannot be moved to another time zone.
    day = min(max(day, date(2, 1, 1)), date(9998, 1, 1)) + timedelta(later)
    return datetime.combine(day, time(), ctx.settings.zone).astimezone(UTC)


def write_archive(
    ctx: AppContext, tx: Transaction, actor: Actor, selection: Selection, file: IO[bytes]
) -> str:
    """Holds one mission at a time. Returns the SHA-256 of the signed list."""
    index, subjects = io.StringIO(), []
    lines = csv.DictWriter(index, _COLUMNS, quoting=csv.QUOTE_ALL)
    lines.writeheader()
    with zipfile.ZipFile(file, "w") as archive:
        for mission in map(tx.missions.need, selection.missions):
            if receipt := latest_receipt(tx, mission.id):
                pieces = bundle_of(tx, receipt, level_for(tx, actor, mission)).pieces(tx)
                subjects.append(_add(archive, bundle_name(mission.id), pieces, tx.now))
                subjects[-1]["annotations"]["receipt"] = receipt.hash
            line = _line(ctx, tx, mission, receipt)
            lines.writerow({column: as_text(cell) for column, cell in line.items()})
        # Without the byte order mark, Excel reads UTF-8 as the system's code page.
        table = index.getvalue().encode("utf-8-sig", errors="replace")
        statement = {
            "_type": "https://in-toto.io/Statement/v1",
            "subject": [_add(archive, INDEX, [table], tx.now), *subjects],
            "predicateType": LIST_TYPE,
            "predicate": {
                "from": selection.first.isoformat(),
                "to": selection.last.isoformat(),
                "timezone": ctx.settings.zone.key,
                "missions": len(selection.missions),
                "scope": "all" if selection.is_everyones else "visible",
                "exported_by": actor.person.id,
                "exported_at": _local(ctx, tx.now),
            },
        }
        envelope = ctx.services.signer.seal(json.dumps(statement).encode())
        return str(_add(archive, MANIFEST, [envelope], tx.now)["digest"]["sha256"])


def _add(archive: zipfile.ZipFile, name: str, pieces: Iterable[bytes], now: datetime) -> Json:
    """Returns the file's entry in the list."""
    entry, digest = zipfile.ZipInfo(name, now.timetuple()[:6]), hashlib.sha256()
    entry.external_attr, entry.compress_type = 0o600 << 16, zipfile.ZIP_DEFLATED
    with archive.open(entry, "w") as file:
        for piece in pieces:
            file.write(piece)
            digest.update(piece)
    size = {"size": entry.file_size}
    return {"name": name, "digest": {"sha256": digest.hexdigest()}, "annotations": size}


def _line(
    ctx: AppContext, tx: Transaction, mission: Mission, receipt: Receipt | None
) -> dict[str, str]:
    notes = {
        "still open": mission.status in LIVE,
        "no receipt yet": receipt is None,
        "content erased": mission.erased_at,
        "demo": mission.demo,
    }
    line = {
        "mission": mission.id,
        "status": mission.status,
        "requester": name_of(tx, mission.requester),
        "crew": mission.crew,
        "started_at": _local(ctx, mission.created_at),
        "note": ", ".join(note for note, applies in notes.items() if applies),
    }
    if receipt is None:
        return line
    # From what was signed, so that the line and its bundle agree while the mission moves on.
    signed = predicate_of(receipt)
    approved = (one for one in signed["approvals"] if one["status"] == ApprovalStatus.APPROVED)
    rejections = (one for one in signed["decisions"] if one["choice"] == Choice.REJECT)
    return line | {
        "status": signed["status"],
        "approved_by": _names(tx, (person for one in approved for person in one["signers"])),
        "rejected_by": _names(tx, (one["person"] for one in rejections)),
        "hash": receipt.hash,
        "issued_at": _local(ctx, receipt.issued_at),
        "bundle": bundle_name(mission.id),
    }


def _names(tx: Transaction, people: Iterable[str]) -> str:
    return ", ".join(name_of(tx, person) for person in dict.fromkeys(people))


def _local(ctx: AppContext, at: datetime) -> str:
    return at.astimezone(ctx.settings.zone).isoformat(timespec="seconds")
