"""The tools whose work core does: the team's state, search, skills and delegation."""

from core.base.codec import Json
from core.contracts.skills import SKILL_TOOL
from core.contracts.tools import MOST_CHILDREN, Tool, ToolContext
from core.engine.tools.delegation import run_children
from core.engine.tools.services import load_skill, read_team_state, search_missions
from crews.tools.schemas import STRING, arguments_of, array_of, object_of, text_up_to


def team_state() -> Tool:
    async def run(context: ToolContext, arguments: Json) -> Json:
        return await context.use(read_team_state)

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


def mission_search() -> Tool:
    async def run(context: ToolContext, arguments: Json) -> Json:
        return await context.use(search_missions, arguments["query"])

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


def skill_read() -> Tool:
    async def run(context: ToolContext, arguments: Json) -> Json:
        return await context.use(load_skill, arguments["name"], arguments.get("file", ""))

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


def delegate() -> Tool:
    async def run(context: ToolContext, arguments: Json) -> Json:
        return {"results": await context.use(run_children, arguments["tasks"])}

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
