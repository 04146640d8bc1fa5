"""The file in the home folder with which its owner's hooks reach the gateway, without a token."""

import fcntl
import hmac
import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from gateway.client import HOOK_FILE
from gateway.environment import WebAddress
from storage.files import is_held

log = logging.getLogger(__name__)
_SECRET_PREFIX = "hook_"


@contextmanager
def hook_access(home: Path, web: WebAddress) -> Iterator[None]:
    """The file stays locked, so that no hook believes whoever has the port after a crash."""
    path, address = home / HOOK_FILE, replace(web, public_url="").base_url
    with ExitStack() as held:
        try:
            path.unlink(missing_ok=True)
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            held.callback(os.close, descriptor)
            os.write(
                descriptor, f"{address} {_SECRET_PREFIX}{secrets.token_urlsafe(32)}\n".encode()
            )
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        except OSError as error:
            # With a shared database, the home folder may well be read-only.
            log.warning(
                "%s cannot be written: %s. Hooks need COUNTERSIGN_URL and COUNTERSIGN_TOKEN here.",
                path,
                error.strerror,
            )
        yield


def is_hook_secret(home: Path, offered: str) -> bool:
    path = home / HOOK_FILE
    if offered.startswith(_SECRET_PREFIX):
        with suppress(OSError):
            # A file that no gateway holds is an earlier start's.
            secret = path.read_bytes().strip().partition(b" ")[2]
            return is_held(path) and hmac.compare_digest(offered.encode(), secret)
    return False
