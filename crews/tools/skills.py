"""`skill_read`: a skill's instructions, or one of its files."""

from core.base.codec import Json
from core.base.errors import Refusal
from core.contracts.skills import SKILL_TOOL
from core.contracts.tools import Tool, ToolContext, ToolFailed


def skill_read() -> Tool:
    async def run(context: ToolContext, arguments: Json) -> Json:
        try:
            return await context.read_skill(arguments["name"], arguments.get("file", ""))
        except Refusal as refusal:
            raise ToolFailed(str(refusal)) from refusal

    return Tool(
        name=SKILL_TOOL,
        description="Load the instructions of one of the team's skills, or a file that they name.",
        arguments={
            "type": "object",
            "properties": {
                "name": {"type": "string", "minLength": 1, "maxLength": 200},
                "file": {
                    "type": "string",
                    "maxLength": 500,
                    "description": "A path inside the skill. Leave out for the instructions.",
                },
            },
            "required": ["name"],
            "additionalProperties": False,
        },
        result={
            "type": "object",
            "properties": {"text": {"type": "string"}, "files": {"type": "array"}},
            "required": ["text", "files"],
        },
        run=run,
        repeatable=True,
        timeout=30,
    )
