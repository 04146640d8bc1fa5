"""Receipts: the list, its export, and checking a bundle or the whole chain."""

import asyncio

from starlette.datastructures import UploadFile

from core.base.errors import Refusal
from core.contracts.context import AppContext
from core.knowledge.search import search_for
from core.receipts.chain_audit import audit_receipts
from core.receipts.issuing import predicate_of
from core.receipts.verifying import BadBundle, verify_bundle
from core.records.visibility import viewer_of
from gateway.web.downloads import spreadsheet
from gateway.web.listing import EXPORT, line_of, paged, window_of
from gateway.web.visit import Answer, Page, Visit, reading
from storage.queries.pages import Window, receipts_page
from storage.statuses import MissionStatus
from storage.tables.record import Receipt
from storage.transaction import Transaction

_STATUSES = [s for s in MissionStatus if s not in (MissionStatus.DRAFT, MissionStatus.RUNNING)]


def _filtered(tx: Transaction, visit: Visit, window: Window) -> list[Receipt]:
    viewer, search = viewer_of(visit.person), search_for(visit.asked("q"))
    return receipts_page(tx, viewer, window, search, status=visit.asked("status"))


def _list(ctx: AppContext, tx: Transaction, visit: Visit, /, **checked: object) -> Page:
    rows = _filtered(tx, visit, window_of(visit))
    page = paged(visit, rows, lambda row: (row, predicate_of(row), line_of(tx, row.mission_id)))
    values = {"page": page, "statuses": _STATUSES, "key_id": ctx.services.signer.key_id}
    return Page("receipts.html", values | {"verified": None, "audit": None} | checked)


index = reading(_list)


@reading
def export(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    def cells(row: Receipt) -> tuple[object, ...]:
        signed, task = predicate_of(row), line_of(tx, row.mission_id).title
        facts = (signed["crew"], task, signed["cost"]["usd"], signed["risk"]["level"])
        return row.mission_id, row.status, *facts, row.issued_at, row.hash, signed["previous"]

    head = (
        "mission",
        "status",
        "crew",
        "task",
        "cost_usd",
        "risk",
        "issued_at",
        "hash",
        "previous",
    )
    return spreadsheet("receipts.csv", head, map(cells, _filtered(tx, visit, EXPORT)))


async def verify(visit: Visit) -> Answer:
    upload = visit.form.get("bundle")
    if not isinstance(upload, UploadFile) or not upload.filename:
        raise Refusal("Choose a receipt's bundle, a .zip file, first.")
    keys = visit.ctx.services.signer.public_keys.values()
    try:
        verified = await asyncio.to_thread(verify_bundle, upload.file, *keys)
    except BadBundle as error:
        raise Refusal(f"{upload.filename} is not valid. {error}") from error
    return await visit.ctx.read(_list, visit, verified=verified)


@reading
def audit(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    return _list(ctx, tx, visit, audit=audit_receipts(ctx, tx, visit.actor))
