"""Sends JSON with the headers of the Standard Webhooks specification, signed with Ed25519."""

import asyncio
import base64
import json

from core.base.codec import Json
from core.base.i18n import tr
from core.contracts.content import Content, Effect
from core.contracts.context import AppContext
from core.contracts.effects import Outcome
from core.effects.handler import EffectHandler, after_approval
from core.receipts.issuing import receipt_url
from core.records.content import approval_behind, current_content, current_revision
from core.records.policy import signed_by
from storage.tables.approvals import Approval, Dispatch
from storage.transaction import Transaction


class Webhook(EffectHandler):
    def targets(
        self, ctx: AppContext, tx: Transaction, approval: Approval, content: Content
    ) -> dict[str, str]:
        return {name: e.webhook for name, e in after_approval(ctx, tx, approval) if e.webhook}

    def words(self, effect: Effect, *, in_full: bool) -> str:
        if in_full:
            return tr("sent to the webhook {name}, at {url}", name=effect.name, url=effect.target)
        return tr("sent to the webhook {name}", name=effect.name)

    async def send(self, ctx: AppContext, row: Dispatch) -> Outcome:
        return await send_signed(ctx, row.target, row.id, await ctx.read(_payload, row))


def _payload(ctx: AppContext, tx: Transaction, row: Dispatch) -> Json:
    mission, approval = tx.missions.need(row.mission_id), approval_behind(tx, row)
    content = current_content(tx, approval)
    files = [
        {"name": f.name, "type": f.media_type, "base64": base64.b64encode(tx.load(f.blob)).decode()}
        for f in content.files
    ]
    return {
        "type": "approval.approved",
        "timestamp": (approval.settled_at or tx.now).isoformat(),
        "data": {
            "id": approval.id,
            "kind": approval.kind,
            "mission": mission.id,
            "crew": mission.crew,
            "revision": approval.revision,
            "digest": current_revision(tx, approval).digest,
            "title": content.title,
            "fields": dict(content.fields),
            "body": content.body,
            "files": files,
            "approved_by": signed_by(tx, approval),
            "receipt_url": receipt_url(ctx, mission),
        },
    }


async def send_signed(ctx: AppContext, url: str, key: str, payload: Json) -> Outcome:
    """`key` is the same for every attempt."""
    body, headers = await asyncio.to_thread(_signed, ctx, key, payload)
    return await ctx.services.webhooks.send(url, body, headers)


def _signed(ctx: AppContext, key: str, payload: Json) -> tuple[bytes, dict[str, str]]:
    body, now = json.dumps(payload).encode(), str(int(ctx.db.clock().timestamp()))
    signature = ctx.services.signer.sign(f"{key}.{now}.".encode() + body)
    return body, {
        "Content-Type": "application/json",
        "Idempotency-Key": key,
        "webhook-id": key,
        "webhook-timestamp": now,
        "webhook-signature": f"v1a,{base64.b64encode(signature).decode()}",
    }
