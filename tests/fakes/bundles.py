"""Receipt bundles, taken apart and put together again."""

import io
import zipfile

from core.receipts.verifying import verify_bundle


def unpacked(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def packed(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def flipped(data, at, bit=0):
    return data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :]


def verified(harness, data, **options):
    return verify_bundle(io.BytesIO(data), harness.ctx.services.signer.public_key, **options)
