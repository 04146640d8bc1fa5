"""Sends JSON with the headers of the Standard Webhooks specification, signed with Ed25519."""

import asyncio
import base64
import json

from core.base.codec import Json
from core.contracts.context import AppContext


async def send_signed(ctx: AppContext, url: str, key: str, payload: Json) -> int:
    """`key` is the same for every attempt. Raises `NotTaken` or `MaybeTaken`."""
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
