"""Tools: what is available and why not, recent calls, and trying one."""

import json

from core.base.errors import Refusal
from core.base.json_schema import schema_errors
from core.contracts.context import AppContext
from core.contracts.tools import Tool
from core.models.parsing import NotJson, load_json
from core.services.tool_call import start_tool_call
from gateway.web.handlers import Answer, Page, PageRequest, Redirect, not_found
from gateway.web.listing import Paged, mission_line, paged, window_of
from gateway.web.pages.chat import uploaded_files
from storage.queries.pages import tool_calls_page
from storage.transaction import Transaction

_BLANKS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": [], "object": {}}


def _calls(ctx: AppContext, tx: Transaction, request: PageRequest, tool: str = "") -> Paged:
    rows = tool_calls_page(tx, request.viewer, window_of(request), tool=tool)
    return paged(request, rows, lambda call: (call, mission_line(tx, call.mission_id)))


async def index(request: PageRequest) -> Answer:
    tools = await request.ctx.services.tools.all()
    values = {
        "tools": sorted(tools.values(), key=lambda tool: (bool(tool.unavailable), tool.name)),
        "problems": request.gateway.toolbox.problems,
        "page": await request.ctx.read(_calls, request),
    }
    return Page("tools.html", values)


async def _tool(request: PageRequest) -> Tool:
    tool = await request.ctx.services.tools.get(request.path("tool"))
    if tool is None:
        raise not_found("tool")
    return tool


async def show(request: PageRequest) -> Answer:
    tool = await _tool(request)
    described = tool.arguments.get("properties", {})
    arguments = {name: s if isinstance(s, dict) else {} for name, s in described.items()}
    required = tool.arguments.get("required", [])
    blank = {name: _BLANKS.get(str(arguments.get(name, {}).get("type"))) for name in required}
    values = {
        "tool": tool,
        "arguments": arguments,
        "required": required,
        "blank": json.dumps(blank, indent=2),
        "page": await request.ctx.read(_calls, request, tool.name),
    }
    return Page("tool.html", values)


async def call(request: PageRequest) -> Answer:
    tool = await _tool(request)
    try:
        arguments = load_json(request.posted("arguments"))
    except NotJson as error:
        raise Refusal(f"The arguments are not JSON. {error}") from error
    if errors := schema_errors(arguments, {**tool.arguments, "type": "object"}):
        raise Refusal(f"The arguments do not fit: {'; '.join(errors[:3])}")
    files = await uploaded_files(request)
    mission = await request.ctx.write(start_tool_call, request.actor, tool.name, arguments, files)
    return Redirect(f"/missions/{mission.id}")
