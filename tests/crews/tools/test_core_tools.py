from crews.tools.core_tools import team_state
from tests.fakes.tool_context import FakeContext


async def test_the_team_state_is_what_core_lets_the_mission_see():
    visible = {"approvals": [{"title": "Reply to Dana"}], "deadlines": []}
    assert await FakeContext(team=visible).run(team_state()) == visible
