"""Checks a bundle with nothing but the bundle and a public key."""

import hashlib
import json
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from core.base.signing import BadEnvelope, open_envelope, signed_by

LARGEST_FILE = 128 << 20
MANIFEST, INDEX = "manifest.json", "index.csv"
"""In the export of a range of days: its signed list, and its table."""
_PIECE = 1 << 20
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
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
    """Raises `BadEnvelope` unless one of the keys signed it, as a receipt."""
    statement = dict(json.loads(open_envelope(envelope, *keys)))
    # The same key signs the list of an export.
    if statement["subject"][0]["name"] != "events.jsonl":
        raise BadEnvelope("is not a receipt")
    return statement


def signed_digest(statement: dict[str, Any]) -> str:
    return str(statement["subject"][0]["digest"]["sha256"])


def open_zip(file: IO[bytes]) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(file)
    except _DAMAGE as error:
        raise BadBundle("The file is not a zip, or it is damaged.") from error


def names_in(archive: zipfile.ZipFile, folder: str, whole: str) -> set[str]:
    """Packing the files again by hand adds an entry for their folder."""
    names = Counter(entry.filename for entry in archive.infolist() if entry.filename != folder)
    if doubled := [name for name, count in names.items() if count > 1]:
        raise BadBundle(f"{doubled[0]} is in the {whole} twice.")
    return set(names)


def verify_bundle(file: IO[bytes], *keys: Ed25519PublicKey, complete: bool = False) -> Verified:
    archive = open_zip(file)
    names = names_in(archive, "blobs/", "bundle")
    if MANIFEST in names and "receipt.json" not in names:
        raise BadBundle("It holds a range of days. Check it with `countersign receipts verify`.")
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
    for name in sorted(names - {"receipt.json", "events.jsonl"}):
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
    return b"".join(pieces_of(archive, name, LARGEST_FILE, "any file of a receipt"))


def pieces_of(archive: zipfile.ZipFile, name: str, largest: int, kind: str) -> Iterator[bytes]:
    """`kind` says what is never larger than `largest`."""
    try:
        entry = archive.getinfo(name)
        if entry.file_size > largest:
            raise BadBundle(f"{name} is larger than {kind}.")
        # Python unpacks bzip2 and LZMA whole, whatever size is stated or asked for.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise BadBundle(f"{name} is damaged, or was packed again with another method.")
        with archive.open(entry) as file:
            # Without a size, one read unpacks a whole gigabyte before it heeds the stated size.
            while piece := file.read(_PIECE):
                yield piece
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
