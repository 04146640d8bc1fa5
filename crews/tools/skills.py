"""`skill_read`: a skill's instructions, or one of its files."""

from core.base.codec import Json
from core.base.errors import Refusal
from core.contracts.skills import SKILL_TOOL
from core.contracts.tools import Tool, ToolContext, ToolFailed
from crews.tools.schemas import (
    STRING,
    arguments_of,
    object_of,
    text_up_to,
)


def skill_read() -> Tool:
    async def run(context: ToolContext, arguments: Json) -> Json:
        try:
            return await context.read_skill(arguments["name"], arguments.get("file", ""))
        except Refusal as refusal:
            raise ToolFailed(str(refusal)) from refusal

    return Tool(
        name=SKILL_TOOL,
        description="Load the instructions of one of the team's skills, or a file that they name.",
        arguments=arguments_of(
            name=text_up_to(200),
            file={
                "type": "string",
                "maxLength": 500,
                "description": "A path inside the skill. Leave out for the instructions.",
            },
            optional=["file"],
        ),
        result=object_of(text=STRING, files={"type": "array"}),
        run=run,
        repeatable=True,
        timeout=30,
    )
