"""The tools that a step has at hand."""

import asyncio

from core.desk import Desk
from core.missions.crew import Step
from core.skills.skill import SKILL_TOOL
from core.tools.contract import EVERY_TOOL, Tool


async def tools_of(desk: Desk, step: Step) -> list[Tool]:
    """Those that it lists and that are available."""
    if EVERY_TOOL in step.tools:
        listed: list[Tool | None] = [
            tool
            for name, tool in (await desk.tools.all()).items()
            if name != SKILL_TOOL or name in step.tools
        ]
    else:
        listed = await asyncio.gather(*map(desk.tools.get, step.tools))
    return [tool for tool in listed if tool and not tool.unavailable]
