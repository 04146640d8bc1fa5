"""`countersign hook`: takes a coding agent's event to the gateway, and prints the decision.

Both agents run the call if their hook crashes or overruns, so every way out of here is an answer.
It runs before each tool call, and so imports only the standard library.
"""

import argparse
import json
import os
import re
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

from gateway.client import (
    HOOK_ROUTE,
    BadVariables,
    Refused,
    Unreachable,
    local_client,
    remote_client,
)

DEFAULT_TIMEOUT = "9m"
"""Both agents wait ten minutes for a hook, unless they are told otherwise."""
LARGEST_EVENT = 1 << 20
_EVENTS = ("PreToolUse", "PermissionRequest")
_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGALRM)
_BLOCKING_STATUS = 2
_SECONDS_TO_READ = 3
_SECONDS_TO_ANSWER = 15
_SECONDS_TO_WITHDRAW = 2
_SECONDS_TO_RESTART = 30
# Under the minute after which reverse proxies cut a quiet connection.
_SECONDS_A_POLL = 25

Json = dict[str, Any]


class _Denied(Exception):
    pass


class _Signalled(BaseException):
    """No handler of a library's may swallow it."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise _Denied(
            f"The hook's command is wrong: {message}. Write it as `countersign hook claude-code "
            "--to slack:C0DEV`."
        )


def answer_hook(arguments: Sequence[str]) -> int:
    """Returns the exit status."""
    event: Json = {}
    try:
        try:
            _handle_signals(_interrupt)
            event = _read_event()
            decision = _decide(_parse(arguments), event)
        finally:
            _handle_signals(signal.SIG_IGN)
    except (_Denied, BadVariables, Refused, Unreachable) as error:
        decision = _denial(str(error))
    except _Signalled:
        decision = _denial("The hook was stopped before anything was decided.")
    except BaseException as error:
        decision = _denial(f"The hook failed ({type(error).__name__}). Try again.")
    return _print(arguments, event.get("hook_event_name"), event.get("tool_input"), decision)


def _denial(reason: str) -> Json:
    return {"verdict": "deny", "reason": reason}


def _handle_signals(handler: Any) -> None:
    signal.alarm(0)
    for number in _SIGNALS:
        signal.signal(number, handler)


def _interrupt(number: int, frame: object) -> NoReturn:
    raise _Signalled(number)


def _read_event() -> Json:
    signal.alarm(_SECONDS_TO_READ)
    data, problem = bytearray(), ""
    try:
        # To its end, however long: an agent that cannot write its event takes that for a crash.
        while piece := os.read(0, 1 << 16):
            data += piece if len(data) <= LARGEST_EVENT else b""
    except (OSError, _Signalled):
        problem = "did not end"
    signal.alarm(0)
    if len(data) > LARGEST_EVENT:
        raise _Denied(f"The call is over {LARGEST_EVENT >> 20} MB. Do it in smaller steps.")
    try:
        event = json.loads(data)
    except (ValueError, RecursionError):
        event = None
    if problem or not isinstance(event, dict):
        problem = problem or ("is not a JSON object" if data.strip() else "is empty")
        raise _Denied(f"Standard input {problem}. The hook needs the agent's event there.")
    return event


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("agent", choices=("claude-code", "codex"))
    parser.add_argument("--to", required=True)
    parser.add_argument("--timeout", default=DEFAULT_TIMEOUT, type=_seconds)
    return parser.parse_args(arguments)


def _seconds(text: str) -> float:
    found = re.fullmatch(r"(\d{1,6}(?:\.\d{1,6})?) ?([smhd])", text)
    seconds = float(found[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86400}[found[2]] if found else 0
    if not 0 < seconds <= 86400:
        raise argparse.ArgumentTypeError("it takes a duration of up to 1d, such as 90s or 9m")
    return seconds


def _decide(options: argparse.Namespace, event: Json) -> Json:
    if event.get("hook_event_name") not in _EVENTS:
        raise _Denied(f"The hook answers only {' and '.join(_EVENTS)}. List it under one of them.")
    if not isinstance(event.get("tool_name"), str) or not isinstance(event.get("tool_input"), dict):
        raise _Denied("The event needs a tool_name, and an object as its tool_input.")
    call = {
        "agent": options.agent,
        "to": options.to,
        "tool": event["tool_name"],
        "input": event["tool_input"],
        "folder": event.get("cwd") or os.getcwd(),  # noqa: PTH109
        "session": event.get("session_id") or "",
        "timeout": options.timeout,
        # A Codex that does not know `updatedInput` reports an error, and runs its own command.
        "takes_edits": options.agent == "claude-code",
    }
    try:
        signal.setitimer(signal.ITIMER_REAL, options.timeout)
        return _until_decided(call)
    except _Signalled as stop:
        with suppress(Refused, Unreachable, _Signalled):
            signal.alarm(_SECONDS_TO_WITHDRAW)
            _send(call | {"giving_up": True})
        if stop.args != (signal.SIGALRM,):
            raise
        raise _Denied(
            f"Nobody decided within {options.timeout:g} seconds. The same call again asks again."
        ) from None


def _send(call: Json, wait: int = 0) -> Json:
    client = remote_client() or local_client()
    return client.send("POST", f"{HOOK_ROUTE}?wait={wait}", call, timeout=wait + _SECONDS_TO_ANSWER)


def _until_decided(call: Json) -> Json:
    decision, lost_at = _send(call), None
    while decision.get("verdict") == "pending":
        try:
            decision = _send(call | {"waiting_for": decision["approval"]}, _SECONDS_A_POLL)
            lost_at = None
        except Unreachable as error:
            lost_at = lost_at or time.monotonic()
            if time.monotonic() - lost_at > _SECONDS_TO_RESTART:
                raise _Denied(f"{error} The same call again joins its card.") from error
            time.sleep(0.2)
    if decision.get("verdict") not in ("allow", "deny") or "reason" not in decision:
        raise _Denied("The answer is not a gateway's decision. Check COUNTERSIGN_URL.")
    return decision


def _print(arguments: Sequence[str], event: object, given: object, decision: Json) -> int:
    verdict, reason = decision["verdict"], f"Countersign: {decision['reason']}"
    if decision.get("receipt_url"):
        reason += f"\nReceipt: {decision['receipt_url']}"
    edit = {} if decision.get("input") is None else {"updatedInput": decision["input"]}
    answer: Json
    if event == "PermissionRequest":
        details = edit if verdict == "allow" else {"message": reason}
        answer = {"hookEventName": event, "decision": {"behavior": verdict, **details}}
    else:
        answer = {"hookEventName": "PreToolUse", "permissionDecision": verdict}
        answer |= {"permissionDecisionReason": reason, **edit}
        if verdict == "allow" and "codex" in arguments:
            # Codex reports an `allow` without it as a failure of the hook.
            answer.setdefault("updatedInput", given)
    # An agent passes over an answer to another event, but this status blocks in any case.
    status = 0 if event in _EVENTS else _BLOCKING_STATUS
    try:
        print(json.dumps({"hookSpecificOutput": answer}), flush=True)
    except OSError:
        status = _BLOCKING_STATUS
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    if status or verdict == "deny":
        with suppress(OSError):
            print(reason, file=sys.stderr, flush=True)
    return status
