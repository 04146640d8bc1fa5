"""/api/v1/receipts. A receipt has its mission's id: the latest covers the earlier ones."""

from datetime import datetime
from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from core.base.errors import Missing
from core.contracts.context import AppContext
from core.people.identity import Actor
from core.people.permissions import level_for
from core.receipts.bundle import Bundle, bundle_of
from core.receipts.issuing import latest_receipt, predicate_of, receipt_url
from core.services.lookup import page_of_receipts, reachable_mission
from gateway.web.api.auth import Reader, TheContext
from gateway.web.api.dependencies import Before, Limit
from gateway.web.downloads import download_bundle
from storage.statuses import MissionStatus
from storage.tables.record import Receipt
from storage.transaction import Transaction

router = APIRouter(prefix="/api/v1/receipts", tags=["receipts"])


class ReceiptSummary(BaseModel):
    id: str = Field(description="Its mission's.")
    status: MissionStatus
    hash: str = Field(description="The integrity hash: the SHA-256 of events.jsonl.")
    events: int
    issued_at: datetime
    url: str


class SignedReceipt(ReceiptSummary):
    predicate: dict[str, Any] = Field(description="What the envelope signs.")
    envelope: str = Field(description="The exact text of receipt.json.")


@router.get("")
async def list_receipts(
    ctx: TheContext, actor: Reader, before: Before = None, limit: Limit = 50
) -> list[ReceiptSummary]:
    """Needs `read`. The latest of each mission that the person may see, newest mission first."""
    return await ctx.db.read(
        lambda tx: [_summary(ctx, tx, one) for one in page_of_receipts(tx, actor, before, limit)]
    )


@router.get("/{mission_id}")
async def get_receipt(ctx: TheContext, actor: Reader, mission_id: str) -> SignedReceipt:
    """Needs `read`."""
    receipt = await ctx.read(_latest, actor, mission_id)
    return SignedReceipt(
        **(await ctx.read(_summary, receipt)).model_dump(),
        predicate=predicate_of(receipt),
        envelope=receipt.envelope.decode(),
    )


@router.get(
    "/{mission_id}/bundle.zip",
    response_class=Response,
    responses={200: {"content": {"application/zip": {}}}},
)
async def get_bundle(ctx: TheContext, actor: Reader, mission_id: str) -> Response:
    """Needs `read`. Complete, prompts included, if the person may see the whole record."""

    def planned(tx: Transaction) -> Bundle:
        receipt = _latest(ctx, tx, actor, mission_id)
        return bundle_of(tx, receipt, level_for(tx, actor, tx.missions.need(mission_id)))

    return download_bundle(ctx.db, await ctx.db.read(planned))


def _latest(ctx: AppContext, tx: Transaction, actor: Actor, mission_id: str) -> Receipt:
    receipt = latest_receipt(tx, reachable_mission(ctx, tx, actor, mission_id).id)
    if receipt is None:
        raise Missing("That mission has no receipt yet. It gets one when it first waits or ends.")
    return receipt


def _summary(ctx: AppContext, tx: Transaction, receipt: Receipt) -> ReceiptSummary:
    return ReceiptSummary(
        id=receipt.mission_id,
        status=receipt.status,
        hash=receipt.hash,
        events=receipt.events,
        issued_at=receipt.issued_at.astimezone(ctx.settings.zone),
        url=receipt_url(ctx, tx.missions.need(receipt.mission_id)),
    )
