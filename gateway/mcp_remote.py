"""`countersign mcp` on a machine with no home folder: each request goes on to a gateway."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from string import punctuation
from typing import Any
from urllib.parse import quote, urlencode

import httpx2
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError
from pydantic import TypeAdapter, ValidationError

from core.base.errors import BadSetting, Refusal
from core.services.approval_requests import ApprovalRequest
from core.services.approvals import Answer
from core.services.proxy_results import error_result
from gateway.client import BadVariables, remote_client
from gateway.mcp_proxy import INSTRUCTIONS, Request, serve_on_stdio
from gateway.mcp_server import serve_requests

# It needs no handshake, so each request stands alone and none minds the gateway's restart.
_PROTOCOL = "2026-07-28"
_CALL_AGAIN = (
    "If the call arrived, it is pending there or has run. Call the same tool again with the same "
    "arguments to join it."
)


@dataclass(frozen=True)
class Remote:
    url: str
    token: str = field(repr=False)

    def client(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {self.token}"},
            timeout=httpx2.Timeout(10, read=330),
            limits=httpx2.Limits(max_connections=None),
        )

    def no_answer(self, cause: BaseException | str) -> str:
        said = str(cause).rstrip(".") or type(cause).__name__
        return f"The gateway at {self.url} gave no result: {said}."


def remote_gateway() -> Remote | None:
    try:
        client = remote_client()
    except BadVariables as error:
        raise BadSetting(str(error)) from error
    return Remote(client.url.rstrip("/"), client.token) if client else None


def _cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


async def serve_remote_proxy(remote: Remote, to: str | None, hold: float) -> None:
    query = urlencode({"hold": f"{hold:f}s"} | ({} if to is None else {"to": to}))

    @asynccontextmanager
    async def gateway(request: Request) -> AsyncIterator[Client]:
        known = request.session.client_params
        transport = streamable_http_client(f"{remote.url}/mcp?{query}", http_client=http)
        try:
            async with Client(
                transport,
                mode=_PROTOCOL,
                client_info=known.client_info if known else None,
                validate_tool_results=False,
                cache=None,
            ) as client:
                yield client
        except Exception as error:
            cause = _cause(error)
            if isinstance(cause, MCPError) and cause.code == types.INVALID_REQUEST:
                raise cause from None
            raise MCPError(types.INTERNAL_ERROR, remote.no_answer(cause)) from error

    async def list_tools(request: Request, params: object) -> types.ListToolsResult:
        async with gateway(request) as client:
            return types.ListToolsResult(tools=(await client.list_tools()).tools)

    async def call_tool(
        request: Request, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        report = (
            request.session.report_progress if "progress_token" in (request.meta or {}) else None
        )
        try:
            async with gateway(request) as client:
                return await client.call_tool(
                    params.name, params.arguments, progress_callback=report
                )
        except MCPError as error:
            advice = "" if error.code == types.INVALID_REQUEST else _CALL_AGAIN
            return types.CallToolResult.model_validate(error_result(str(error), advice))

    server: Server[Any] = Server(
        "countersign",
        version=version("countersign-gateway"),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    async with remote.client() as http:
        await serve_on_stdio(server)


class _RemoteApprovals:
    def __init__(self, remote: Remote, http: httpx2.AsyncClient) -> None:
        self._remote = remote
        self._http = http

    async def ask(self, wanted: ApprovalRequest, key: str | None) -> str:
        body = {"to": wanted.to, "title": wanted.title, "body": wanted.body}
        # A header takes no line breaks and only ASCII.
        headers = {} if key is None else {"Idempotency-Key": quote(key, safe=punctuation)}
        return (await self._send("POST", "", json=body, headers=headers)).id

    async def check(self, approval_id: str, seconds: float) -> Answer:
        return await self._send("GET", _path_of(approval_id), params={"wait": seconds})

    async def withdraw(self, approval_id: str) -> Answer:
        return await self._send("DELETE", _path_of(approval_id))

    async def _send(self, method: str, path: str, **given: Any) -> Answer:
        url = f"{self._remote.url}/api/v1/approvals{path}"
        try:
            response = await self._http.request(method, url, **given)
        except httpx2.HTTPError as error:
            raise Refusal(f"{self._remote.no_answer(error)} Try again.") from error
        try:
            if response.is_success:
                return TypeAdapter(Answer).validate_json(response.content)
            raise Refusal(TypeAdapter(_Problem).validate_json(response.content).detail)
        except ValidationError as error:
            cause = f"status {response.status_code}, and not in the form of its API"
            raise Refusal(f"{self._remote.no_answer(cause)} Check COUNTERSIGN_URL.") from error


@dataclass(frozen=True)
class _Problem:
    detail: str


def _path_of(approval_id: str) -> str:
    if not approval_id.isalnum():
        raise Refusal("There is no approval with that id that you may see.")
    return f"/{approval_id}"


async def serve_remote_requests(remote: Remote) -> None:
    async with remote.client() as http:
        await serve_requests(_RemoteApprovals(remote, http))
