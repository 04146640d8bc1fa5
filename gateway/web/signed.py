"""The one path of a signed webhook: check the signature on the raw bytes, store, then answer."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import datetime

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from core.base.http_body import read_capped
from core.base.webhook_signatures import BadSignature, Check

LARGEST_BODY = 1 << 20


async def serve_signed(
    request: Request, check: Check, now: datetime, store: Callable[[bytes], Awaitable[Response]]
) -> Response:
    """`store` gets only a body that passed `check`, and returns once it has committed."""
    too_large = HTTPException(413, f"The body is over {LARGEST_BODY >> 20} MB. Send a smaller one.")
    try:
        if int(request.headers.get("content-length", 0)) > LARGEST_BODY:
            raise too_large
        body = await read_capped(request.stream(), LARGEST_BODY, too_large)
        await asyncio.to_thread(check, request.headers, body, now)
    except HTTPException as error:
        return refusal(error.status_code, error.detail)
    except BadSignature as error:
        return refusal(401, str(error))
    except ClientDisconnect:
        return Response(status_code=400)
    return await store(body)


def refusal(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    """The sender's own log of deliveries is where somebody will read it."""
    return JSONResponse({"error": message}, status, headers)
