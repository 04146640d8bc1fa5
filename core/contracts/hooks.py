"""The `hooks` section of config.yaml."""

from pydantic import Field

from core.contracts.section import Section
from core.contracts.tool_rules import ToolRule


class HookSettings(Section):
    rules: tuple[ToolRule, ...] = Field((), description="Over a coding agent's own tools.")
