"""Tools that answer from a record or from made-up data, and reach nothing outside."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, replace

from core.desk import Tools
from core.models.contract import Json
from core.tools.contract import Tool, ToolContext

SELF_CONTAINED = ("deadline_create", "document_extract", "trade_journal", "trade_ticket")
"""They compute from what their context gives them, so on a stage they can really run."""

Answer = Callable[[str, ToolContext, Json], Awaitable[Json]]


@dataclass(frozen=True)
class StandIns:
    """No call needs an approval or a working provider, because none has an effect."""

    answer: Answer
    names: Collection[str]
    """Those that a step with every tool is offered."""
    real: Tools | None = None
    """Where the descriptions and schemas come from. Only a model that is asked needs them."""

    async def get(self, name: str) -> Tool:
        async def run(context: ToolContext, arguments: Json) -> Json:
            return await self.answer(name, context, arguments)

        bare = Tool(name=name, description=name, arguments={"type": "object"}, result={}, run=run)
        if self.real is None or (real := await self.real.get(name)) is None:
            return bare
        return replace(bare, description=real.description, arguments=real.arguments)

    async def all(self) -> Mapping[str, Tool]:
        return {name: await self.get(name) for name in self.names}


async def compute(real: Tools, name: str, context: ToolContext, arguments: Json) -> Json | None:
    """None for a tool that would have to reach outside."""
    tool = await real.get(name) if name in SELF_CONTAINED else None
    return await tool.run(context, arguments) if tool else None
