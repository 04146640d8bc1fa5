"""`countersign request` on a machine with no home folder, through the gateway's API."""

import signal
import string
import time
from contextlib import suppress
from dataclasses import replace
from math import inf
from urllib.parse import quote

from core.base.codec import decode
from core.base.errors import BadRequest, Refusal
from core.services.approval_requests import ApprovalRequest
from core.services.approvals import Answer, is_final
from gateway.client import Client, Refused, Unreachable
from gateway.console import tell

_ROUTE = "/api/v1/approvals"
# Short, because the route does not wake for a card that could not be delivered.
_SECONDS_A_POLL = 5
_SECONDS_TO_ANSWER = 30


def request_remotely(
    client: Client, wanted: ApprovalRequest, key: str | None, wait: bool, seconds: float | None
) -> Answer:
    try:
        return _request(client, wanted, key, wait, seconds)
    except Refused as error:
        raise (BadRequest if error.status == 422 else Refusal)(str(error)) from error
    except Unreachable as error:
        raise Refusal(str(error)) from error


def _request(
    client: Client, wanted: ApprovalRequest, key: str | None, wait: bool, seconds: float | None
) -> Answer:
    def send(method: str, path: str, body: object = None, **headers: str) -> Answer:
        answer = client.send(method, path, body, timeout=_SECONDS_TO_ANSWER, headers=headers)
        return decode(Answer, answer)

    body = {"to": wanted.to, "title": wanted.title, "body": wanted.body}
    keyed = {} if key is None else {"Idempotency-Key": quote(key, safe=string.punctuation + " ")}
    answer = send("POST", _ROUTE, body, **keyed)
    path, end = f"{_ROUTE}/{answer.id}", time.monotonic() + (inf if seconds is None else seconds)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        tell(f"Approval {answer.id} is for {wanted.to}.", aside=True)
        while wait and not (is_final(answer) or answer.undelivered):
            if (left := end - time.monotonic()) <= 0:
                tell("Nobody decided within --timeout.", aside=True)
                break
            try:
                answer = send("GET", f"{path}?wait={min(left, _SECONDS_A_POLL):.3f}")
            except Unreachable:
                # The card outlasts a restart of the gateway, so the wait does too.
                time.sleep(min(left, 1))
    if not wait or is_final(answer) or key:
        return answer
    # It may have been decided since that read, and then there is nothing to withdraw.
    with suppress(Refused):
        send("DELETE", path)
    return replace(send("GET", path), undelivered=answer.undelivered)
