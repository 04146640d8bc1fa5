"""An in-memory `ToolContext` that records what a tool asked of it."""

import asyncio
import json
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import PurePosixPath
from zoneinfo import ZoneInfo

import jsonschema

from core.base.files import File
from core.contracts.tools import ProviderReply, Tool, ToolFailed
from core.engine.tools.services import sync_documents


class Paused(BaseException):
    """Stands for core's signal that the mission now waits for a decision."""


@dataclass(frozen=True)
class ApprovalAsked:
    kind: str
    fields: dict
    body: str


@dataclass(frozen=True)
class ProviderCall:
    provider: str
    request: dict
    model: str
    reply: ProviderReply


@dataclass(kw_only=True)
class FakeContext:
    """Set the scene in the constructor, `await context.run(tool, **arguments)`, read the records.

    `decisions` maps an approval kind to True (approved) or False (rejected); any other kind raises
    `Paused`. `services` maps each service that the tool uses to what stands in for it.
    """

    mission: str = "7k3f"
    now: datetime = datetime(2027, 3, 2, 9, 0, tzinfo=UTC)
    timezone: ZoneInfo = field(default_factory=lambda: ZoneInfo("UTC"))
    files: list[File] = field(default_factory=list)
    tools: list[Tool] = field(default_factory=list)
    decisions: dict[str, bool] = field(default_factory=dict)
    services: dict = field(default_factory=lambda: {sync_documents: lambda: asyncio.sleep(0)})

    added: list[File] = field(default_factory=list, init=False)
    posted: list[File] = field(default_factory=list, init=False)
    tool_calls: list[tuple[str, dict]] = field(default_factory=list, init=False)
    approvals_asked: list[ApprovalAsked] = field(default_factory=list, init=False)
    provider_calls: list[ProviderCall] = field(default_factory=list, init=False)

    async def run(self, tool, /, **arguments):
        """Run a tool as core does: both schemas hold, the time is capped, the result is JSON."""
        if tool.unavailable:
            raise ToolFailed(tool.unavailable)
        try:
            jsonschema.validate(arguments, dict(tool.arguments))
        except jsonschema.ValidationError as error:
            raise ToolFailed(f"The arguments of {tool.name} are wrong: {error.message}") from error
        async with asyncio.timeout(tool.timeout):
            result = await tool.run(self, arguments)
        stored = json.loads(json.dumps(result, allow_nan=False, ensure_ascii=False).encode())
        jsonschema.validate(stored, dict(tool.result))
        return stored

    @property
    def callable_tools(self):
        return [tool.name for tool in self.tools if not tool.gated and not tool.unavailable]

    async def call_tool(self, name, arguments):
        if name not in self.callable_tools:
            raise ToolFailed(f"This step cannot call {name}.")
        self.tool_calls.append((name, arguments))
        return await self.run(next(tool for tool in self.tools if tool.name == name), **arguments)

    async def file(self, name):
        for file in (*self.files, *self.added):
            if file.name == name:
                return file
        raise ToolFailed(f"This mission has no file named {name}.")

    async def add_file(self, file, *, post=False):
        taken = {known.name for known in (*self.files, *self.added)}
        wanted, number = PurePosixPath(file.name), 1
        while file.name in taken:
            number += 1
            file = replace(file, name=f"{wanted.stem}-{number}{wanted.suffix}")
        self.added.append(file)
        if post:
            self.posted.append(file)
        return file.name

    async def require_approval(self, kind, *, fields, body, data=None, warnings=(), files=()):
        self.approvals_asked.append(ApprovalAsked(kind, dict(fields), body))
        if kind not in self.decisions:
            raise Paused(kind)
        if not self.decisions[kind]:
            raise ToolFailed(f"The {kind} approval was rejected.")

    async def ask_provider(self, provider, request, send, *, model=""):
        recorded = json.dumps(request)
        reply = await send(json.loads(recorded))
        self.provider_calls.append(ProviderCall(provider, json.loads(recorded), model, reply))
        return reply

    def use(self, service, /, *args, **kwargs):
        return self.services[service](*args, **kwargs)
