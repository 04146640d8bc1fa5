"""Signs what the rows say about a mission, packs that receipt into a zip, and rotates the key.

No model output is part of the statement. Processes that share a database share one key. Retired
public keys stay in the key file, under the new private key. In the database they would prove
nothing: whoever can rewrite receipts there could add a key as well.
"""

import hashlib
import io
import json
import secrets
import tempfile
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path

from core.base.audit import FIRST_LINK, record_for_gateway
from core.base.codec import Json
from core.base.errors import BadSetting, Refusal
from core.base.files import StoredFile
from core.base.signing import KEY_FILE, Signer, as_pem, payload_of
from core.base.wording import dollars, listing
from core.contracts.addresses import Thread
from core.contracts.cards import Card, Link
from core.contracts.context import AppContext
from core.knowledge.guidance import memories_on_receipt
from core.knowledge.skills.selection import skills_on_receipt
from core.models.calls import OFFLINE, total_cost
from core.people.identity import Actor
from core.people.permissions import require_admin
from core.records.content import current_revision
from core.records.threads import CHILD
from core.records.visibility import mission_to_control
from storage.files import SCRATCH_PREFIX, copy_owner, put_in_place
from storage.statuses import CallStatus
from storage.tables.missions import Mission, ModelCall
from storage.tables.record import Event, Receipt, SigningKey
from storage.transaction import Transaction

PREDICATE_TYPE = "urn:countersign:receipt:v1"
_RISKS = ("low", "medium", "high")
# The thread has its large files already, and a chat refuses large uploads.
_LARGEST_BLOB_IN_CHAT = 100_000
_COPY_IT = "Copy signing.key from the gateway's home folder"


def latest_receipt(tx: Transaction, mission_id: str) -> Receipt | None:
    return tx.receipts.first("-id", mission_id=mission_id)


def receipt_url(ctx: AppContext, mission: Mission) -> str:
    return f"{ctx.settings.base_url}/r/{mission.receipt_token}"


def predicate_of(receipt: Receipt) -> Json:
    return dict(json.loads(payload_of(receipt.envelope))["predicate"])


def log_digest(events: Sequence[Event]) -> str:
    return hashlib.sha256("".join(event.line for event in events).encode()).hexdigest()


def issue_receipt(ctx: AppContext, tx: Transaction, mission_id: str) -> Receipt:
    mission = tx.missions.need(mission_id)
    events = tx.events.all("seq", log=mission.id)
    digest = log_digest(events)
    ready_to_sign(ctx, tx)
    previous = tx.receipts.first("-id")
    statement = {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": "events.jsonl", "digest": {"sha256": digest}}],
        "predicateType": PREDICATE_TYPE,
        "predicate": _predicate(tx, mission)
        | {"previous": previous.hash if previous else FIRST_LINK},
    }
    return tx.receipts.add(
        Receipt(
            mission_id=mission.id,
            status=mission.status,
            events=len(events),
            hash=digest,
            envelope=ctx.services.signer.seal(json.dumps(statement, indent=1).encode()),
            issued_at=tx.now,
        )
    )


def _predicate(tx: Transaction, mission: Mission) -> Json:
    triage = tx.model_calls.all(log=mission.inbox_id) if mission.inbox_id else []
    calls = [*triage, *tx.model_calls.all(log=mission.id)]
    approvals = tx.approvals.all("created_at", mission_id=mission.id)
    notices = tx.notices.all(log=mission.id)
    return {
        "mission": mission.id,
        "crew": mission.crew,
        "status": mission.status,
        "demo": mission.demo,
        "requester": mission.requester,
        "parent": mission.parent and {"mission": mission.parent, "relation": mission.relation},
        "children": [
            {"mission": child.id, "receipt": receipt.hash}
            for child in tx.missions.all("created_at id", parent=mission.id, relation=CHILD)
            if (receipt := latest_receipt(tx, child.id))
        ],
        "started_at": mission.created_at.isoformat(),
        "issued_at": tx.now.isoformat(),
        "offline": any(call.model == OFFLINE for call in calls),
        "models": [
            {"name": name} | _totals([call for call in calls if call.model == name])
            for name in dict.fromkeys(call.model for call in calls)
        ],
        "cost": {"usd": _amount(mission.known_cost), "triage_usd": _totals(triage)["cost_usd"]},
        "calls": [
            {"step": c.step, "model": c.model, "status": c.status, "latency_ms": c.latency_ms}
            | _totals([c])
            for c in calls
        ],
        "tools": [
            {"step": c.step, "tool": c.tool, "status": c.status, "latency_ms": c.latency_ms}
            for c in tx.tool_calls.all(mission_id=mission.id)
        ],
        "memories": memories_on_receipt(tx, mission.id),
        "skills": skills_on_receipt(tx, mission.id),
        "risk": {
            "level": max((row.risk for row in notices), key=_RISKS.index, default="low"),
            "reasons": [row.text for row in notices],
        },
        "approvals": [
            {
                "id": approval.id,
                "status": approval.status,
                "revision": approval.revision,
                "digest": current_revision(tx, approval).digest,
                "quorum": approval.policy["quorum"],
                "signers": approval.signers or [],
            }
            for approval in approvals
        ],
        "after_approval": [
            {"name": r.name, "way": r.way, "status": r.status, "attempts": r.attempts, "key": r.id}
            for r in tx.dispatches.all("name", mission_id=mission.id)
        ],
        "decisions": [
            {
                "approval": approval.id,
                "kind": approval.kind,
                "revision": vote.revision,
                "digest": vote.digest,
                "person": vote.person,
                "choice": vote.choice,
                "door": vote.door,
                "at": vote.cast_at.isoformat(),
            }
            for approval in approvals
            for vote in tx.votes.all(approval_id=approval.id)
        ],
    }


def _totals(calls: Sequence[ModelCall]) -> Json:
    cost = total_cost([c.cost for c in calls if c.cost or c.status == CallStatus.FINISHED])
    return {
        "attempts": len(calls),
        "input_tokens": sum(call.input_tokens for call in calls),
        "cached_tokens": sum(call.cached_tokens for call in calls),
        "output_tokens": sum(call.output_tokens for call in calls),
        "cost_usd": _amount(cost),
    }


def _amount(cost: Decimal | None) -> str | None:
    return None if cost is None else f"{cost.normalize():f}"


def revoke_link(ctx: AppContext, tx: Transaction, actor: Actor, mission_id: str) -> None:
    """Every link given out so far stops working. The receipt stays, under a new one."""
    mission = mission_to_control(tx, actor, mission_id, "revoke the receipt link of")
    tx.missions.update(mission.id, receipt_token=secrets.token_urlsafe(16))
    # An ended mission's own log is closed.
    details = {"mission": mission.id, "person": actor.person.id, "door": actor.door}
    record_for_gateway(tx, "receipt.link_revoked", details)


def events_of(tx: Transaction, receipt: Receipt) -> list[Event]:
    return tx.events.all("seq", log=receipt.mission_id)[: receipt.events]


def bundle(
    tx: Transaction, receipt: Receipt, *, complete: bool, largest_blob: int | None = None
) -> bytes:
    """Unless `complete`, it holds only the content that the thread saw."""
    events = events_of(tx, receipt)
    files = {
        "events.jsonl": "".join(event.line for event in events).encode(),
        "receipt.json": receipt.envelope,
    }
    for blob in tx.blobs.all(id=tuple({event.blob for event in events if complete or event.seen})):
        if largest_blob is None or len(blob.data) <= largest_blob:
            files[f"blobs/{blob.id}"] = blob.data
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in files.items():
            # A fixed date makes two exports of one receipt the same file.
            entry = zipfile.ZipInfo(name, receipt.issued_at.timetuple()[:6])
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def with_receipt(
    ctx: AppContext, tx: Transaction, card: Card, mission: Mission, receipt: Receipt, to: Thread
) -> Card:
    """Add the link, and the bundle as well where the link cannot be reached from the chat."""
    line = (
        f"Mission {mission.id} · {dollars(mission.known_cost)} · ",
        Link(f"Receipt {receipt.hash[:12]}", receipt_url(ctx, mission)),
    )
    files = card.files
    if not (ctx.settings.links_are_public or ctx.settings.platforms[to.address.platform].is_local):
        data = bundle(tx, receipt, complete=False, largest_blob=_LARGEST_BLOB_IN_CHAT)
        name = f"receipt-{mission.id}.zip"
        files += (StoredFile(name, "application/zip", tx.store(data), len(data)),)
    return replace(card, footer=(*card.footer, line), files=files)


def register_key(ctx: AppContext, tx: Transaction) -> bool:
    """Makes this home's key if there is none. False if the database listed it already."""
    signer = ctx.services.signer
    if tx.signing_keys.get(signer.key_id):
        return False
    tx.signing_keys.add(
        SigningKey(id=signer.key_id, public_pem=signer.public_pem(), listed_at=tx.now)
    )
    return True


def ready_to_sign(ctx: AppContext, tx: Transaction) -> None:
    """The first process to sign lists its key. On a shared database, the others must have it."""
    if ctx.db.shared and tx.signing_keys.first():
        require_listed_key(ctx, tx)
    else:
        register_key(ctx, tx)


def require_listed_key(ctx: AppContext, tx: Transaction) -> None:
    """Never makes a key."""
    signer, listed = ctx.services.signer, [key.id for key in tx.signing_keys.all("listed_at")]
    if not listed:
        raise BadSetting(
            "The database lists no signing key yet. Start `countersign run` once, then copy "
            "signing.key from its home folder."
        )
    if not signer.path.exists():
        problem = f"{signer.path} is missing, and the database lists {listing(listed)}"
    elif signer.key_id not in listed:
        problem = f"{signer.path} is key {signer.key_id}, but the database lists {listing(listed)}"
    else:
        return
    raise BadSetting(f"{problem}. {_COPY_IT}. If that key is lost, see `countersign db admit-key`.")


@dataclass(frozen=True)
class Rotation:
    retired: str
    current: str
    newest_receipt: str | None


def rotate_key(ctx: AppContext, actor: Actor) -> Rotation:
    """Blocks. A process that reads the same file signs its next receipt with the new key."""
    require_admin(actor, "rotate the signing key")
    signer = ctx.services.signer
    path = signer.path.resolve()
    if not path.exists():
        raise Refusal(f"There is no {signer.path} to rotate. The first receipt makes one.")
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=path.parent) as folder:
        successor = Signer(Path(folder, KEY_FILE))
        # Committed first, so that no crash leaves a key in use that the database would refuse.
        with ctx.db.transaction() as tx:
            ready_to_sign(ctx, tx)
            register_key(ctx.with_services(signer=successor), tx)
        # The write lock keeps receipts and other rotations out while the file changes.
        with ctx.db.transaction() as tx:
            newest = tx.receipts.first("-id")
            done = Rotation(signer.key_id, successor.key_id, newest.hash if newest else None)
            details = {"retired": done.retired, "key": done.current, "by": actor.person.id}
            record_for_gateway(tx, "key.rotated", details)
            with successor.path.open("a") as file:
                file.writelines(map(as_pem, signer.public_keys.values()))
            copy_owner(path, successor.path)
            put_in_place(successor.path, path)
    return done
