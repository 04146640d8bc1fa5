"""Every tool by name: the built-in ones, those of plugins, and those of MCP servers."""

import asyncio
import difflib
import threading
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING

from core.base.codec import Json
from core.contracts.tools import EVERY_TOOL, Tool, ToolContext, ToolFailed
from crews.tools.market.settings import MarketSettings
from crews.tools.mcp.server import Server
from crews.tools.plugins import load_plugins
from crews.tools.settings import MCP_SEPARATOR, ToolsSettings
from crews.tools.web.settings import NetworkSettings

if TYPE_CHECKING:
    from crews.tools.built_in import BuiltIn

# A team may have had a plugin of such a name before the tool shipped, and its crews rely on it.
REPLACEABLE = frozenset({"ask_requester", "chart_create", "spreadsheet_create", "table_query"})
REPLACEABLE |= {"browser_open", "browser_act"}


class Toolbox:
    """Tools are imported, and servers started, only when a name needs them.

    A tool that is switched off, or whose server is broken, is `unavailable` rather than absent. So
    a crew that names it still loads, and a call says why it cannot run.
    """

    def __init__(
        self,
        home: Path,
        env: Mapping[str, str],
        tools: ToolsSettings,
        network: NetworkSettings,
        market: MarketSettings,
    ) -> None:
        self._network, self._market = network, market
        self._built_in: BuiltIn | None = None
        self._servers = {name: Server(name, entry, home, env) for name, entry in tools.mcp.items()}
        self._settings = tools
        self._home = home
        self._env = env
        self._building, self._loading = threading.Lock(), threading.Lock()
        self._plugins: dict[str, Tool] | None = None
        self._plugin_problems: list[str] = []

    async def all(self) -> Mapping[str, Tool]:
        wanted = [
            s for name, s in self._servers.items() if not self._disabled(f"{name}{MCP_SEPARATOR}*")
        ]
        groups = await asyncio.gather(
            self._built_in_tools(), self._plugin_tools(), *(server.tools() for server in wanted)
        )
        return {name: self._configured(tool) for group in groups for name, tool in group.items()}

    async def get(self, name: str) -> Tool | None:
        if server := self._server_of(name):
            tool = None if self._disabled(name) else (await server.tools()).get(name)
            if self._disabled(name) or server.listed is None:
                tool = _placeholder(name, server.failure)
        else:
            tool = (await self._built_in_tools()).get(name)
            if tool is None or name in REPLACEABLE:
                tool = (await self._plugin_tools()).get(name, tool)
        return self._configured(tool) if tool else None

    def may_exist(self, name: str) -> bool:
        """Starts no server. Only a plugin's code knows its names, so any other name loads those."""
        known = name == EVERY_TOOL or bool(self._server_of(name))
        return known or name in self._load_built_in() or name in self._load_plugins()

    @property
    def problems(self) -> list[str]:
        """Those found so far; after `all`, every one."""
        of_servers = [problem for server in self._servers.values() for problem in server.problems]
        return [*self._plugin_problems, *of_servers, *self._misspelt_settings()]

    @property
    def replaced(self) -> Iterator[tuple[str, str]]:
        """Each built-in tool that gave way to a plugin's, with the words for it. After `all`."""
        remedy = "Rename the plugin's function to have both."
        for name in sorted(self._load_built_in().keys() & (self._plugins or {})):
            yield name, f"A plugin's {name} is used instead of the built-in tool. {remedy}"

    async def close(self) -> None:
        if self._built_in:
            await self._built_in.close()
        await asyncio.gather(*(server.close() for server in self._servers.values()))

    def _server_of(self, name: str) -> Server | None:
        server, _, tool = name.partition(MCP_SEPARATOR)
        return self._servers.get(server) if tool else None

    async def _built_in_tools(self) -> Mapping[str, Tool]:
        if self._built_in:
            return self._built_in.tools
        return await asyncio.to_thread(self._load_built_in)

    def _load_built_in(self) -> Mapping[str, Tool]:
        from crews.tools.built_in import BuiltIn

        # A lock of its own, so that no slow plugin holds up a caller that needs none.
        with self._building:
            if self._built_in is None:
                self._built_in = BuiltIn(
                    self._home, self._env, self._settings, self._network, self._market
                )
            return self._built_in.tools

    async def _plugin_tools(self) -> Mapping[str, Tool]:
        if self._plugins is not None:
            return self._plugins
        return await asyncio.to_thread(self._load_plugins)

    def _load_plugins(self) -> Mapping[str, Tool]:
        with self._loading:
            if self._plugins is None:
                self._plugins, self._plugin_problems = load_plugins(
                    self._home / "plugins", self._env, self._load_built_in().keys() - REPLACEABLE
                )
            return self._plugins

    def _disabled(self, name: str) -> bool:
        return _matches(name, self._settings.disabled)

    def _configured(self, tool: Tool) -> Tool:
        gated = self._settings.always_gates(tool.name) or (
            tool.gated and not _matches(tool.name, self._settings.ungated)
        )
        if self._disabled(tool.name):
            reason = f"{tool.name} is switched off. Take it out of tools.disabled to use it."
            return replace(tool, gated=gated, unavailable=reason, run=_refusing(reason))
        return replace(tool, gated=gated)

    def _misspelt_settings(self) -> Iterator[str]:
        """A misspelt name in `gated` or `disabled` would leave the real tool open, unnoticed."""
        if self._plugins is None:
            return
        servers = self._servers.items()
        known = [*self._load_built_in(), *self._plugins]
        known += [name for _, server in servers for name in server.listed or ()]
        unlisted = [name + MCP_SEPARATOR for name, server in servers if server.listed is None]
        lists = {key: getattr(self._settings, key) for key in ("gated", "ungated", "disabled")}
        lists |= {f"for_crews.{crew}": names for crew, names in self._settings.for_crews.items()}
        lists |= {f"rules.{n}": [rule.tool] for n, rule in enumerate(self._settings.rules, 1)}
        for key, patterns in lists.items():
            for pattern in patterns:
                start, star, _ = pattern.partition("*")
                if any(fnmatchcase(name, pattern) for name in known) or any(
                    start.startswith(prefix) or (star and prefix.startswith(start))
                    for prefix in unlisted
                ):
                    continue
                nearest = difflib.get_close_matches(pattern, known, n=1)
                hint = f" Did you mean {nearest[0]}?" if nearest else ""
                yield f"config.yaml: tools.{key} names {pattern}, which is not a tool.{hint}"


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _placeholder(name: str, reason: str) -> Tool:
    return Tool(
        name=name,
        description="A tool of an MCP server.",
        arguments={"type": "object"},
        result={"type": "object"},
        run=_refusing(reason),
        gated=True,
        unavailable=reason,
    )


def _refusing(reason: str) -> Callable[[ToolContext, Json], Awaitable[Json]]:
    async def run(context: ToolContext, arguments: Json) -> Json:
        raise ToolFailed(reason)

    return run
