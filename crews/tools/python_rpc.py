"""`python_rpc`: Python in the Monty interpreter, whose only way out is the step's other tools."""

import asyncio
import importlib
import math
import re
from datetime import date, time
from functools import partial
from typing import TYPE_CHECKING, Any

from core.base.codec import Json
from core.contracts.tools import Tool, ToolContext, ToolFailed
from crews.tools.schemas import STRING, arguments_of, object_of, text_up_to

if TYPE_CHECKING:
    from pydantic_monty import AsyncFunctionSnapshot, AsyncMontySession, CollectString
    from pydantic_monty import ExternalSettledResult as Answer

NAME = "python_rpc"
MAX_CODE = 100_000
MAX_MEMORY_MB = 128
MAX_OUTPUT = 64 << 10
MAX_VALUE = 1_000_000
MAX_CALLS = 50


def python_rpc(*, seconds: float = 10) -> Tool:
    """`seconds` caps the code's own running time. Time inside other tools is not counted."""
    return Tool(
        name=NAME,
        description=(
            "Run Python to calculate or to combine tool calls. The last expression is the result. "
            "This step's tools that need no approval are functions with keyword arguments that "
            "return a dict, or raise RuntimeError. No files, network or packages; json, re, math, "
            f"datetime, decimal, statistics, csv and collections exist. Limits: {seconds:g} s, "
            f"{MAX_CALLS} tool calls."
        ),
        arguments=arguments_of(code=text_up_to(MAX_CODE)),
        result=object_of(result={}, output=STRING),
        run=partial(_run, seconds),
        repeatable=True,
        timeout=300,
    )


async def _run(seconds: float, context: ToolContext, arguments: Json) -> Json:
    code = arguments["code"]
    if re.search(r"[\ud800-\udfff]", code):
        raise ToolFailed("The code holds half of a Unicode character. Write it whole, or escaped.")
    await asyncio.to_thread(importlib.import_module, "pydantic_monty")
    from pydantic_monty import (
        AsyncMonty,
        CollectString,
        MontyError,
        MontyRuntimeError,
        MontySyntaxError,
    )

    printed = CollectString(max_bytes=MAX_OUTPUT)
    try:
        async with (
            AsyncMonty(max_processes=1) as pool,
            pool.checkout(
                limits={"max_feed_duration_secs": seconds, "max_memory": MAX_MEMORY_MB << 20},
                os_policy={
                    "datetime": context.now,
                    "timezone": context.timezone.key,
                    "sleep": "zero",
                    # Code that runs again after a pause should ask for the same calls again.
                    "random_start": {"seed": f"{context.mission} {code}"},
                },
            ) as session,
        ):
            value = await _drive(session, context, code, printed)
    except MontyError as error:
        reason = str(error)
        if isinstance(error, MontyRuntimeError | MontySyntaxError):
            reason = error.display()
        raise ToolFailed(_failure(reason, printed.output, seconds)) from error
    try:
        return {"result": await asyncio.to_thread(_plain, value), "output": printed.output}
    except ValueError as error:
        raise ToolFailed(f"The code ran, but its result is {error}. Return less.") from error


async def _drive(
    session: "AsyncMontySession", context: ToolContext, code: str, printed: "CollectString"
) -> object:
    """Answer the interpreter's calls one by one, in this task.

    Left to itself, Monty would turn the signal that pauses a mission into an exception that the
    code can catch.
    """
    from pydantic_monty import AsyncFunctionSnapshot, AsyncFutureSnapshot, MontyComplete

    tools = {name: _placeholder(name) for name in context.callable_tools if name != NAME}
    gathers = re.search(r"\b(gather|create_task)\b", code) is not None
    awaited: dict[int, Answer] = {}
    calls = 0
    state = await session.feed_start(code, external_lookup=tools, print_callback=printed)
    while not isinstance(state, MontyComplete):
        if isinstance(state, AsyncFutureSnapshot):
            state = await state.resume({id: awaited.pop(id) for id in state.pending_call_ids})
        elif isinstance(state, AsyncFunctionSnapshot) and _is_tool(state, tools):
            calls += 1
            if calls > MAX_CALLS:
                raise ToolFailed(f"The code was stopped after {MAX_CALLS} tool calls. Make fewer.")
            answer = await _call(context, state)
            if state.allow_eager_await or gathers:
                awaited[state.call_id] = answer
                state = await state.resume({"future": ...})
            else:
                state = await state.resume(answer)
        else:
            state = await state.resume_auto()
    return state.output


def _placeholder(name: str) -> object:
    """Lets the code pass a tool around as a value. Monty reports a call of it under `name`."""

    def tool() -> None: ...

    tool.__name__ = name
    return tool


def _is_tool(call: "AsyncFunctionSnapshot", tools: dict[str, object]) -> bool:
    return not call.is_os_function and call.function_name in tools


async def _call(context: ToolContext, call: "AsyncFunctionSnapshot") -> "Answer":
    name = call.function_name
    match call.args:
        case ():
            given = call.kwargs
        case (dict() as first,):
            given = first | call.kwargs
        case _:
            return {"exception": TypeError(f"{name} takes keyword arguments only")}
    try:
        arguments = await asyncio.to_thread(_plain, given)
    except ValueError as error:
        return {"exception": ValueError(f"the arguments of {name} are {error}")}
    try:
        return {"return_value": await context.call_tool(name, arguments)}
    except ToolFailed as error:
        return {"exception": RuntimeError(f"{name} failed: {error}")}


def _plain(value: object) -> Any:
    """As JSON data. It counts as it goes, since a list that repeats one part is huge as text."""
    room = MAX_VALUE

    def convert(item: object, depth: int) -> Any:
        nonlocal room
        if depth > 50:
            raise ValueError("nested more than 50 deep")
        if isinstance(item, dict):
            plain: Any = {
                str(convert(k, depth + 1)): convert(v, depth + 1) for k, v in item.items()
            }
        elif isinstance(item, list | tuple | set | frozenset):
            plain = [convert(part, depth + 1) for part in item]
        else:
            plain = _scalar(item)
        room -= 2 if isinstance(plain, dict | list) else len(str(plain)) + 1
        if room < 0:
            raise ValueError(f"longer than {MAX_VALUE:,} characters")
        return plain

    return convert(value, 0)


def _scalar(item: object) -> object:
    if isinstance(item, int) and item.bit_length() > 10_000:
        raise ValueError("a number of more than 3,000 digits")
    if item is None or isinstance(item, str | int):
        return item
    if isinstance(item, float) and math.isfinite(item):
        return item
    return item.isoformat() if isinstance(item, date | time) else str(item)


def _failure(reason: str, printed: str, seconds: float) -> str:
    message = f"The code failed.\n{reason[-2000:]}"
    if "limit exceeded" in reason:
        message += (
            f"\nThe limits are {seconds:g} s, {MAX_MEMORY_MB} MiB of memory and "
            f"{MAX_OUTPUT >> 10} KiB of printed output."
        )
    if "NameError" in reason:
        message += "\nOf the tools, only this step's that need no approval can be called."
    return message + (f"\nIt printed:\n{printed[-2000:]}" if printed else "")
