"""A client of a running gateway's API. Hooks import it, so it uses only the standard library."""

import fcntl
import http.client
import json
import os
from collections.abc import Mapping
from contextlib import closing
from typing import Any
from urllib.parse import urlsplit

HOOK_FILE = "hook.key"
HOOK_ROUTE = "/api/v1/hook-calls"
_LARGEST_ANSWER = 16 << 20
_FROM_A_PROXY = (502, 503, 504)


class BadVariables(Exception):
    """COUNTERSIGN_URL or COUNTERSIGN_TOKEN is wrong."""


class Unreachable(Exception):
    """No gateway answered. It may have got the request, and may be back soon."""


class Refused(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Client:
    def __init__(self, url: str, token: str) -> None:
        self.url, self.token = url, token

    def send(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        timeout: float,
        headers: Mapping[str, str] | None = None,
    ) -> dict[str, Any]:
        """It follows no redirect, which would take the token elsewhere."""
        url, data = urlsplit(self.url), None if body is None else json.dumps(body).encode()
        given = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        try:
            with closing(kind(url.netloc, timeout=timeout)) as server:
                server.request(
                    method, url.path.rstrip("/") + path, data, given | {**(headers or {})}
                )
                response = server.getresponse()
                status, text = response.status, response.read(_LARGEST_ANSWER)
        except (OSError, http.client.HTTPException) as error:
            raise self._unreachable(getattr(error, "strerror", "") or str(error)[:80]) from error
        if status in _FROM_A_PROXY:
            raise self._unreachable(f"status {status}")
        return self._read(status, text)

    def _unreachable(self, cause: str) -> Unreachable:
        return Unreachable(
            f"No gateway answers at {self.url} ({cause}). Check the address, and that the gateway "
            "is running."
        )

    def _read(self, status: int, text: bytes) -> dict[str, Any]:
        try:
            answer = json.loads(text)
        except ValueError:
            answer = None
        if status == 401:
            raise Refused(
                status,
                "The gateway does not accept COUNTERSIGN_TOKEN. `countersign tokens create NAME` "
                "on its machine makes a new one.",
            )
        if isinstance(answer, dict) and status in (200, 201):
            return answer
        if isinstance(answer, dict) and "detail" in answer:
            raise Refused(status, str(answer["detail"]))
        raise Refused(
            status,
            f"The answer from {self.url} (status {status}) is not a gateway's. COUNTERSIGN_URL "
            "must be its COUNTERSIGN_PUBLIC_URL.",
        )


def remote_client() -> Client | None:
    """None if neither variable is set."""
    url = os.environ.get("COUNTERSIGN_URL", "").strip()
    token = os.environ.get("COUNTERSIGN_TOKEN", "").strip()
    if not (url or token):
        return None
    if not (url and token):
        missing = "COUNTERSIGN_TOKEN" if url else "COUNTERSIGN_URL"
        raise BadVariables(
            f"{missing} is not set. Set both COUNTERSIGN_URL and COUNTERSIGN_TOKEN, or neither."
        )
    if not _is_web_address(url):
        raise BadVariables(
            "COUNTERSIGN_URL is not a web address. Write it as https://countersign.example."
        )
    if not (token.isascii() and token.isprintable()):
        raise BadVariables("COUNTERSIGN_TOKEN is not a token. Copy it again, on one line.")
    return Client(url, token)


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        names_a_server = parts.hostname and parts.hostname.encode("idna") and parts.port != 0
    except ValueError:
        return False
    plain = url.isascii() and url.isprintable() and not {*url} & {*" @?#"}
    return bool(parts.scheme in ("http", "https") and names_a_server and plain)


def local_client() -> Client:
    """For hooks only, and only until the gateway restarts."""
    # Without pathlib, which would add a tenth to a hook's time.
    home = os.path.expanduser(os.environ.get("COUNTERSIGN_HOME") or "~/.countersign")  # noqa: PTH111
    try:
        with open(f"{home}/{HOOK_FILE}") as file:  # noqa: PTH123
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return Client(*file.read().split())
    except (FileNotFoundError, NotADirectoryError):
        pass
    except PermissionError as error:
        raise BadVariables(
            f"{home} is another user's. Set COUNTERSIGN_URL and COUNTERSIGN_TOKEN instead."
        ) from error
    raise Unreachable(
        f"No gateway is running on {home}. Start it with `countersign run`; `countersign doctor` "
        "says what keeps it from starting. For a gateway elsewhere, set COUNTERSIGN_URL and "
        "COUNTERSIGN_TOKEN."
    )
