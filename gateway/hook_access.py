"""The file in the home folder with which its owner's hooks reach the gateway, without a token."""

import fcntl
import hmac
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from gateway.client import HOOK_FILE
from gateway.environment import WebAddress

SECRET_PREFIX = "hook_"


@contextmanager
def hook_access(home: Path, web: WebAddress) -> Iterator[None]:
    """The file stays locked, so that no hook believes whoever has the port after a crash."""
    path = home / HOOK_FILE
    path.unlink(missing_ok=True)
    with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        address = replace(web, public_url="").base_url
        print(address, SECRET_PREFIX + secrets.token_urlsafe(32), file=file, flush=True)
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def is_hook_secret(home: Path, offered: str) -> bool:
    if offered.startswith(SECRET_PREFIX):
        with suppress(FileNotFoundError):
            secret = (home / HOOK_FILE).read_bytes().strip().partition(b" ")[2]
            return hmac.compare_digest(offered.encode(), secret)
    return False
