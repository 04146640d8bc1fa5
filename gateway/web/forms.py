"""Reads a posted form in about the memory of its body."""

import asyncio
import re
from urllib.parse import unquote_to_bytes

from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.requests import Request

LONGEST_FORM = 4 << 20
"""Apart from its files."""
_MOST_FIELDS = 1000
# Each ends just before a percent sign, so that no escape is cut in two.
_PIECE = re.compile(rb".{1,4096}[^%]*", re.DOTALL)


async def read_form(request: Request) -> FormData:
    media_type = request.headers.get("content-type", "").partition(";")[0]
    if media_type.strip().lower() != "application/x-www-form-urlencoded":
        return await request.form(max_part_size=LONGEST_FORM, max_fields=_MOST_FIELDS)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > LONGEST_FORM:
            raise HTTPException(413)
    if body.count(b"&") >= _MOST_FIELDS:
        raise HTTPException(413)
    return await asyncio.to_thread(_fields, bytes(body))


def _fields(body: bytes) -> FormData:
    pairs = (field.partition(b"=") for field in body.split(b"&") if field)
    return FormData([(_unquoted(name), _unquoted(value)) for name, _, value in pairs])


def _unquoted(text: bytes) -> str:
    """Given a whole text of escapes, the standard library takes 70 times its size."""
    pieces = _PIECE.findall(text.replace(b"+", b" "))
    return b"".join(map(unquote_to_bytes, pieces)).decode(errors="replace")
