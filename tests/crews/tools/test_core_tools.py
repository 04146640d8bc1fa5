import asyncio
from functools import partial

from core.engine.tools.services import read_team_state
from crews.tools.core_tools import team_state
from tests.fakes.tool_context import FakeContext


async def test_the_team_state_is_what_core_lets_the_mission_see():
    visible = {"approvals": [{"title": "Reply to Dana"}], "deadlines": []}
    context = FakeContext(services={read_team_state: partial(asyncio.sleep, 0, visible)})
    assert await context.run(team_state()) == visible
