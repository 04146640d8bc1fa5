"""Keeping a download within its limit, whatever size the platform announced."""

from collections.abc import AsyncIterable

from core.base.wording import too_large
from core.contracts.chat import Undeliverable
from core.contracts.events import Attachment


def check_size(attachment: Attachment, size: int | None, limit: int) -> None:
    if size and size > limit:
        raise Undeliverable(too_large(attachment.name, limit))


async def read_within(chunks: AsyncIterable[bytes], attachment: Attachment, limit: int) -> bytes:
    data = bytearray()
    async for chunk in chunks:
        data += chunk
        check_size(attachment, len(data), limit)
    return bytes(data)
