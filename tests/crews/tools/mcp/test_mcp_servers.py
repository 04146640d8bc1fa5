import os
import signal
import sys
from pathlib import Path

import pytest

from core.base.files import File
from core.contracts.tools import ToolFailed
from crews.tools.mcp.server import Server
from crews.tools.settings import McpServer
from tests.fakes import mcp_stdio
from tests.fakes.server import until
from tests.fakes.tool_context import FakeContext

pytest.importorskip("mcp", reason="needs the mcp extra: pip install -e '.[mcp]'")

from crews.tools.mcp.translate import tool_name
from tests.fakes.mcp_http import TOKEN, FakeMcpHttp

DESK = {
    "command": sys.executable,
    "args": ["-I", "-S", mcp_stdio.__file__],
    "env": {"TOKEN": "${DESK_TOKEN}"},
}
BEARER = {"Authorization": "Bearer ${DESK_TOKEN}"}


@pytest.fixture
async def server(tmp_path):
    made = []

    def make(settings, token=TOKEN):
        made.append(Server("desk", McpServer(**settings), tmp_path, {"DESK_TOKEN": token}))
        return made[-1]

    yield make
    for each in made:
        await each.close()


async def call(server, tool, context=None, **arguments):
    return await (context or FakeContext()).run(
        (await server.tools())[f"desk__{tool}"], **arguments
    )


def gone(pid):
    return not Path(f"/proc/{pid}").exists()


async def test_a_servers_tool_runs_once_and_gives_text_and_data(server, tmp_path):
    result = await call(server(DESK), "create_ticket", title="Flat tyre")

    assert result == {"text": "Opened.", "data": {"id": 7}}
    assert (tmp_path / "tickets").read_text() == "Flat tyre\n"


async def test_tools_are_gated_and_only_the_settings_make_one_repeatable(server):
    tools = await server(DESK | {"repeatable": ["chart"]}).tools()

    assert all(tool.gated for tool in tools.values())
    assert [name for name, tool in tools.items() if tool.repeatable] == ["desk__chart"]


async def test_a_tool_with_a_taken_name_or_an_outside_schema_is_left_out(server):
    desk = server(DESK)
    assert "desk__remote" not in await desk.tools()
    taken, outside = desk.problems
    assert "'create.ticket' is left out" in taken
    assert "refers to another document" in outside


async def test_a_tool_that_runs_only_as_a_task_is_left_out(server):
    desk = server(DESK | {"args": [*DESK["args"], "--tasks"]})
    assert "desk__dig" not in await desk.tools()
    assert "'dig' is left out, as it runs only as a task" in desk.problems[-1]


def test_long_names_fit_a_model_server_and_stay_distinct():
    names = {tool_name("desk", "a" * 80 + end) for end in "xy"}
    assert [len(name) for name in names] == [64, 64]


async def test_a_program_gets_its_own_secret_and_no_other(server, monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-test-only")
    env = (await call(server(DESK), "process"))["data"]["env"]
    assert env["TOKEN"] == TOKEN
    assert "SLACK_BOT_TOKEN" not in env


async def test_an_image_becomes_a_file_of_the_mission(server):
    context = FakeContext()
    assert await call(server(DESK), "chart", context) == {"text": "", "files": ["chart.png"]}
    assert context.added == [File("chart.png", "image/png", b"PNG")]


@pytest.mark.parametrize(
    ("tool", "settings", "reason"),
    [
        ("refuse", {}, r"refuse failed: \$\{DESK_TOKEN\} has expired"),
        ("flood", {}, "over 1,000,000 characters"),
        ("hang", {"timeout": "0.1s"}, "no answer within 0.1 s. hang may have run"),
    ],
)
async def test_a_failed_call_names_its_cause(server, tool, settings, reason):
    with pytest.raises(ToolFailed, match=reason):
        await call(server(DESK | settings), tool)


async def test_a_call_that_a_crash_cut_off_is_not_repeated(server, tmp_path):
    desk = server(DESK)
    with pytest.raises(ToolFailed, match="may have run"):
        await call(desk, "crash")
    assert len((tmp_path / "starts").read_text().split()) == 1

    assert (await call(desk, "create_ticket", title="Again"))["text"] == "Opened."


async def test_a_program_that_died_while_idle_is_started_again_and_ends_with_us(server):
    desk = server(DESK)
    first = (await call(desk, "process"))["data"]["pid"]
    os.kill(first, signal.SIGKILL)
    await until(lambda: gone(first))

    second = (await call(desk, "process"))["data"]["pid"]
    await desk.close()

    assert second != first
    await until(lambda: gone(second))


async def test_a_program_that_fails_is_quoted_without_its_secret_and_left_to_rest(server, tmp_path):
    desk = server(DESK | {"args": [*DESK["args"], "--broken"]})

    assert await desk.tools() == await desk.tools() == {}

    assert "cannot sign in with ${DESK_TOKEN}" in desk.failure
    assert len((tmp_path / "starts").read_text().split()) == 1


async def test_a_missing_program_is_named(server, tmp_path):
    desk = server({"command": str(tmp_path / "absent")})
    assert await desk.tools() == {}
    assert "absent" in desk.failure and "tools.mcp.desk" in desk.failure


async def test_a_missing_secret_is_named_and_nothing_starts(server, tmp_path):
    desk = server(DESK, token="")
    assert await desk.tools() == {}
    assert desk.problems == ["The MCP server desk needs DESK_TOKEN. Add that to .env."]
    assert not (tmp_path / "starts").exists()


async def test_without_the_extra_the_install_command_is_named(server, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert f"{sys.executable} -m pip install 'countersign-gateway[mcp]'" in server(DESK).failure


async def test_an_http_server_is_called_with_its_header_also_after_it_was_down(server):
    async with FakeMcpHttp() as http:
        desk = server({"url": http.url, "headers": BEARER})
        assert await call(desk, "add", a=2, b=3) == {"text": "5", "data": {"result": 5}}

    with pytest.raises(ToolFailed, match="did not start"):
        await call(desk, "add", a=2, b=3)

    async with http:
        assert (await call(desk, "add", a=4, b=3))["text"] == "7"
    assert desk.problems == []


async def test_a_refused_token_is_named_as_the_cause(server):
    async with FakeMcpHttp() as http:
        desk = server({"url": http.url, "headers": BEARER}, token="stale-token")
        assert await desk.tools() == {}
    assert "refused the credentials (401)" in desk.failure
