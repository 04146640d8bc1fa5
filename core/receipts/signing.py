"""DSSE envelopes, signed with Ed25519."""

import base64
import hashlib
import json
import os
import tempfile
from functools import cached_property
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from core.errors import BadSetting

KEY_FILE = "signing.key"
PAYLOAD_TYPE = "application/vnd.in-toto+json"


class BadEnvelope(Exception):
    """The message says what is wrong with it."""


def _signed_bytes(payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding."""
    return f"DSSEv1 {len(PAYLOAD_TYPE)} {PAYLOAD_TYPE} {len(payload)} ".encode() + payload


def key_id(key: Ed25519PublicKey) -> str:
    return hashlib.sha256(key.public_bytes_raw()).hexdigest()[:16]


def _envelope(payload: bytes, signature: bytes, key: Ed25519PublicKey) -> bytes:
    envelope = {
        "payloadType": PAYLOAD_TYPE,
        "payload": base64.b64encode(payload).decode(),
        "signatures": [{"keyid": key_id(key), "sig": base64.b64encode(signature).decode()}],
    }
    return json.dumps(envelope, separators=(",", ":")).encode() + b"\n"


def payload_of(envelope: bytes) -> bytes:
    """Without checking the signature."""
    return base64.b64decode(json.loads(envelope)["payload"])


def open_envelope(envelope: bytes, key: Ed25519PublicKey) -> bytes:
    try:
        payload = payload_of(envelope)
        signature = base64.b64decode(json.loads(envelope)["signatures"][0]["sig"])
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise BadEnvelope("is not a DSSE envelope") from error
    try:
        key.verify(signature, _signed_bytes(payload))
    except InvalidSignature as error:
        raise BadEnvelope("was altered, or was signed with another key") from error
    # The signature leaves out the key id, the spacing and base64's spare bits.
    if envelope != _envelope(payload, signature, key):
        raise BadEnvelope("was altered outside its signed part")
    return payload


def read_public_key(text: bytes) -> Ed25519PublicKey:
    try:
        key = pem.load_pem_public_key(text)
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise ValueError(
            "is not an Ed25519 public key in PEM. `countersign receipts key` prints it"
        )
    return key


class Signer:
    """The key is made when it is first needed."""

    def __init__(self, path: Path) -> None:
        self._path = path

    @property
    def path(self) -> Path:
        return self._path

    @cached_property
    def _key(self) -> Ed25519PrivateKey:
        try:
            if not self._path.exists():
                self._make_key()
            key = pem.load_pem_private_key(self._path.read_bytes(), None)
        except OSError as error:
            raise BadSetting(
                f"{self._path} cannot be used: {error.strerror}. It must be a file that the "
                "gateway's user may read, in a folder that this user may write to."
            ) from error
        except (ValueError, TypeError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, Ed25519PrivateKey):
            raise BadSetting(
                f"{self._path} is not an Ed25519 private key. Restore it from a backup, or move it "
                "away to get a new one; receipts signed so far need the old public key."
            )
        return key

    def _make_key(self) -> None:
        key = Ed25519PrivateKey.generate()
        with tempfile.NamedTemporaryFile(dir=self._path.parent) as file:
            file.write(
                key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
            )
            file.flush()
            os.fsync(file.fileno())
            try:
                # A link appears whole or not at all, and never replaces another process's key.
                os.link(file.name, self._path)
            except FileExistsError:
                return

    @property
    def public_key(self) -> Ed25519PublicKey:
        return self._key.public_key()

    @property
    def key_id(self) -> str:
        return key_id(self.public_key)

    def public_pem(self) -> str:
        spki = pem.PublicFormat.SubjectPublicKeyInfo
        return self.public_key.public_bytes(pem.Encoding.PEM, spki).decode()

    def sign(self, message: bytes) -> bytes:
        """For webhooks. Their bytes never begin as an envelope's do."""
        return self._key.sign(message)

    def seal(self, payload: bytes) -> bytes:
        return _envelope(payload, self._key.sign(_signed_bytes(payload)), self.public_key)
