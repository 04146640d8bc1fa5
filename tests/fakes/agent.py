"""Runs the installed hook as a coding agent does, and reads its answer as strictly."""

import asyncio
import json
from dataclasses import dataclass

from tests.fakes.gateway import COMMAND


def event(given, tool="Bash", name="PreToolUse"):
    """`given` is a command, or the whole input."""
    return {
        "session_id": "0199-session",
        "cwd": "/home/ana/shop",
        "hook_event_name": name,
        "tool_name": tool,
        "tool_input": given if isinstance(given, dict) else {"command": given},
    }


@dataclass
class Told:
    verdict: str
    reason: str
    input: dict | None = None


class Hook:
    def __init__(self, process, asked):
        self.process, self._asked = process, asked

    @classmethod
    async def start(cls, env, asked, *arguments):
        """`asked` is an event, or raw bytes."""
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            COMMAND, "hook", *arguments, env=env, stdin=pipe, stdout=pipe, stderr=pipe
        )
        process.stdin.write(asked if isinstance(asked, bytes) else json.dumps(asked).encode())
        await process.stdin.drain()
        process.stdin.close()
        return cls(process, asked)

    async def told(self):
        out, err = await self.process.communicate()
        assert b"Traceback" not in err
        if self.process.returncode == 2:
            assert err.strip()
            return Told("deny", err.decode())
        assert self.process.returncode == 0, err
        answer = json.loads(out)["hookSpecificOutput"]
        assert answer.pop("hookEventName") == self._asked["hook_event_name"]
        if decision := answer.get("decision"):
            assert self._asked["hook_event_name"] == "PermissionRequest"
            reason = decision.get("message", "")
            return Told(decision["behavior"], reason, decision.get("updatedInput"))
        assert self._asked["hook_event_name"] == "PreToolUse"
        reason = answer["permissionDecisionReason"]
        return Told(answer["permissionDecision"], reason, answer.get("updatedInput"))
