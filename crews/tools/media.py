"""The type of a picture or a recording, from its first bytes."""

import re
from typing import NamedTuple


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
    rb"....ftypavif": Format("image/avif", "avif"),
    rb"II\*\0|MM\0\*": Format("image/tiff", "tif"),
    rb"BM....\0\0\0\0": Format("image/bmp", "bmp"),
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
