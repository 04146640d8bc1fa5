"""`mission_search`: what was asked and handed over before."""

from core.base.codec import Json
from core.base.errors import Refusal
from core.contracts.tools import Tool, ToolContext, ToolFailed
from crews.tools.schemas import (
    STRING,
    arguments_of,
    object_of,
    text_up_to,
)


def mission_search() -> Tool:
    async def run(context: ToolContext, arguments: Json) -> Json:
        try:
            missions = await context.search_missions(arguments["query"])
        except Refusal as refusal:
            raise ToolFailed(str(refusal)) from refusal
        note = "" if missions else "Nothing visible here has all of these words. Try fewer."
        return {"missions": missions, "note": note}

    return Tool(
        name="mission_search",
        description="Search the team's earlier requests and results. Give two or three telling "
        "words, such as a name or an order number: all of them must occur. Newest first.",
        arguments=arguments_of(query=text_up_to(2000)),
        result=object_of(missions={"type": "array"}, note=STRING),
        run=run,
        repeatable=True,
        timeout=30,
    )
