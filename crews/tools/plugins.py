"""Tools from the Python files in `plugins/`. `PluginApi` is all that a plugin may rely on."""

import asyncio
import importlib.util
import inspect
import json
import re
import sys
import threading
import traceback
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future
from decimal import Decimal
from functools import wraps
from pathlib import Path
from types import MappingProxyType
from typing import Any, TypeVar

from pydantic import TypeAdapter, validate_call
from pydantic_core import to_json, to_jsonable_python

from core.base.codec import Json
from core.contracts.tools import Tool, ToolContext, ToolFailed

MAX_RESULT = 1_000_000
_ANYTHING: TypeAdapter[Any] = TypeAdapter(Any)

Function = TypeVar("Function", bound=Callable[..., Any])


class PluginApi:
    """What a plugin's `register(api)` receives."""

    def __init__(self, env: Mapping[str, str], taken: Collection[str]) -> None:
        self.env = MappingProxyType(dict(env))
        self._taken = taken
        self._tools: dict[str, Tool] = {}

    def tool(
        self,
        function: Callable[..., Any] | None = None,
        /,
        *,
        gated: bool = True,
        repeatable: bool = False,
        timeout: float = 60,
    ) -> Callable[..., Any]:
        """Offer a function as a tool, under its name, docstring and type hints."""

        def decorate(function: Function) -> Function:
            tool = _as_tool(function, gated, repeatable, timeout)
            if tool.name in self._taken or tool.name in self._tools:
                raise ValueError(f"there is already a tool named {tool.name}")
            self._tools[tool.name] = tool
            return function

        return decorate(function) if function else decorate


def load_plugins(
    folder: Path, env: Mapping[str, str], taken: Collection[str]
) -> tuple[dict[str, Tool], list[str]]:
    """The tools, and a problem for each file that adds none because it is broken. Blocks."""
    tools: dict[str, Tool] = {}
    problems = []
    for path in sorted(folder.glob("[!._]*.py")):
        try:
            tools |= _load(path, env, {*taken, *tools})
        except (Exception, SystemExit) as error:
            problems.append(
                f"plugins/{path.name}{_line(error, path)}: {_describe(error)}. "
                "Its tools are off until it is corrected and the gateway restarted."
            )
    return tools, problems


def _load(path: Path, env: Mapping[str, str], taken: Collection[str]) -> dict[str, Tool]:
    # To save memory, the command keeps some modules from being imported. A plugin may need them.
    for name in ("httpcore._async.http2", "httpcore._sync.http2"):
        if sys.modules.get(name, name) is None:
            del sys.modules[name]
    spec = importlib.util.spec_from_file_location(f"countersign_plugin_{path.stem}", path)
    assert spec and spec.loader
    # Dataclasses and type hints look their module up by name.
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    register = getattr(module, "register", None)
    if not callable(register) or inspect.iscoroutinefunction(register):
        raise ValueError("it needs a plain function `def register(api)`")

    api = PluginApi(env, taken)
    register(api)
    return api._tools


def _as_tool(function: Callable[..., Any], gated: bool, repeatable: bool, timeout: float) -> Tool:
    name, description = function.__name__, inspect.getdoc(function)
    if len(name) > 64 or not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name):
        raise ValueError(f"name {name} with up to 64 lower-case letters, digits and single _")
    if not description:
        raise ValueError(f"{name} needs a docstring that tells the model what it does")
    if not timeout > 0:
        raise ValueError(f"the timeout of {name} must be a number of seconds above 0")
    parameters = inspect.signature(function).parameters.values()
    if any(p.kind in (p.POSITIONAL_ONLY, p.VAR_POSITIONAL) for p in parameters):
        raise ValueError(f"every parameter of {name} needs a name that a caller can use")
    converting = validate_call(function)

    async def run(context: ToolContext, arguments: Json) -> Json:
        try:
            if inspect.iscoroutinefunction(function):
                value = await converting(**arguments)
            else:
                value = await _on_own_thread(lambda: converting(**arguments))
        except (Exception, SystemExit) as error:
            raise ToolFailed(f"{name} failed: {_describe(error)}.") from error
        return await asyncio.to_thread(_as_result, name, value)

    return Tool(
        name=name,
        description=description,
        arguments=TypeAdapter(function).json_schema(),  # type: ignore[arg-type]
        result={"type": "object"},
        run=run,
        received=_conversion_of(function),
        gated=gated,
        repeatable=repeatable,
        timeout=timeout,
    )


def _conversion_of(function: Callable[..., Any]) -> Callable[[Json], Json]:
    @validate_call
    @wraps(function)
    def bound(**arguments: Any) -> Any:
        return arguments

    def received(arguments: Json) -> Json:
        try:
            values = _ANYTHING.dump_python(bound(**arguments), by_alias=True)
            # A parameter with an alias is in the schema, and so in a rule, under that alias.
            return {**arguments, **_comparable(values)}
        except Exception as error:
            raise ToolFailed(f"The arguments do not fit: {_describe(error)}.") from error

    return received


def _comparable(value: Any) -> Any:
    """As JSON, in which a Decimal would be text that no rule could compare with a number."""
    if isinstance(value, dict):
        return {str(to_jsonable_python(key)): _comparable(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_comparable(item) for item in value]
    return float(value) if isinstance(value, Decimal | float) else to_jsonable_python(value)


async def _on_own_thread(work: Callable[[], object]) -> object:
    """A plugin that hangs must not use up the shared threads, or hold up the gateway's exit."""
    future: Future[object] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except StopIteration as error:
                # An asyncio future refuses this one, and would never finish.
                future.set_exception(RuntimeError(repr(error)))
            except BaseException as error:
                future.set_exception(error)

    threading.Thread(target=run, name="plugin", daemon=True).start()
    return await asyncio.wrap_future(future)


def _as_result(name: str, value: object) -> Json:
    try:
        text = to_json(value, inf_nan_mode="null")
    except ValueError as error:
        raise ToolFailed(f"{name} ran, but what it returned is not JSON data: {error}.") from error
    if len(text) > MAX_RESULT:
        raise ToolFailed(f"{name} ran, but returned more than {MAX_RESULT:,} bytes. Ask for less.")
    data = json.loads(text)
    return data if isinstance(data, dict) else {"result": data}


def _line(error: BaseException, path: Path) -> str:
    if isinstance(error, SyntaxError) and error.filename == str(path.absolute()):
        return f", line {error.lineno}"
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(path.absolute())]
    return f", line {lines[-1]}" if lines else ""


def _describe(error: BaseException) -> str:
    text = error.msg if isinstance(error, SyntaxError) else str(error)
    return f"{type(error).__name__}: {text[:500]}".rstrip(". :")
