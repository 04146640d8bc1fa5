"""The tool with which an agent hands parts of its task to child missions."""

from core.base.codec import Json
from core.contracts.tools import MOST_CHILDREN, Tool, ToolContext


def delegate() -> Tool:
    async def run(context: ToolContext, arguments: Json) -> Json:
        return {"results": await context.delegate(arguments["tasks"])}

    task = {
        "type": "object",
        "properties": {
            "objective": {"type": "string", "minLength": 1, "maxLength": 8000},
            "tools": {"type": "array", "items": {"type": "string"}},
        },
        "required": ["objective"],
        "additionalProperties": False,
    }
    return Tool(
        name="delegate",
        description=(
            f"Hand up to {MOST_CHILDREN} independent parts of a large task to colleagues who work "
            "side by side, and get their reports. They see none of your work, so make each "
            "objective complete. They have your tools, or those of them that you list."
        ),
        arguments={
            "type": "object",
            "properties": {
                "tasks": {"type": "array", "items": task, "minItems": 1, "maxItems": MOST_CHILDREN}
            },
            "required": ["tasks"],
            "additionalProperties": False,
        },
        result={"type": "object", "required": ["results"]},
        run=run,
        repeatable=True,
    )
