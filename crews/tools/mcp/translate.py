"""An MCP server's tools and results, in our terms."""

import asyncio
import base64
import binascii
import hashlib
import json
import mimetypes
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence

import jsonschema
from mcp import types

from core.base.codec import Json
from core.base.files import File
from core.contracts.server_tools import STORED_FILE, Progress, ServerTool, bytes_in
from core.contracts.tools import Tool, ToolContext, ToolFailed
from crews.tools.schemas import STRING, array_of, object_of
from crews.tools.settings import MCP_SEPARATOR, MCP_START_SECONDS, McpServer

MAX_TEXT = 1_000_000
MAX_FILES_MB = 20
_MAX_NAME = 64
_PROTOCOL_KEYS = "io.modelcontextprotocol/"

Call = Callable[[ToolContext, str, Json], Awaitable[Json]]
Relay = Callable[[ToolContext, str, Json, Progress], Awaitable[Json]]

_RESULT = object_of(text=STRING, data={}, files=array_of(STRING), optional=["data", "files"])


def tool_name(server: str, tool: str) -> str:
    """A name that model servers accept and that Python code can call."""
    name = server + MCP_SEPARATOR + re.sub(r"[^A-Za-z0-9_]", "_", tool)
    if len(name) <= _MAX_NAME:
        return name
    return f"{name[: _MAX_NAME - 7]}_{hashlib.sha256(tool.encode()).hexdigest()[:6]}"


def as_tools(
    server: str, settings: McpServer, listed: Sequence[types.Tool], call: Call, relay: Relay
) -> tuple[dict[str, Tool], list[str]]:
    """The tools, and a problem for each that is left out."""
    tools: dict[str, Tool] = {}
    problems = []
    for theirs in listed:
        name = tool_name(server, theirs.name)
        fault = f"{name} is taken" if name in tools else _fault(theirs)
        if fault:
            problems.append(f"The MCP server {server}: {theirs.name!r} is left out, as {fault}.")
        else:
            tools[name] = _as_tool(name, theirs, settings, call, relay)
    return tools, problems


def _as_tool(name: str, theirs: types.Tool, settings: McpServer, call: Call, relay: Relay) -> Tool:
    async def run(context: ToolContext, arguments: Json) -> Json:
        return await call(context, theirs.name, arguments)

    async def relayed(context: ToolContext, arguments: Json, progress: Progress) -> Json:
        return await relay(context, theirs.name, arguments, progress)

    # How the server runs a call as a task is between it and us.
    listing = theirs.model_dump(
        mode="json", by_alias=True, exclude_none=True, exclude={"execution"}
    )
    return ServerTool(
        listing=listing | {"name": name},
        relay=relayed,
        name=name,
        description=(theirs.description or theirs.title or theirs.name)[:4000],
        arguments=theirs.input_schema,
        result=_RESULT,
        run=run,
        # A server's own hints that a tool is harmless are not trusted.
        gated=True,
        repeatable=theirs.name in settings.repeatable or name in settings.repeatable,
        timeout=settings.timeout.total_seconds() + 2 * MCP_START_SECONDS,
    )


def _fault(theirs: types.Tool) -> str:
    if theirs.execution and theirs.execution.task_support == "required":
        return "it runs only as a task"
    return _schema_fault(theirs.input_schema)


def _schema_fault(schema: Json) -> str:
    try:
        jsonschema.validators.validator_for(schema).check_schema(schema)
    except jsonschema.SchemaError as error:
        return f"its schema is not valid ({error.message[:200]})"
    # A validator would fetch such an address, past the network rules.
    if any(not reference.startswith("#") for reference in _references(schema)):
        return "its schema refers to another document"
    return ""


def _references(part: object) -> Iterator[str]:
    if isinstance(part, dict):
        for key, value in part.items():
            if key in ("$ref", "$dynamicRef") and isinstance(value, str):
                yield value
            yield from _references(value)
    elif isinstance(part, list):
        for value in part:
            yield from _references(value)


def text_of(answer: types.CallToolResult) -> str:
    parts = []
    for block in answer.content:
        match block:
            case types.TextContent(text=text):
                parts.append(text)
            case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
                parts.append(text)
            case types.ResourceLink(name=name, uri=uri):
                parts.append(f"{name}: {uri}")
    return "\n".join(parts)


async def as_result(context: ToolContext, tool: str, answer: types.CallToolResult) -> Json:
    result, files = await asyncio.to_thread(_unpack, tool, answer)
    if files:
        result["files"] = [await context.add_file(file) for file in files]
    return result


async def as_relayed(context: ToolContext, tool: str, answer: types.CallToolResult) -> Json:
    """The server's own result. Its bytes become files, which masking must not take for text."""
    _, files = await asyncio.to_thread(_unpack, tool, answer)
    result = answer.model_dump(
        mode="json", by_alias=True, exclude_none=True, exclude={"result_type"}
    )
    # These describe the server's connection to us.
    theirs = result.pop("_meta", {}).items()
    if meta := {key: value for key, value in theirs if not key.startswith(_PROTOCOL_KEYS)}:
        result["_meta"] = meta
    places = filter(None, map(bytes_in, result["content"]))
    for (holder, key), file in zip(places, files, strict=True):
        holder |= {key: "", STORED_FILE: await context.add_file(file)}
    return result


def _unpack(tool: str, answer: types.CallToolResult) -> tuple[Json, list[File]]:
    result: Json = {"text": text_of(answer)}
    if answer.structured_content is not None:
        result["data"] = answer.structured_content
    if len(json.dumps(result, ensure_ascii=False)) > MAX_TEXT:
        raise ToolFailed(f"{tool} ran, but returned over {MAX_TEXT:,} characters. Ask for less.")
    try:
        files = list(_files(tool, answer))
    except binascii.Error as error:
        raise ToolFailed(f"{tool} ran, but a file that it returned is damaged.") from error
    if sum(len(file.data) for file in files) > MAX_FILES_MB << 20:
        raise ToolFailed(
            f"{tool} ran, but returned over {MAX_FILES_MB} MiB of files. Ask for less."
        )
    return result, files


def _files(tool: str, answer: types.CallToolResult) -> Iterator[File]:
    for block in answer.content:
        match block:
            case types.ImageContent() | types.AudioContent():
                encoded, media_type = block.data, block.mime_type
            case types.EmbeddedResource(resource=types.BlobResourceContents() as resource):
                encoded = resource.blob
                media_type = resource.mime_type or "application/octet-stream"
            case _:
                continue
        name = re.sub(r"\W", "_", tool) + (mimetypes.guess_extension(media_type) or ".bin")
        yield File(name, media_type, base64.b64decode(encoded))
