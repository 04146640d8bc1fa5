"""One recorded request to a provider, with its refusals put into words."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from core.base.codec import Json
from core.contracts.models import Usage
from core.contracts.tools import ProviderReply, ToolContext, ToolFailed
from crews.tools.providers.endpoints import Endpoint
from crews.tools.web.fetch import REQUEST_ERRORS, request_provider

MAX_REPLY_MB = 32


async def ask(
    context: ToolContext,
    endpoint: Endpoint,
    path: str,
    request: Json,
    *,
    seconds: float,
    body: Callable[[Json], Json] = dict,
    usage: Callable[[Any], Usage | None] | None = None,
) -> bytes:
    """Post `body(request)`, and return a successful reply's bytes. Only `request` is recorded."""

    async def send(masked: Json) -> ProviderReply:
        content = await asyncio.to_thread(lambda: json.dumps(body(masked)).encode())
        reply = await _post(endpoint, path, content, seconds)
        if reply.status != 200 and endpoint.key:
            reply = replace(reply, body=reply.body.replace(endpoint.key.encode(), b"[key]"))
        return replace(reply, usage=usage(await parse(reply.body))) if usage else reply

    reply = await context.ask_provider(endpoint.provider, request, send, model=endpoint.model)
    if reply.status != 200:
        reason = complaint(await parse(reply.body))
        raise ToolFailed(
            f"{endpoint.model} answered {reply.status}{f': {reason}' if reason else ''}. "
            + _remedy(endpoint, reply.status, reason)
        )
    return reply.body


async def parse(data: bytes) -> Any:
    """None unless it is JSON."""
    try:
        return await asyncio.to_thread(json.loads, data)
    except (ValueError, RecursionError):
        return None


def pick(data: Any, *path: str | int) -> Any:
    """None wherever a server's answer lacks the expected shape."""
    try:
        for step in path:
            data = data[step]
    except (LookupError, TypeError):
        return None
    return data


def count(data: Any, *path: str) -> int:
    number = pick(data, *path)
    return number if isinstance(number, int) and number > 0 else 0


def complaint(answer: Any) -> str:
    """The provider's own reason, from any of the shapes that they use."""
    for path in (
        ("error", "message"),
        ("error",),
        ("detail", "message"),
        ("detail", 0, "msg"),
        ("detail",),
        (0, "error", "message"),
        ("message",),
    ):
        if isinstance(reason := pick(answer, *path), str):
            return " ".join(reason.split())[:300].rstrip(".")
    return ""


def unusable(endpoint: Endpoint, wanted: str, answer: Any) -> ToolFailed:
    reason = complaint(answer)
    if endpoint.key:
        reason = reason.replace(endpoint.key, "[key]")
    return ToolFailed(
        f"{endpoint.model} sent no {wanted}{f': {reason}' if reason else ''}. "
        f"Check {endpoint.url_variable} and {endpoint.model_variable}."
    )


def _remedy(endpoint: Endpoint, status: int, reason: str) -> str:
    # Gemini reports a wrong key as 400, and ElevenLabs a spent quota as 401.
    if status in (402, 429) or "quota" in reason.lower():
        return "Try again later, or check the account's quota."
    if status in (401, 403) or "api key" in reason.lower():
        return f"Check {endpoint.key_variable}."
    if status >= 500:
        return "Try again later."
    if status in (400, 413, 422):
        return f"Change the request, or check {endpoint.model_variable}."
    return f"Check {endpoint.url_variable} and {endpoint.model_variable}."


async def _post(endpoint: Endpoint, path: str, content: bytes, seconds: float) -> ProviderReply:
    try:
        return await request_provider(
            "POST",
            endpoint.url + path,
            {"Content-Type": "application/json", **endpoint.headers},
            limit=MAX_REPLY_MB << 20,
            too_large=f"{endpoint.model} sent over {MAX_REPLY_MB} MiB. Ask for less.",
            seconds=seconds,
            content=content,
        )
    except TimeoutError as error:
        raise ToolFailed(
            f"{endpoint.model} gave no answer within {seconds:g} s. Try again later."
        ) from error
    except REQUEST_ERRORS as error:
        raise ToolFailed(
            f"The connection to {endpoint.model} failed ({type(error).__name__}). "
            f"Check {endpoint.url_variable} and that the server is up."
        ) from error
