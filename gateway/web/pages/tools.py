"""Tools: what is available and why not, recent calls, and trying one."""

import json

from core.base.errors import Refusal
from core.base.json_schema import schema_errors
from core.contracts.context import AppContext
from core.contracts.tools import Tool
from core.models.parsing import NotJson, load_json
from core.records.visibility import viewer_of
from core.services.tool_call import start_tool_call
from gateway.web.listing import Paged, line_of, paged, window_of
from gateway.web.pages.chat import uploaded_files
from gateway.web.visit import Answer, Page, Redirect, Visit, not_found
from storage.queries.pages import tool_calls_page
from storage.transaction import Transaction

_BLANKS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": [], "object": {}}


def _calls(ctx: AppContext, tx: Transaction, visit: Visit, tool: str = "") -> Paged:
    rows = tool_calls_page(tx, viewer_of(visit.person), window_of(visit), tool=tool)
    return paged(visit, rows, lambda call: (call, line_of(tx, call.mission_id)))


async def index(visit: Visit) -> Answer:
    tools = await visit.ctx.services.tools.all()
    values = {
        "tools": sorted(tools.values(), key=lambda tool: (bool(tool.unavailable), tool.name)),
        "problems": visit.gateway.toolbox.problems,
        "page": await visit.ctx.read(_calls, visit),
    }
    return Page("tools.html", values)


async def _tool(visit: Visit) -> Tool:
    tool = await visit.ctx.services.tools.get(visit.part("tool"))
    if tool is None:
        raise not_found("such tool")
    return tool


async def show(visit: Visit) -> Answer:
    tool = await _tool(visit)
    described = tool.arguments.get("properties", {})
    arguments = {name: s if isinstance(s, dict) else {} for name, s in described.items()}
    required = tool.arguments.get("required", [])
    blank = {name: _BLANKS.get(str(arguments.get(name, {}).get("type"))) for name in required}
    values = {
        "tool": tool,
        "arguments": arguments,
        "required": required,
        "blank": json.dumps(blank, indent=2),
        "page": await visit.ctx.read(_calls, visit, tool.name),
    }
    return Page("tool.html", values)


async def call(visit: Visit) -> Answer:
    tool = await _tool(visit)
    try:
        arguments = load_json(visit.typed("arguments"))
    except NotJson as error:
        raise Refusal(f"The arguments are not JSON. {error}") from error
    if errors := schema_errors(arguments, {**tool.arguments, "type": "object"}):
        raise Refusal(f"The arguments do not fit: {'; '.join(errors[:3])}")
    files = await uploaded_files(visit)
    mission = await visit.ctx.write(start_tool_call, visit.actor, tool.name, arguments, files)
    return Redirect(f"/missions/{mission.id}")
