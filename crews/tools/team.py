"""`team_state`: what the team has open, for a briefing."""

from core.base.codec import Json
from core.contracts.tools import Tool, ToolContext
from crews.tools.schemas import (
    arguments_of,
)


def team_state() -> Tool:
    async def run(context: ToolContext, arguments: Json) -> Json:
        return await context.team_state()

    return Tool(
        name="team_state",
        description="The team's open approvals, its deadlines, and yesterday's missions and spend.",
        arguments=arguments_of(),
        result={"type": "object"},
        run=run,
        repeatable=True,
        reads_state=True,
        timeout=30,
    )
