"""Checks every stored receipt: its signature, its place in the chain, its log and blobs."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from core.base.audit import COPIES_ERASED, FIRST_LINK, GATEWAY_LOG, LATE_REASON, log_line
from core.base.codec import Json
from core.base.errors import Refusal
from core.base.signing import BadEnvelope
from core.base.wording import counted
from core.contracts.context import AppContext
from core.people.identity import Actor
from core.people.permissions import require_admin
from core.receipts.issuing import log_digest
from core.receipts.verifying import open_statement, signed_digest
from storage.queries.trust import blob_hashes, log_with_blobs, unreceipted_missions
from storage.rows import AtLeast, Not
from storage.statuses import LIVE
from storage.tables.record import Event, Receipt
from storage.transaction import Transaction

_PAGE = 500


@dataclass
class Audit:
    receipts: int = 0
    blobs: int = 0
    erased: int = 0
    """Missions whose content was erased."""
    newest: str | None = None
    """The newest receipt's hash. Kept elsewhere, it vouches for all before it."""
    problems: list[str] = field(default_factory=list)


def audit_receipts(
    ctx: AppContext,
    tx: Transaction,
    actor: Actor,
    expected: Sequence[str] = (),
    older_keys: Sequence[Ed25519PublicKey] = (),
) -> Audit:
    """`expected` are hashes, or their beginnings, that someone kept outside the database."""
    require_admin(actor, "audit the receipts")
    unseen = {given.strip().lower() for given in expected}
    if wrong := [given for given in unseen if not re.fullmatch(r"[0-9a-f]{12,64}", given)]:
        raise Refusal(f"{wrong[0]!r} is not a receipt's hash. Give 12 to 64 of its hex digits.")
    # Not the keys that the database lists: whoever can forge a receipt there can list a key too.
    signer = ctx.services.signer
    own = signer.public_keys.values() if signer.path.exists() else ()
    audit, keys = Audit(), [*own, *older_keys]
    if not keys and (tx.receipts.first() or tx.removed_receipts.first()):
        raise Refusal(f"There is no {signer.path}. Restore it, or give the public key with --key.")
    removed = _removed_demo_receipts(tx, keys, audit)
    unseen = {start for start in unseen if not any(h.startswith(start) for h in removed)}
    noted = tx.load_all(event.blob for event in tx.events.all(log=GATEWAY_LOG, kind=COPIES_ERASED))
    erased = {blob for details in noted.values() for blob in _listed_in(details)}
    for receipt in _every_receipt(tx):
        name = f"Receipt {receipt.hash[:12]} of mission {receipt.mission_id}"
        try:
            statement = _statement(receipt.envelope, keys)
        except BadEnvelope as error:
            audit.problems.append(f"{name} {error}.")
        else:
            previous = statement["predicate"]["previous"]
            if not _links_back_to(previous, audit.newest or FIRST_LINK, removed):
                audit.problems.append(
                    f"{name} follows receipt {previous[:12]}, which was removed, moved or altered."
                )
            audit.problems += [
                f"{name}: {problem}." for problem in _problems(tx, receipt, statement, erased)
            ]
            unseen = {start for start in unseen if not signed_digest(statement).startswith(start)}
        audit.receipts, audit.newest = audit.receipts + 1, receipt.hash
    audit.problems += [f"No receipt has the expected hash {start}." for start in sorted(unseen)]
    for mission in unreceipted_missions(tx):
        audit.problems.append(f"Mission {mission} has ended, but its last receipt is missing.")
    gateway_log = [event for event, _ in log_with_blobs(tx, GATEWAY_LOG)]
    if (broken := _first_broken(gateway_log)) is not None:
        audit.problems.append(f"The gateway's own log was altered at line {broken + 1}.")
    _check_blobs(tx, audit)
    audit.erased = tx.missions.count(erased_at=Not(None))
    return audit


def _listed_in(details: bytes) -> list[str]:
    # An altered blob is reported like any other, and need not be JSON.
    return re.findall(r"\b[0-9a-f]{64}\b", details.decode(errors="replace"))


def _every_receipt(tx: Transaction) -> Iterator[Receipt]:
    page = tx.receipts.all("id", _PAGE)
    while page:
        yield from page
        page = tx.receipts.all("id", _PAGE, id=AtLeast(page[-1].id + 1))


def _statement(envelope: bytes | str, keys: Sequence[Ed25519PublicKey]) -> Json:
    # SQLite hands back text where somebody has written text.
    return open_statement(envelope.encode() if isinstance(envelope, str) else envelope, *keys)


def _removed_demo_receipts(
    tx: Transaction, keys: Sequence[Ed25519PublicKey], audit: Audit
) -> dict[str, set[str]]:
    """Maps each one's hash to its predecessors. Only a receipt signed as a demo may be missing."""
    links = defaultdict(set)
    for row in tx.removed_receipts.all():
        try:
            statement = _statement(row.envelope, keys)
        except BadEnvelope as error:
            audit.problems.append(f"A removed demo receipt {error}.")
            continue
        digest = signed_digest(statement)
        if statement["predicate"].get("demo"):
            links[digest].add(statement["predicate"]["previous"])
        else:
            audit.problems.append(f"Receipt {digest[:12]} was removed, and is no demo.")
    return dict(links)


def _links_back_to(named: str, kept: str, removed: dict[str, set[str]]) -> bool:
    reached, latest = {named}, {named}
    while latest and kept not in reached:
        latest = {earlier for one in latest for earlier in removed.get(one, ())} - reached
        reached |= latest
    return kept in reached


def _problems(
    tx: Transaction, receipt: Receipt, statement: Json, erased: set[str]
) -> Iterator[str]:
    signed, mission = statement["predicate"], tx.missions.get(receipt.mission_id)
    row = (receipt.hash, receipt.mission_id, receipt.status)
    if row != (signed_digest(statement), signed["mission"], signed["status"]):
        yield "its row does not say what was signed"
    whole = log_with_blobs(tx, signed["mission"])
    events = [event for event, _ in whole[: receipt.events]]
    if log_digest(events) != signed_digest(statement):
        yield "the mission's log is not the one that was signed"
    elif (broken := _first_broken(events)) is not None:
        yield f"the row of event {broken} does not say what was signed"
    if mission is None:
        yield "the mission was removed"
        return
    latest = not tx.receipts.count(mission_id=mission.id, id=AtLeast(receipt.id + 1))
    lost = {event.blob for event, kept in whole if not kept} - erased
    if latest and lost and not mission.erased_at:
        yield f"it lacks {counted(len(lost), 'blob')} that nobody erased"
    if signed["status"] not in LIVE:
        if any(latest or event.kind != LATE_REASON for event, _ in whole[receipt.events :]):
            yield "events were added to the log after the mission had ended"
        if (mission.status, mission.crew) != (signed["status"], signed["crew"]):
            yield "the mission's row does not say what was signed"
        if _votes(tx, mission.id) != sorted(
            (vote["digest"], vote["person"], vote["choice"]) for vote in signed["decisions"]
        ):
            yield "the stored votes are not those that were signed"
        if _approvals(tx, mission.id) != {
            (one["id"], one["status"], one["digest"]) for one in signed["approvals"]
        }:
            yield "the stored approvals are not those that were signed"
        results = {row.content for row in tx.deliverables.all(mission_id=mission.id)}
        if not results <= {event.blob for event in events}:
            yield "the stored result is not in the log"


def _approvals(tx: Transaction, mission_id: str) -> set[tuple[str, str, str]]:
    return {
        (approval.id, approval.status, revision.digest)
        for approval in tx.approvals.all(mission_id=mission_id)
        for revision in tx.revisions.all(approval_id=approval.id, number=approval.revision)
    }


def _votes(tx: Transaction, mission_id: str) -> list[tuple[str, str, str]]:
    approvals = tuple(approval.id for approval in tx.approvals.all(mission_id=mission_id))
    return sorted((v.digest, v.person, v.choice) for v in tx.votes.all(approval_id=approvals))


def _first_broken(events: Sequence[Event]) -> int | None:
    for seq, (previous, event) in enumerate(zip([None, *events], events, strict=False)):
        if event.line != log_line(seq, event.at, event.kind, event.blob, previous):
            return seq
    return None


def _check_blobs(tx: Transaction, audit: Audit) -> None:
    for name, actual in blob_hashes(tx):
        audit.blobs += 1
        if name != actual:
            logs = {event.log for event in tx.events.all(blob=name)}
            missions = "".join(f" of mission {m.id}" for m in tx.missions.all(id=tuple(logs))[:1])
            audit.problems.append(f"Blob {name[:12]}{missions} was altered.")
