"""A talk with a model that must end in JSON of a given schema. We validate every answer."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from core.attempt import Attempt
from core.audit import notice, record
from core.desk import Desk
from core.masking import Contacts
from core.models.calling import ask_model
from core.models.contract import (
    Json,
    ModelError,
    ModelRequest,
    ModelTurn,
    ToolOffer,
    ToolRequest,
    Turn,
    UserTurn,
)
from core.models.parsing import NotJson, OffSchema, UnusableAnswer, read_answer
from core.models.quoting import material
from core.models.summaries import half_context, spelled, summarise, where_to_cut
from storage.transaction import Transaction

MOST_CORRECTIONS = 2


@dataclass
class Conversation:
    attempt: Attempt
    key: str
    name: str
    system: str
    schema: Mapping[str, Any]
    model: str | None
    tools: tuple[ToolOffer, ...] = ()
    accepted: Mapping[str, Any] | None = None
    """What an answer must fit, where that is less than the model is asked for."""
    check: Callable[[Json], str | None] = lambda value: None
    """Names a fault that the schema cannot express."""
    preface: Callable[[], Awaitable[str]] | None = None
    """Read afresh for every call and put before the task, because it may be withdrawn."""
    _turns: list[Turn] = field(default_factory=list)
    _contacts: Contacts = field(default_factory=Contacts)
    _corrections: int = 0
    _calls: int = 0

    def add(self, *turns: Turn) -> None:
        self._turns += [replace(turn, text=self._hidden(turn.text)) for turn in turns]

    def _hidden(self, text: str) -> str:
        desk = self.attempt.desk
        text = desk.masker.mask(text)
        return self._contacts.hide(text) if desk.rules.privacy.mask_contacts else text

    async def _with_preface(self) -> tuple[Turn, ...]:
        task, *rest = self._turns
        if self.preface and (text := await self.preface()):
            task = replace(task, text=f"{self._hidden(text)}\n\n{task.text}")
        return (task, *rest)

    def restore(self, value: Any) -> Any:
        """Put back the addresses and numbers that the model did not see."""
        return self._contacts.restore_json(value)

    async def answer(self) -> Json:
        """For a talk without tools."""
        answer = await self.next()
        if not isinstance(answer, dict):
            raise ModelError(f"the model called a tool, though {self.name} offers none")
        return answer

    async def next(self) -> Json | tuple[ToolRequest, ...]:
        """The final answer, or the tools that the model wants to call first."""
        while True:
            await self._make_room()
            request = ModelRequest(
                name=self.name,
                system=self.system,
                turns=await self._with_preface(),
                schema=self.schema,
                tools=self.tools,
            )
            self._calls += 1
            key = f"{self.key}/{self._calls}"
            turn = await ask_model(self.attempt, key, request, self.model)
            self._turns.append(turn)
            if turn.tool_requests:
                return turn.tool_requests
            try:
                return await self._read(turn, key)
            except UnusableAnswer as error:
                await self._correct(error, key)

    async def _make_room(self) -> None:
        """The task and the latest turns stay as they are. The record keeps all that is left out."""
        room = half_context(self.attempt.desk, self.model) - len(self.system)
        cut = where_to_cut(self._turns, room)
        if cut is None:
            return
        task, older = self._turns[0], self._turns[1:cut]
        key = f"{self.key}/{self._calls}/summary"
        summary = await summarise(self.attempt, key, self.model, [spelled(turn) for turn in older])
        self._turns = [
            task,
            UserTurn(material("summary of your work so far", summary)),
            *self._turns[cut:],
        ]

    async def _read(self, turn: ModelTurn, key: str) -> Json:
        reading = await asyncio.to_thread(read_answer, turn.text, self.accepted or self.schema)
        if fault := self.check(reading.value):
            raise OffSchema(fault)
        if reading.unwrapped:
            await self._note("agent.output_unwrapped", key)
        if reading.repaired:
            await self._note("agent.output_repaired", key)
        restored: Json = self.restore(reading.value)
        return restored

    async def _correct(self, error: UnusableAnswer, key: str) -> None:
        if self._corrections == MOST_CORRECTIONS:
            raise ModelError(
                f"the model's answer for the step {self.name} was still unusable after "
                f"{MOST_CORRECTIONS} corrections ({str(error)[:200]})",
                remedy="Retry, or ask an admin for a model that follows a JSON schema better.",
            ) from error
        self._corrections += 1
        kind = "agent.json_parse_retry" if isinstance(error, NotJson) else "agent.schema_correction"
        await self._note(kind, key, str(error))
        self.add(
            UserTurn(f"That answer cannot be used. {error}\nGive the whole JSON object again.")
        )

    async def _note(self, kind: str, key: str, error: str = "") -> None:
        details = {"step": self.name, "call": key} | ({"error": error} if error else {})
        await self.attempt.write(_note_once, self.attempt.log, kind, details)


def _note_once(desk: Desk, tx: Transaction, log: str, kind: str, details: Json) -> None:
    # A resumed mission reads its recorded answers again, and must not log them twice.
    if all(tx.load_json(event.blob) != details for event in tx.events.all(log=log, kind=kind)):
        record(tx, log, kind, details)
        if "error" in details:
            notice(tx, log, "low", "The model's answer had to be corrected.")
