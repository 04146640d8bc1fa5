"""DSSE envelopes, signed with Ed25519."""

import base64
import hashlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from core.base.errors import BadSetting
from core.base.scratch import scratch_folder

KEY_FILE = "signing.key"
PAYLOAD_TYPE = "application/vnd.in-toto+json"
_PUBLIC_KEY = re.compile(rb"-----BEGIN PUBLIC KEY-----[^-]*-----END PUBLIC KEY-----")


class BadEnvelope(Exception):
    """The message says what is wrong with it."""


def _signed_bytes(payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding."""
    return f"DSSEv1 {len(PAYLOAD_TYPE)} {PAYLOAD_TYPE} {len(payload)} ".encode() + payload


def key_id(key: Ed25519PublicKey) -> str:
    return hashlib.sha256(key.public_bytes_raw()).hexdigest()[:16]


def as_pem(key: Ed25519PublicKey) -> str:
    return key.public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo).decode()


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


def signed_by(envelope: bytes) -> str:
    """The key id that it names, without checking the signature."""
    return str(json.loads(envelope)["signatures"][0]["keyid"])


def open_envelope(envelope: bytes, *keys: Ed25519PublicKey) -> bytes:
    """It must have been signed with one of the keys."""
    try:
        payload, named = payload_of(envelope), signed_by(envelope)
        signature = base64.b64decode(json.loads(envelope)["signatures"][0]["sig"])
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise BadEnvelope("is not a DSSE envelope") from error
    key = next((key for key in keys if key_id(key) == named), keys[0])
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


def read_public_keys(text: bytes) -> list[Ed25519PublicKey]:
    """One or more."""
    return [read_public_key(block) for block in _PUBLIC_KEY.findall(text) or [text]]


@dataclass(frozen=True)
class _KeyFile:
    text: bytes
    key: Ed25519PrivateKey
    retired: list[Ed25519PublicKey]


class Signer:
    """The key is made when it is first needed. Its file also has the retired public keys."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._last: _KeyFile | None = None

    @property
    def _file(self) -> _KeyFile:
        """Read each time, because another process may have rotated the key."""
        try:
            self._last = self._read()
        except BadSetting:
            # A file that is being copied into place is unusable for a moment.
            if self._last is None:
                raise
        return self._last

    def _read(self) -> _KeyFile:
        try:
            if self._last is None and not self.path.exists():
                self._make_key()
            text = self.path.read_bytes()
            if self._last and self._last.text == text:
                return self._last
            retired = [read_public_key(block) for block in _PUBLIC_KEY.findall(text)]
            key = pem.load_pem_private_key(text, None)
        except OSError as error:
            raise BadSetting(
                f"{self.path} cannot be used: {error.strerror}. It must be a file that the "
                "gateway's user may read, in a folder that this user may write to."
            ) from error
        except (ValueError, TypeError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, Ed25519PrivateKey):
            raise BadSetting(
                f"{self.path} is not an Ed25519 private key. Restore it from a backup, or move it "
                "away to get a new one; receipts signed so far need the old public key."
            )
        return _KeyFile(text, key, retired)

    def _make_key(self) -> None:
        key = Ed25519PrivateKey.generate()
        home = self.path.parent
        with scratch_folder(home, home) as folder, (folder / KEY_FILE).open("wb") as file:
            os.fchmod(file.fileno(), 0o600)
            file.write(
                key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
            )
            file.flush()
            os.fsync(file.fileno())
            try:
                # A link appears whole or not at all, and never replaces another process's key.
                os.link(file.name, self.path)
            except FileExistsError:
                return

    @property
    def public_key(self) -> Ed25519PublicKey:
        return self._file.key.public_key()

    @property
    def public_keys(self) -> dict[str, Ed25519PublicKey]:
        """By id: the one that signs, then the retired ones."""
        file = self._file
        return {key_id(key): key for key in (file.key.public_key(), *file.retired)}

    @property
    def key_id(self) -> str:
        return key_id(self.public_key)

    def public_pem(self) -> str:
        return as_pem(self.public_key)

    def sign(self, message: bytes) -> bytes:
        """For webhooks. Their bytes never begin as an envelope's do."""
        return self._file.key.sign(message)

    def seal(self, payload: bytes) -> bytes:
        key = self._file.key
        return _envelope(payload, key.sign(_signed_bytes(payload)), key.public_key())
