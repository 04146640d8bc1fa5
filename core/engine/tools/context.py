"""The `ToolContext` of a call in a mission."""

import asyncio
import hashlib
import json
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from typing import Concatenate, Literal, ParamSpec, Self, TypeVar
from zoneinfo import ZoneInfo

from core.base.audit import record
from core.base.codec import Json
from core.base.files import File, StoredFile
from core.base.wording import listing
from core.contracts.content import Ask, Content
from core.contracts.context import AppContext
from core.contracts.models import Usage
from core.contracts.tools import ProviderReply, ToolFailed
from core.engine.run import Run
from core.engine.tools.gate import decided
from core.engine.tools.rules import Call
from core.models.calls import CallResult, CallStart, close_call, open_call
from core.records.files import keep_file
from storage.statuses import ApprovalKind
from storage.transaction import Transaction

_DEEPEST_CALL = 4
_LONGEST_RECORDED_REPLY = 200_000
P = ParamSpec("P")
T = TypeVar("T")


def _fingerprint(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:24]


class Context:
    def __init__(
        self,
        run: Run,
        call: Call,
        callable_tools: Sequence[str],
        call_tool: Callable[[Run, Call], Awaitable[Json]],
    ) -> None:
        self.mission: str = run.mission.id
        self.now: datetime = run.ctx.db.clock()
        self.timezone: ZoneInfo = run.zone
        self.callable_tools = callable_tools
        self.run = run
        self.call = call
        self._call_tool = call_tool
        self._seen: Counter[str] = Counter()

    def key(self, *content: object) -> str:
        """Named by content, so that a tool which runs again finds its own earlier calls only."""
        fingerprint = _fingerprint(self.run.mission.receipt_token, *content)
        self._seen[fingerprint] += 1
        return f"{self.call.key}>{fingerprint}.{self._seen[fingerprint]}"

    async def call_tool(self, name: str, arguments: Json) -> Json:
        if self.call.key.count(">") >= _DEEPEST_CALL:
            raise ToolFailed(f"Tools may call each other {_DEEPEST_CALL} deep at most.")
        call = Call(self.key(name, arguments), self.call.step, name, arguments, nested=True)
        return await self._call_tool(self.run, call)

    async def file(self, name: str) -> File:
        return await self.run.ctx.read(_load_file, self.mission, name)

    async def add_file(self, file: File, *, post: bool = False) -> str:
        return await self.run.write(_add_file, self.mission, file, post)

    def use(
        self, service: Callable[Concatenate[Self, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return service(self, *args, **kwargs)

    async def require_approval(
        self,
        kind: Literal["FORM_ACTION", "REPORT_EXPORT"],
        *,
        fields: Mapping[str, str],
        body: str,
        data: Json | None = None,
        warnings: Sequence[str] = (),
        files: Sequence[File] = (),
    ) -> None:
        key = self.key(kind, dict(fields), body, *([data] if data else []))
        content = Content(
            fields=tuple(fields.items()),
            body=body,
            data=data,
            warnings=tuple(warnings),
            files=await self.run.write(_card_files, self.mission, key, files) if files else (),
        )
        ask = Ask(key=key, kind=ApprovalKind(kind), content=content)
        await self.run.ctx.db.read(lambda tx: decided(tx, self.run, self.call, ask))

    async def ask_provider(
        self,
        provider: str,
        request: Json,
        send: Callable[[Json], Awaitable[ProviderReply]],
        *,
        model: str = "",
    ) -> ProviderReply:
        request = self.run.ctx.services.masker.mask_json(request)
        details = {"provider": provider, "request": request}
        if model:
            return await self._ask_paid(details, model, send)
        await self.run.write(lambda _, tx: record(tx, self.mission, "provider.request", details))
        reply = await send(request)
        summary = self._summary(reply)
        await self.run.write(lambda _, tx: record(tx, self.mission, "provider.response", summary))
        return reply

    async def _ask_paid(
        self, details: Json, model: str, send: Callable[[Json], Awaitable[ProviderReply]]
    ) -> ProviderReply:
        body = json.dumps(details, ensure_ascii=False).encode(errors="replace")
        guess = Usage(input_tokens=len(body) // 3, output_tokens=1500, estimated=True)
        price = self.run.ctx.services.price_of
        opening = CallStart(
            key=self.key(model, details),
            step=self.call.tool,
            model=model,
            body=body,
            most_cost=await asyncio.to_thread(price, model, guess),
            most_tokens=guess.input_tokens + guess.output_tokens,
        )
        call, began = await open_call(self.run, opening), time.monotonic()
        closing = CallResult(raw=b"", usage=None, cost=Decimal(0), latency_ms=0, error="No answer.")
        try:
            reply = await send(details["request"])
            raw = json.dumps(self._summary(reply), ensure_ascii=False).encode()
            closing = replace(closing, raw=raw, error=f"HTTP {reply.status}")
            if reply.status < 400:
                usage = reply.usage
                cost = await asyncio.to_thread(price, model, usage) if usage else None
                closing = replace(closing, usage=usage or guess, cost=cost, error=None)
            return reply
        finally:
            latency = round((time.monotonic() - began) * 1000)
            await self.run.write(close_call, call, replace(closing, latency_ms=latency))

    def _summary(self, reply: ProviderReply) -> Json:
        summary = {"status": reply.status, "sha256": hashlib.sha256(reply.body).hexdigest()}
        binary = reply.media_type.startswith(("audio/", "image/"))
        if binary or len(reply.body) > _LONGEST_RECORDED_REPLY:
            return summary | {"bytes": len(reply.body)}
        return summary | {
            "body": self.run.ctx.services.masker.mask(reply.body.decode(errors="replace"))
        }


def _load_file(ctx: AppContext, tx: Transaction, mission: str, name: str) -> File:
    rows = tx.files.all(log=mission)
    row = next((row for row in rows if row.name == name), None)
    if row is None:
        known = f"There is {listing(r.name for r in rows)}." if rows else "Nothing was attached."
        raise ToolFailed(f"This mission has no file named {name}. {known}")
    return File(row.name, row.media_type, tx.load(row.blob))


def _card_files(
    ctx: AppContext, tx: Transaction, mission: str, key: str, files: Sequence[File]
) -> tuple[StoredFile, ...]:
    if tx.approvals.count(mission_id=mission, key=key):
        return ()
    return tuple(keep_file(tx, mission, file, attached=False, seen=False)[0] for file in files)


def _add_file(ctx: AppContext, tx: Transaction, mission: str, file: File, post: bool) -> str:
    # What the thread is to see goes out with the mission's next message.
    return keep_file(tx, mission, file, attached=False, seen=post)[0].name
