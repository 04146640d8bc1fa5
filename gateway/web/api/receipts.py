"""/api/v1/receipts. A receipt has its mission's id: the latest covers the earlier ones."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import Response
from pydantic import BaseModel, Field

from core.desk import Desk
from core.people.identity import Actor
from core.programs.finding import reachable_mission
from core.programs.paging import page_of_receipts
from core.programs.refusals import Missing
from core.receipts.bundle import bundle
from core.receipts.issuing import latest_receipt, predicate_of, receipt_url
from gateway.web.api.acts import Before, Limit, part
from gateway.web.api.auth import TheDesk, caller
from gateway.web.downloads import download
from storage.statuses import MissionStatus
from storage.tables.record import Receipt
from storage.transaction import Transaction

router = part("/receipts")
Reader = Annotated[Actor, caller("read")]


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
    desk: TheDesk, actor: Reader, before: Before = None, limit: Limit = 50
) -> list[ReceiptSummary]:
    """Needs `read`. The latest of each mission that the person may see, newest mission first."""

    def listed(tx: Transaction) -> list[ReceiptSummary]:
        return [_summary(desk, tx, one) for one in page_of_receipts(tx, actor, before, limit)]

    return await desk.db.read(listed)


@router.get("/{mission_id}")
async def get_receipt(desk: TheDesk, actor: Reader, mission_id: str) -> SignedReceipt:
    """Needs `read`."""

    def signed(tx: Transaction) -> SignedReceipt:
        receipt = _latest(desk, tx, actor, mission_id)
        return SignedReceipt(
            **_summary(desk, tx, receipt).model_dump(),
            predicate=predicate_of(receipt),
            envelope=receipt.envelope.decode(),
        )

    return await desk.db.read(signed)


@router.get(
    "/{mission_id}/bundle.zip",
    response_class=Response,
    responses={200: {"content": {"application/zip": {}}}},
)
async def get_bundle(desk: TheDesk, actor: Reader, mission_id: str) -> Response:
    """Needs `read`. Complete, prompts included, for `countersign receipts verify`."""
    data = await desk.db.read(
        lambda tx: bundle(tx, _latest(desk, tx, actor, mission_id), complete=True)
    )
    return download(f"receipt-{mission_id}.zip", "application/zip", data)


def _latest(desk: Desk, tx: Transaction, actor: Actor, mission_id: str) -> Receipt:
    receipt = latest_receipt(tx, reachable_mission(desk, tx, actor, mission_id).id)
    if receipt is None:
        raise Missing("That mission has no receipt yet. It gets one when it first waits or ends.")
    return receipt


def _summary(desk: Desk, tx: Transaction, receipt: Receipt) -> ReceiptSummary:
    return ReceiptSummary(
        id=receipt.mission_id,
        status=receipt.status,
        hash=receipt.hash,
        events=receipt.events,
        issued_at=receipt.issued_at.astimezone(desk.zone),
        url=receipt_url(desk, tx.missions.need(receipt.mission_id)),
    )
