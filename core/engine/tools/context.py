"""A tool's one way to models, providers and stored state."""

import asyncio
import hashlib
import json
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo

from core.base.audit import record
from core.base.codec import Json
from core.base.files import File
from core.base.wording import listing
from core.contracts.cards import Card, Text
from core.contracts.content import Ask, Content
from core.contracts.context import AppContext, Attempt
from core.contracts.models import Usage
from core.contracts.tools import ProviderReply, ToolFailed
from core.engine.run import Paused, Run
from core.engine.tools import team_state
from core.engine.tools.delegation import delegate
from core.engine.tools.gate import Call, decided, tools_of
from core.knowledge.search import search_for_crew
from core.knowledge.skills.selection import read_skill
from core.missions.deadlines import create_deadline
from core.models.calls import CallResult, CallStart, close_call, open_call
from core.outbox.queue import post as post_card
from core.records.files import keep_file
from core.records.threads import report_threads
from storage.rows import AtLeast
from storage.statuses import ApprovalKind
from storage.tables.sharing import WorkPiece
from storage.transaction import Transaction

_DEEPEST_CALL = 4
_LONGEST_RECORDED_REPLY = 200_000
_NOTES = {"text/calendar": "Open {} to add this to your calendar."}

_PIECE = 4 << 20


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
        self._run = run
        self._call = call
        self._call_tool = call_tool
        self._seen: Counter[str] = Counter()

    def _key(self, *content: object) -> str:
        """Named by content, so that a tool which runs again finds its own earlier calls only."""
        fingerprint = _fingerprint(self._run.mission.receipt_token, *content)
        self._seen[fingerprint] += 1
        return f"{self._call.key}>{fingerprint}.{self._seen[fingerprint]}"

    async def call_tool(self, name: str, arguments: Json) -> Json:
        if self._call.key.count(">") >= _DEEPEST_CALL:
            raise ToolFailed(f"Tools may call each other {_DEEPEST_CALL} deep at most.")
        call = Call(self._key(name, arguments), self._call.step, name, arguments)
        return await self._call_tool(self._run, call)

    async def file(self, name: str) -> File:
        return await self._run.ctx.read(_load_file, self.mission, name)

    async def add_file(self, file: File, *, post: bool = False) -> str:
        return await self._run.write(_add_file, self.mission, file, post)

    def work_folder(self, archive: Path) -> AbstractAsyncContextManager[None]:
        return synced_work_folder(self._run, archive)

    async def require_approval(
        self,
        kind: Literal["FORM_ACTION", "REPORT_EXPORT"],
        *,
        fields: Mapping[str, str],
        body: str,
    ) -> None:
        content = Content(fields=tuple(fields.items()), body=body)
        ask = Ask(key=self._key(kind, dict(fields), body), kind=ApprovalKind(kind), content=content)
        await self._run.ctx.db.read(lambda tx: decided(tx, self._run, ask))

    async def ask_provider(
        self,
        provider: str,
        request: Json,
        send: Callable[[Json], Awaitable[ProviderReply]],
        *,
        model: str = "",
    ) -> ProviderReply:
        request = self._run.ctx.services.masker.mask_json(request)
        details = {"provider": provider, "request": request}
        if model:
            return await self._ask_paid(details, model, send)
        await self._run.write(lambda _, tx: record(tx, self.mission, "provider.request", details))
        reply = await send(request)
        summary = self._summary(reply)
        await self._run.write(lambda _, tx: record(tx, self.mission, "provider.response", summary))
        return reply

    async def _ask_paid(
        self, details: Json, model: str, send: Callable[[Json], Awaitable[ProviderReply]]
    ) -> ProviderReply:
        body = json.dumps(details, ensure_ascii=False).encode(errors="replace")
        guess = Usage(input_tokens=len(body) // 3, output_tokens=1500, estimated=True)
        price = self._run.ctx.services.price_of
        opening = CallStart(
            key=self._key(model, details),
            step=self._call.tool,
            model=model,
            body=body,
            most_cost=await asyncio.to_thread(price, model, guess),
            most_tokens=guess.input_tokens + guess.output_tokens,
        )
        call, began = await open_call(self._run, opening), time.monotonic()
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
            await self._run.write(close_call, call, replace(closing, latency_ms=latency))

    def _summary(self, reply: ProviderReply) -> Json:
        summary = {"status": reply.status, "sha256": hashlib.sha256(reply.body).hexdigest()}
        binary = reply.media_type.startswith(("audio/", "image/"))
        if binary or len(reply.body) > _LONGEST_RECORDED_REPLY:
            return summary | {"bytes": len(reply.body)}
        return summary | {
            "body": self._run.ctx.services.masker.mask(reply.body.decode(errors="replace"))
        }

    async def create_deadline(self, title: str, due: datetime, remind_at: datetime) -> str:
        return await self._run.write(create_deadline, self._run.mission, title, due, remind_at)

    async def approved_data(self, approval_kind: str) -> list[Json]:
        return await self._run.ctx.read(team_state.approved_data, self._run.mission, approval_kind)

    async def delegate(self, tasks: Sequence[Json]) -> list[Json]:
        tools = [tool.name for tool in await tools_of(self._run.ctx, self._call.step)]
        results = await self._run.write(delegate, self._run, self._key(tasks), tasks, tools)
        if results is None:
            raise Paused
        return results

    async def search_missions(self, words: str) -> list[Json]:
        return await self._run.ctx.read(search_for_crew, self._run.mission, words)

    async def read_skill(self, name: str, path: str) -> Json:
        return await self._run.write(read_skill, self.mission, name, path)

    async def team_state(self) -> Json:
        return await self._run.ctx.read(team_state.team_state, self._run.mission, self.timezone)


def _load_file(ctx: AppContext, tx: Transaction, mission: str, name: str) -> File:
    rows = tx.files.all(log=mission)
    row = next((row for row in rows if row.name == name), None)
    if row is None:
        known = f"There is {listing(r.name for r in rows)}." if rows else "Nothing was attached."
        raise ToolFailed(f"This mission has no file named {name}. {known}")
    return File(row.name, row.media_type, tx.load(row.blob))


def _add_file(ctx: AppContext, tx: Transaction, mission: str, file: File, post: bool) -> str:
    stored, new = keep_file(tx, mission, file, attached=False, seen=post)
    if post and new:
        note = _NOTES.get(stored.media_type, "Here is {}.").format(stored.name)
        card = Card(blocks=(Text((note,)),), footer=((f"Mission {mission}",),), files=(stored,))
        for thread in report_threads(tx, tx.missions.need(mission)):
            post_card(ctx, tx, thread, card, mission=mission)
    return stored.name


@asynccontextmanager
async def synced_work_folder(run: Attempt, archive: Path) -> AsyncIterator[None]:
    """The archive is on this machine only during the block, so erasing has nothing to look for."""
    if not run.ctx.db.shared:
        yield
        return
    try:
        await run.ctx.read(_download_folder, run.log, archive)
        yield
        await run.write(_upload_folder, run.log, archive)
    except OSError as error:
        raise ToolFailed(
            f"The work folder cannot be stored ({error.strerror}). Check work/ in the home folder."
        ) from error
    finally:
        await asyncio.to_thread(archive.unlink, missing_ok=True)


def _download_folder(ctx: AppContext, tx: Transaction, mission_id: str, archive: Path) -> None:
    piece = tx.work_pieces.first("id", mission_id=mission_id)
    if piece is None:
        return
    archive.parent.mkdir(mode=0o700, exist_ok=True)
    with archive.open("wb") as file:
        while piece:
            file.write(piece.data)
            piece = tx.work_pieces.first("id", mission_id=mission_id, id=AtLeast(piece.id + 1))


def _upload_folder(ctx: AppContext, tx: Transaction, mission_id: str, archive: Path) -> None:
    if not archive.exists():
        return
    tx.work_pieces.remove(mission_id=mission_id)
    with archive.open("rb") as file:
        while data := file.read(_PIECE):
            tx.work_pieces.add(WorkPiece(mission_id=mission_id, data=data))
