"""Receipts: the list, verifying and auditing, and each receipt's public page and bundle."""

from collections.abc import Sequence
from decimal import Decimal

from starlette.datastructures import UploadFile

from core.base.audit import LATE_REASON
from core.base.codec import Json
from core.base.errors import Refusal
from core.base.isolation import OverLimit, isolated
from core.base.signing import BadEnvelope, as_pem, signed_by
from core.contracts.content import MAIL_KINDS
from core.contracts.context import AppContext
from core.knowledge.search import search_for
from core.people.permissions import Level, level_of, readable_events
from core.receipts.bundle import bundle_of, events_of
from core.receipts.chain_audit import audit_receipts
from core.receipts.issuing import latest_receipt, log_digest, predicate_of
from core.receipts.verifying import BadBundle, open_statement, signed_digest, verify_upload
from gateway.web.downloads import download, download_bundle, spreadsheet
from gateway.web.handlers import Answer, Page, PageError, PageRequest
from gateway.web.listing import EXPORT_WINDOW, mission_line, paged, search_limits, window_of
from gateway.web.timeline import Entry, entries, last_of, with_calls
from storage.queries.pages import Window, receipts_page
from storage.statuses import DeliverableKind, MissionStatus
from storage.tables.missions import Mission
from storage.tables.record import Event, Receipt
from storage.transaction import Transaction

_STATUSES = [s for s in MissionStatus if s not in (MissionStatus.DRAFT, MissionStatus.RUNNING)]


def _filtered(tx: Transaction, request: PageRequest, window: Window) -> list[Receipt]:
    search = search_for(request.query("q"), window.limit)
    return receipts_page(tx, request.viewer, window, search, status=request.query("status"))


def index(ctx: AppContext, tx: Transaction, request: PageRequest, /, **checked: object) -> Page:
    rows = _filtered(tx, request, window_of(request))
    page = paged(
        request, rows, lambda row: (row, predicate_of(row), mission_line(tx, row.mission_id))
    )
    values = {
        "unsearched": search_limits(tx, request),
        "page": page,
        "statuses": _STATUSES,
        "key_id": ctx.services.signer.key_id,
    }
    return Page("receipts.html", values | {"verified": None, "audit": None} | checked)


def export(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    def cells(row: Receipt) -> tuple[object, ...]:
        signed, task = predicate_of(row), mission_line(tx, row.mission_id).task
        facts = (signed["crew"], task, signed["cost"]["usd"], signed["risk"]["level"])
        return row.mission_id, row.status, *facts, row.issued_at, row.hash, signed["previous"]

    head = "mission,status,crew,task,cost_usd,risk,issued_at,hash,previous"
    return spreadsheet("receipts.csv", head, map(cells, _filtered(tx, request, EXPORT_WINDOW)))


async def verify(request: PageRequest) -> Answer:
    upload = request.form.get("bundle")
    if not isinstance(upload, UploadFile) or not upload.filename:
        raise Refusal("Choose a receipt's bundle, a .zip file, first.")
    keys = [key.public_bytes_raw() for key in request.ctx.services.signer.public_keys.values()]
    try:
        verified = await isolated(verify_upload, upload.file, *keys)
    except OverLimit as error:
        raise Refusal(
            f"{upload.filename} {error}. Check it with `countersign receipts verify`."
        ) from error
    except BadBundle as error:
        raise Refusal(f"{upload.filename} is not valid. {error}") from error
    return await request.ctx.read(index, request, verified=verified)


async def audit(request: PageRequest) -> Answer:
    # A long audit must not hold the write lock.
    found = await request.ctx.read(audit_receipts, request.actor)
    return await request.ctx.read(index, request, audit=found)


def _find(tx: Transaction, request: PageRequest) -> tuple[Mission, Receipt, Level]:
    mission = tx.missions.first(receipt_token=request.path("token"))
    receipt = mission and latest_receipt(tx, mission.id)
    if not mission or not receipt:
        raise PageError(
            404,
            "No receipt at this link",
            "The link is incomplete, or it was revoked. Write receipt in the mission's thread "
            "for the current one.",
        )
    own = level_of(tx, request.signed_in, mission) if request.signed_in else Level.NONE
    return mission, receipt, max(own, Level.CARD)


def _verification_error(ctx: AppContext, receipt: Receipt, events: Sequence[Event]) -> str:
    try:
        statement = open_statement(receipt.envelope, *ctx.services.signer.public_keys.values())
    except BadEnvelope as error:
        return f"The receipt {error}."
    if not log_digest(events) == receipt.hash == signed_digest(statement):
        return "The stored log is not the one that was signed."
    return ""


def show(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    mission, receipt, level = _find(tx, request)
    signed, events = predicate_of(receipt), events_of(tx, receipt)
    timeline = with_calls(entries(tx, events, readable_events(tx, mission, level)), signed["calls"])
    shown = [entry for entry in timeline if not entry.withheld]
    result = last_of(shown, "deliverable.handed_over") or last_of(shown, "approval.content")
    texts = [entry.remark for entry in timeline if entry.event.kind == "request.received"]
    asked = last_of(timeline, "approval.requested")
    created = last_of(timeline, "mission.created")
    ending = last_of(timeline, "mission.ended")
    votes = [e.details for e in reversed(timeline) if e.event.kind in ("vote.cast", LATE_REASON)]
    values = {
        "token": mission.receipt_token,
        "receipt": receipt,
        "signed": signed,
        "fault": _verification_error(ctx, receipt, events),
        "may_open": level >= Level.TASK,
        "complete": level == Level.RECORD,
        "timeline": timeline,
        "result": result,
        "formatted": _is_report(tx, mission, result),
        "mail": bool(asked and asked.details.get("kind") in MAIL_KINDS),
        "request_text": "\n\n".join(filter(None, texts)),
        "requester": created.details.get("name") if created else None,
        "ending": ending,
        "decisions": [(decision, _vote_for(decision, votes)) for decision in signed["decisions"]],
        "cost": sum(Decimal(call["cost_usd"] or 0) for call in signed["calls"]),
        "unpriced": sum(call["cost_usd"] is None for call in signed["calls"]),
        "took": (ending.event.at if ending else receipt.issued_at) - events[0].at,
        "key_id": signed_by(receipt.envelope),
    }
    return Page("receipt.html", values)


def _is_report(tx: Transaction, mission: Mission, result: Entry | None) -> bool:
    """As in the thread, a report is shown formatted and a draft as plain text."""
    row = result and tx.deliverables.first(mission_id=mission.id, content=result.event.blob)
    return bool(row and row.kind != DeliverableKind.DRAFT)


def _vote_for(decision: Json, votes: list[Json]) -> Json:
    """It has the name and the note that go with a signed decision, unless they were erased."""
    same = ("person", "digest", "choice")
    return next((vote for vote in votes if all(vote.get(k) == decision[k] for k in same)), {})


def bundle(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    _, receipt, level = _find(tx, request)
    return download_bundle(ctx.db, bundle_of(tx, receipt, level))


async def public_key(request: PageRequest) -> Answer:
    signer = request.ctx.services.signer
    key = signer.public_keys.get(request.query("id") or signer.key_id)
    if key is None:
        raise PageError(404, "No such key", "This gateway does not have that key. Ask its admin.")
    return download("signing-key.pem", "", as_pem(key).encode())
