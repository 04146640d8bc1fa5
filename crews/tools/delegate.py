"""The tool with which an agent hands parts of its task to child missions."""

from core.base.codec import Json
from core.contracts.tools import MOST_CHILDREN, Tool, ToolContext
from crews.tools.schemas import (
    STRING,
    arguments_of,
    array_of,
    text_up_to,
)


def delegate() -> Tool:
    async def run(context: ToolContext, arguments: Json) -> Json:
        return {"results": await context.delegate(arguments["tasks"])}

    task = arguments_of(objective=text_up_to(8000), tools=array_of(STRING), optional=["tools"])
    return Tool(
        name="delegate",
        description=(
            f"Hand up to {MOST_CHILDREN} independent parts of a large task to colleagues who work "
            "side by side, and get their reports. They see none of your work, so make each "
            "objective complete. They have your tools, or those of them that you list."
        ),
        arguments=arguments_of(
            tasks={"type": "array", "items": task, "minItems": 1, "maxItems": MOST_CHILDREN}
        ),
        result={"type": "object", "required": ["results"]},
        run=run,
        repeatable=True,
    )
