"""Media files: their type, from their first bytes, and handing one to the thread."""

import re
from typing import NamedTuple

from core.base.codec import Json
from core.base.files import File
from core.contracts.tools import ToolContext
from crews.tools.schemas import (
    INTEGER,
    STRING,
    object_of,
)

POSTED_FILE = object_of(file=STRING, media_type=STRING, size=INTEGER)


class Format(NamedTuple):
    media_type: str
    suffix: str


_SIGNATURES = {
    rb"\x89PNG\r\n\x1a\n": Format("image/png", "png"),
    rb"\xff\xd8\xff": Format("image/jpeg", "jpg"),
    rb"RIFF....WEBP": Format("image/webp", "webp"),
    rb"GIF8[79]a": Format("image/gif", "gif"),
    rb"....ftyphei[cx]": Format("image/heic", "heic"),
    rb"....ftypmif1": Format("image/heif", "heif"),
    rb"ID3|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]": Format("audio/mpeg", "mp3"),
    rb"RIFF....WAVE": Format("audio/wav", "wav"),
    rb"OggS": Format("audio/ogg", "ogg"),
    rb"fLaC": Format("audio/flac", "flac"),
}


def format_of(data: bytes, kind: str) -> Format | None:
    """`kind` is "image" or "audio"."""
    for signature, found in _SIGNATURES.items():
        if found.media_type.startswith(kind) and re.match(signature, data, re.DOTALL):
            return found
    return None


async def post_file(context: ToolContext, stem: str, found: Format, data: bytes) -> Json:
    name = await context.add_file(File(f"{stem}.{found.suffix}", found.media_type, data), post=True)
    return {"file": name, "media_type": found.media_type, "size": len(data)}
