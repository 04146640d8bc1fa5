"""Checks the export of a range of days with nothing but that file and public keys."""

import hashlib
import json
import zipfile
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from core.base.signing import BadEnvelope, open_envelope, signed_by
from core.receipts.verifying import (
    INDEX,
    LARGEST_FILE,
    MANIFEST,
    BadBundle,
    Verified,
    names_in,
    pieces_of,
    verify_bundle,
)

LIST_TYPE = "urn:countersign:export:v1"
_FOLDER = "bundles/"
_IN_MEMORY = 16 << 20
# The list is parsed before anything vouches for it, so its size must fit the files beside it.
_LIST_BYTES, _LIST_BYTES_PER_FILE = 1 << 20, 400


@dataclass(frozen=True, kw_only=True)
class VerifiedArchive:
    hash: str
    """Of the signed list."""
    predicate: dict[str, Any]
    bundles: int
    incomplete: int
    """Bundles in which some content is withheld."""
    key_id: str


def bundle_name(mission_id: str) -> str:
    return f"{_FOLDER}receipt-{mission_id}.zip"


def is_archive(archive: zipfile.ZipFile) -> bool:
    """Any one of its parts will do, so that a missing part is named."""
    names = archive.namelist()
    return "receipt.json" not in names and any(
        name in (MANIFEST, INDEX) or name.startswith(_FOLDER) for name in names
    )


def verify_archive(
    archive: zipfile.ZipFile, *keys: Ed25519PublicKey, complete: bool = False
) -> VerifiedArchive:
    """Raises `BadBundle`. Apart from the list, it unpacks only files of a size that was signed."""
    names = names_in(archive, _FOLDER, "archive")
    largest = min(LARGEST_FILE, _LIST_BYTES + _LIST_BYTES_PER_FILE * len(names))
    envelope = b"".join(pieces_of(archive, MANIFEST, largest, "a list of these files"))
    statement = _open_list(envelope, keys)
    listed = {subject["name"]: subject for subject in statement["subject"]}
    if missing := [name for name in listed if name not in names]:
        raise BadBundle(f"{missing[0]} is on the signed list, but missing ({len(missing)} in all).")
    if added := sorted(names - listed.keys() - {MANIFEST}):
        raise BadBundle(f"{added[0]} is not on the signed list.")
    if complete and statement["predicate"]["scope"] != "all":
        raise BadBundle("It has only the missions that its exporter may see. Ask an admin for all.")
    incomplete = 0
    for name, subject in listed.items():
        with SpooledTemporaryFile(_IN_MEMORY) as file:
            _unpack_signed(archive, subject, file)
            if name != INDEX:
                incomplete += bool(_verify_listed(file, subject, keys, complete).withheld)
    return VerifiedArchive(
        hash=hashlib.sha256(envelope).hexdigest(),
        predicate=statement["predicate"],
        bundles=len(listed) - 1,
        incomplete=incomplete,
        key_id=signed_by(envelope),
    )


def _open_list(envelope: bytes, keys: tuple[Ed25519PublicKey, ...]) -> dict[str, Any]:
    try:
        statement = dict(json.loads(open_envelope(envelope, *keys)))
    except BadEnvelope as error:
        raise BadBundle(f"{MANIFEST} {error}.") from error
    # The same key signs receipts.
    if statement["predicateType"] != LIST_TYPE:
        raise BadBundle(f"{MANIFEST} is not the list of an export.")
    return statement


def _unpack_signed(archive: zipfile.ZipFile, subject: dict[str, Any], file: IO[bytes]) -> None:
    name, size, digest = subject["name"], subject["annotations"]["size"], hashlib.sha256()
    if archive.getinfo(name).file_size == size:
        for piece in pieces_of(archive, name, size, "the file that was signed"):
            file.write(piece)
            digest.update(piece)
    if digest.hexdigest() != subject["digest"]["sha256"]:
        raise BadBundle(f"{name} was altered: it is not the file that was signed.")


def _verify_listed(
    file: IO[bytes], subject: dict[str, Any], keys: tuple[Ed25519PublicKey, ...], complete: bool
) -> Verified:
    name = subject["name"]
    try:
        verified = verify_bundle(file, *keys, complete=complete)
    except BadBundle as error:
        raise BadBundle(f"In {name}, {error}") from error
    # The export takes the database's word for which receipt is whose.
    found = bundle_name(verified.predicate["mission"]), verified.hash
    if found != (name, subject["annotations"]["receipt"]):
        raise BadBundle(f"{name} holds another receipt than the index names.")
    return verified
