"""Checks a bundle with nothing but the bundle and a public key."""

import hashlib
import json
import lzma
import zipfile
import zlib
from collections import Counter
from dataclasses import dataclass
from typing import IO, Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from core.base.signing import BadEnvelope, open_envelope, signed_by

LARGEST_FILE = 128 << 20
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
    ValueError,
)


class BadBundle(Exception):
    """The message names the file at fault."""


@dataclass(frozen=True)
class Verified:
    hash: str
    predicate: dict[str, Any]
    events: int
    withheld: tuple[str, ...]
    key_id: str


def open_statement(envelope: bytes, *keys: Ed25519PublicKey) -> dict[str, Any]:
    """Raises `BadEnvelope` unless one of the keys signed it."""
    return dict(json.loads(open_envelope(envelope, *keys)))


def signed_digest(statement: dict[str, Any]) -> str:
    return str(statement["subject"][0]["digest"]["sha256"])


def verify_bundle(file: IO[bytes], *keys: Ed25519PublicKey, complete: bool = False) -> Verified:
    try:
        archive = zipfile.ZipFile(file)
    except _DAMAGE as error:
        raise BadBundle("The file is not a zip, or it is damaged.") from error
    names = Counter(entry.filename for entry in archive.infolist() if entry.filename != "blobs/")
    if doubled := [name for name, count in names.items() if count > 1]:
        raise BadBundle(f"{doubled[0]} is in the bundle twice.")
    envelope = _read(archive, "receipt.json")
    try:
        statement = open_statement(envelope, *keys)
    except BadEnvelope as error:
        raise BadBundle(f"receipt.json {error}.") from error
    log = _read(archive, "events.jsonl")
    digest = hashlib.sha256(log).hexdigest()
    if digest != signed_digest(statement):
        raise BadBundle("events.jsonl was altered: it is not the log that was signed.")
    blobs = _follow_links(log)
    named = set(blobs)
    for name in sorted(names.keys() - {"receipt.json", "events.jsonl"}):
        folder, _, blob = name.partition("/")
        if folder != "blobs" or blob not in named:
            raise BadBundle(f"{name} does not belong to this receipt.")
        if hashlib.sha256(_read(archive, name)).hexdigest() != blob:
            raise BadBundle(f"{name} was altered: its content does not match its name.")
    withheld = tuple(blob for blob in dict.fromkeys(blobs) if f"blobs/{blob}" not in names)
    if complete and withheld:
        raise BadBundle(f"blobs/{withheld[0]} is withheld ({len(withheld)} in all).")
    return Verified(digest, statement["predicate"], len(blobs), withheld, signed_by(envelope))


def verify_upload(file: IO[bytes], *raw_keys: bytes) -> Verified:
    """For a child process, to which a key can only be sent as bytes."""
    return verify_bundle(file, *map(Ed25519PublicKey.from_public_bytes, raw_keys))


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    try:
        if archive.getinfo(name).file_size > LARGEST_FILE:
            raise BadBundle(f"{name} is larger than any file of a receipt.")
        with archive.open(name) as file:
            # Without a size, one read unpacks a whole gigabyte before it heeds the stated size.
            return file.read(LARGEST_FILE + 1)
    except KeyError as error:
        raise BadBundle(f"{name} is missing.") from error
    except _DAMAGE as error:
        raise BadBundle(f"{name} is damaged.") from error


def _follow_links(log: bytes) -> list[str]:
    blobs, previous = [], "0" * 64
    for seq, line in enumerate(log.splitlines(keepends=True)):
        event = json.loads(line)
        if (event["seq"], event["prev"]) != (seq, previous):
            raise BadBundle(f"events.jsonl is broken at line {seq + 1}.")
        blobs.append(event["blob"])
        previous = hashlib.sha256(line).hexdigest()
    return blobs
