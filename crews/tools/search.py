"""`mission_search`: what was asked and handed over before."""

from core.base.codec import Json
from core.base.errors import Refusal
from core.contracts.tools import Tool, ToolContext, ToolFailed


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
        arguments={
            "type": "object",
            "properties": {"query": {"type": "string", "minLength": 1, "maxLength": 2000}},
            "required": ["query"],
            "additionalProperties": False,
        },
        result={
            "type": "object",
            "properties": {"missions": {"type": "array"}, "note": {"type": "string"}},
            "required": ["missions", "note"],
        },
        run=run,
        repeatable=True,
        timeout=30,
    )
