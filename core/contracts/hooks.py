"""The `hooks` section of config.yaml, and the names under which a hook's calls are stored."""

from pydantic import Field

from core.contracts.section import Section
from core.contracts.tool_rules import ToolRule

AGENTS = {"claude-code": "Claude Code", "codex": "Codex"}
HOOK_CREW = "agent.hook"
"""Of the mission that records a call which a rule decided alone. No crew can have this name."""
HOOK_ASKED = "hook.asked"
"""The event of a mission that holds a call's card."""


class HookSettings(Section):
    rules: tuple[ToolRule, ...] = Field((), description="Over a coding agent's own tools.")
