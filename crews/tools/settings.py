"""The `tools` section of config.yaml."""

import re
from datetime import timedelta
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from core.contracts.section import Duration, Section, Words
from crews.tools.browser.settings import BrowserSettings

VARIABLE = re.compile(r"\$\{(\w+)\}")
MCP_SEPARATOR = "__"
MCP_START_SECONDS = 30


class SshSettings(Section):
    host: str = Field(pattern=r"^[\w:][\w.:-]*$", description="The machine that runs commands.")
    user: str = Field(pattern=r"^\w[\w.@-]*$", description="An account there with few rights.")
    port: int = Field(22, ge=1, le=65535, description="The SSH port.")
    key: str = Field(
        "ssh/id_ed25519",
        description="The private key, without a passphrase. "
        "A relative path starts at the home folder.",
    )
    known_hosts: str = Field(
        "ssh/known_hosts", description="The file with the machine's host key. No other is accepted."
    )
    folder: str = Field(
        ".countersign-work",
        min_length=1,
        description="Where that machine keeps work folders. "
        "A relative path starts at the account's home.",
    )


class TerminalSettings(Section):
    backend: Literal["bubblewrap", "ssh"] = Field(
        "bubblewrap", description="Where `terminal_exec` runs commands."
    )
    timeout: Duration = Field(
        timedelta(seconds=60), gt=timedelta(0), description="How long one command may run."
    )
    memory_mb: int = Field(1024, ge=32, description="The address space of each process, in MiB.")
    processes: int = Field(64, ge=8, description="How many processes a command may have at once.")
    output_kb: int = Field(
        64, ge=1, description="A command that prints more than this, in KiB, is stopped."
    )
    folder_mb: int = Field(128, ge=1, description="The size of a mission's work folder, in MiB.")
    keep: Duration = Field(
        timedelta(days=14),
        gt=timedelta(0),
        description="A work folder is deleted when it has been unused for this long.",
    )
    ssh: SshSettings | None = Field(None, description="The machine for `backend: ssh`.")

    @model_validator(mode="after")
    def _ssh_needs_a_machine(self) -> Self:
        if (self.backend == "ssh") != (self.ssh is not None):
            raise ValueError(
                "set both `backend: ssh` and `ssh: {host: ..., user: ...}`, or neither"
            )
        return self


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


class ToolsSettings(Section):
    gated: tuple[str, ...] = Field(
        (), description="Further tools whose every call needs an approval. `*` matches anything."
    )
    ungated: tuple[str, ...] = Field(
        (), description="Tools that run without an approval. `gated` wins over this."
    )
    disabled: tuple[str, ...] = Field((), description="Tools that no crew may use.")
    for_crews: dict[str, Words] = Field(
        {}, description="Further tools by crew, such as an order lookup for `support_reply`."
    )
    terminal: TerminalSettings = Field(
        default_factory=TerminalSettings, description="The sandbox of `terminal_exec`."
    )
    browser: BrowserSettings = Field(
        default_factory=BrowserSettings, description="For `browser_open` and `browser_act`."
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
