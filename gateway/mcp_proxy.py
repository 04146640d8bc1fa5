"""The MCP proxy: the tools of `tools.mcp` for any MCP client, under the team's rules."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from core.base.codec import Json
from core.base.errors import Refusal
from core.contracts.context import AppContext
from core.contracts.section import parse_duration
from core.services.proxy_calls import (
    PATIENCE,
    Caller,
    await_call,
    checked_call,
    offered_tools,
    own_call,
    release,
    start_or_join,
    withdraw_call,
)
from core.services.proxy_results import error_result, hand_over, pending_result, result_of
from storage.statuses import LIVE, MissionStatus
from storage.tables.missions import Mission
from storage.transaction import Transaction

Request = ServerRequestContext[Any]

INSTRUCTIONS = (
    "These tools run under the team's rules, and some calls wait for a person's approval. If a "
    "result says that the call is pending, call the same tool again with the same arguments: that "
    "goes on waiting, and never runs it twice. Do not try another way to the same end."
)
_TASKS = "io.modelcontextprotocol/tasks"
NO_GATEWAY = "No gateway is running, so the card waits until someone starts `countersign run`."
_POLL_MILLISECONDS = 2000


@dataclass(frozen=True, kw_only=True)
class Visit:
    """What a transport knows of one request."""

    caller: Caller
    hold: float
    given_up: asyncio.Event
    """Ends the wait. The result is then kept for the next request."""
    runs_here: bool = True
    no_gateway: Callable[[], bool] = lambda: False


class _TaskParams(types.RequestParams):
    task_id: str


def seconds_to_hold(text: str | None) -> float:
    """Raises `ValueError`."""
    return PATIENCE if text is None else parse_duration(text).total_seconds()


def client_name(request: Request) -> str:
    known = request.session.client_params
    return known.client_info.name if known else ""


def build_proxy(ctx: AppContext, visit_of: Callable[[Request], Awaitable[Visit]]) -> Server[Any]:
    async def list_tools(request: Request, params: object) -> types.ListToolsResult:
        listed = [tool.listing for tool in await offered_tools(ctx)]
        return types.ListToolsResult(tools=[types.Tool.model_validate(one) for one in listed])

    async def call_tool(
        request: Request, params: types.CallToolRequestParams
    ) -> types.CallToolResult | Json:
        try:
            return await _call(ctx, request, await visit_of(request), params)
        except Refusal as refusal:
            return types.CallToolResult.model_validate(error_result(str(refusal)))

    async def get_task(request: Request, params: _TaskParams) -> Json:
        with _as_invalid_params():
            caller = (await visit_of(request)).caller
            return await ctx.write_about(caller.id, _task_state, caller, params.task_id)

    async def update_task(request: Request, params: _TaskParams) -> Json:
        """A task of ours never asks its client for input, so there is none to take."""
        caller = (await visit_of(request)).caller
        with _as_invalid_params():
            await ctx.db.read(lambda tx: own_call(tx, caller, params.task_id))
        return {"resultType": "complete"}

    async def cancel_task(request: Request, params: _TaskParams) -> Json:
        with _as_invalid_params():
            await ctx.write(withdraw_call, (await visit_of(request)).caller, params.task_id)
        return {"resultType": "complete"}

    server: Server[Any] = Server(
        "countersign",
        version=version("countersign-gateway"),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        # Nothing here goes by Mcp-Param headers, and checking them would list all tools each time.
        get_tool_input_schema=lambda name: None,
    )
    server.extensions[_TASKS] = {}
    server.add_request_handler("tools/call", types.CallToolRequestParams, call_tool)
    server.add_request_handler("tasks/get", _TaskParams, get_task)
    server.add_request_handler("tasks/update", _TaskParams, update_task)
    server.add_request_handler("tasks/cancel", _TaskParams, cancel_task)
    return server


async def serve_on_stdio(server: Server[Any]) -> None:
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


async def _call(
    ctx: AppContext, request: Request, visit: Visit, params: types.CallToolRequestParams
) -> types.CallToolResult | Json:
    call = await checked_call(ctx, visit.caller, params.name, params.arguments or {})
    as_task = _takes_tasks(request)
    report = request.session.report_progress if "progress_token" in (request.meta or {}) else None
    result = None
    while result is None:
        mission_id = await ctx.write_about(
            visit.caller.id, start_or_join, call, here=visit.runs_here
        )
        hold = 0 if as_task else visit.hold
        if await await_call(ctx, mission_id, hold, visit.given_up, report):
            result = await ctx.write_about(mission_id, hand_over, call, mission_id)
        elif as_task:
            return await ctx.read(_new_task, mission_id)
        else:
            result = await ctx.read(pending_result, mission_id)
            if visit.no_gateway():
                result["content"].append({"type": "text", "text": NO_GATEWAY})
    return types.CallToolResult.model_validate(result)


def _takes_tasks(request: Request) -> bool:
    declared = request.session.client_capabilities
    modern = request.protocol_version in MODERN_PROTOCOL_VERSIONS
    return modern and declared is not None and _TASKS in (declared.extensions or {})


def _task(task_id: str, mission: Mission) -> Json:
    return {
        "taskId": task_id,
        "status": "working",
        "createdAt": mission.created_at.isoformat(),
        "lastUpdatedAt": (mission.ended_at or mission.created_at).isoformat(),
        "ttlMs": None,
        "pollIntervalMs": _POLL_MILLISECONDS,
    }


def _new_task(ctx: AppContext, tx: Transaction, mission_id: str) -> Json:
    return {"resultType": "task"} | _task(mission_id, tx.missions.need(mission_id))


def _task_state(ctx: AppContext, tx: Transaction, caller: Caller, task_id: str) -> Json:
    mission = own_call(tx, caller, task_id)
    task = {"resultType": "complete"} | _task(task_id, mission)
    if mission.status == MissionStatus.WAITING_APPROVAL:
        return task | {"statusMessage": "Waiting for the team's decision."}
    if mission.status in LIVE:
        return task
    release(tx, task_id)
    result: Json = {"resultType": "complete"} | result_of(ctx, tx, mission)
    if mission.status == MissionStatus.CANCELLED:
        return task | {"status": "cancelled", "statusMessage": result["content"][0]["text"]}
    return task | {"status": "completed", "result": result}


@contextmanager
def _as_invalid_params() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise MCPError(types.INVALID_PARAMS, str(refusal)) from refusal
