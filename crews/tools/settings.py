"""The `tools` section of config.yaml."""

import re
from datetime import timedelta
from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from core.contracts.section import Duration, Section, Words
from core.contracts.tool_rules import ToolRules
from crews.tools.browser.settings import BrowserSettings
from crews.tools.terminal.settings import TerminalSettings

VARIABLE = re.compile(r"\$\{(\w+)\}")
MCP_SEPARATOR = "__"
MCP_START_SECONDS = 30


class McpServer(Section):
    command: str = Field("", description="The program of a server that speaks on stdio.")
    args: tuple[str, ...] = Field((), description="The program's arguments.")
    env: dict[str, str] = Field(
        default_factory=dict,
        description="The program's variables. `${NAME}` stands for a secret from `.env`.",
    )
    url: str = Field("", description="The address of a server that speaks streamable HTTP.")
    headers: dict[str, str] = Field(
        default_factory=dict,
        description="Headers for `url`. `${NAME}` stands for a secret from `.env`.",
    )
    repeatable: tuple[str, ...] = Field(
        (), description="Tools, by the server's names, that may run again after a crash."
    )
    timeout: Duration = Field(
        timedelta(seconds=60), gt=timedelta(0), description="How long one call may take."
    )

    @property
    def variables(self) -> list[str]:
        """The names that it takes from `.env`."""
        values = [*self.env.values(), *self.headers.values()]
        return sorted({name for value in values for name in VARIABLE.findall(value)})

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either `command` or `url`")
        if self.command and self.headers:
            raise ValueError("`headers` belongs to `url`. Give a program its secrets in `env`")
        if self.url and (self.args or self.env):
            raise ValueError("`args` and `env` belong to `command`. Use `headers` with `url`")
        address = urlsplit(self.url)
        if self.url and not (address.scheme in ("http", "https") and address.hostname):
            raise ValueError("`url` must start with https:// or http://")
        return self


class ToolsSettings(ToolRules):
    ungated: tuple[str, ...] = Field(
        (), description="Tools that run without an approval. `gated` wins over this."
    )
    disabled: tuple[str, ...] = Field((), description="Tools that no crew may use.")
    for_crews: dict[str, Words] = Field(
        {}, description="Further tools by crew, such as an order lookup for `support_reply`."
    )
    terminal: TerminalSettings = Field(
        default_factory=TerminalSettings.model_construct,
        description="The sandbox of `terminal_exec`.",
    )
    browser: BrowserSettings = Field(
        default_factory=BrowserSettings.model_construct,
        description="For `browser_open` and `browser_act`.",
    )
    mcp: dict[str, McpServer] = Field(
        default_factory=dict, description="MCP servers by name. Their tools are `SERVER__TOOL`."
    )

    @field_validator("for_crews")
    @classmethod
    def _each_is_named(cls, crews: dict[str, Words]) -> dict[str, Words]:
        if not all(re.fullmatch(r"[\w-]+", name) for names in crews.values() for name in names):
            raise ValueError("list each tool by name. A pattern could take in one that writes")
        return crews

    @field_validator("mcp")
    @classmethod
    def _names_fit_in_tool_names(cls, servers: dict[str, McpServer]) -> dict[str, McpServer]:
        for name in servers:
            if len(name) > 24 or not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name):
                raise ValueError(
                    f"{name!r} cannot name a server. "
                    "Use up to 24 lower-case letters, digits and single underscores"
                )
        return servers
