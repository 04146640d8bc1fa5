import json
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import jsonschema
import pytest
import yaml
from pydantic import ValidationError

from core.contracts.tools import ToolFailed
from crews.tools.market.settings import MarketSettings
from crews.tools.registry import Toolbox
from crews.tools.settings import ToolsSettings
from crews.tools.web.settings import NetworkSettings
from tests.fakes import mcp_stdio
from tests.fakes.tool_context import FakeContext

ROOT = Path(__file__).parents[3]
DESK = {"command": sys.executable, "args": ["-I", "-S", mcp_stdio.__file__]}
PLUGIN = "def register(api):\n    @api.tool\n    def greet():\n        'Greets.'\n"
needs_mcp = pytest.mark.skipif(not find_spec("mcp"), reason="run: pip install -e '.[mcp]'")


@pytest.fixture
async def toolbox(tmp_path):
    made = []
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins/greet.py").write_text(PLUGIN)

    def make(**settings):
        tools = ToolsSettings(**settings)
        made.append(Toolbox(tmp_path, {}, tools, NetworkSettings(), MarketSettings()))
        return made[-1]

    yield make
    for each in made:
        await each.close()


async def gated_names(box):
    return {name for name, tool in (await box.all()).items() if tool.gated}


async def test_a_tilde_that_names_no_user_is_part_of_a_folders_name(tmp_path):
    (tmp_path / "~prices").mkdir()
    (tmp_path / "~prices/ACME.csv").write_text("date,close\n2027-02-23,10.1\n")
    market = MarketSettings(folder="~prices")
    box = Toolbox(tmp_path, {}, ToolsSettings(), NetworkSettings(), market)

    found = await FakeContext().run(await box.get("price_series_lookup"), symbol="ACME")

    assert found["summary"]["last"]["close"] == 10.1


async def test_the_built_in_tools_are_there_with_valid_schemas(toolbox):
    tools = await toolbox().all()

    assert tools.keys() >= {
        *("browser_qa_audit", "web_snapshot", "web_search", "report_export_draft"),
        *("vision_analyze", "image_generate", "text_to_speech", "terminal_exec", "python_rpc"),
        *("document_extract", "price_series_lookup", "deadline_create"),
    }
    for tool in tools.values():
        jsonschema.Draft202012Validator.check_schema(tool.arguments)
        jsonschema.Draft202012Validator.check_schema(tool.result)


def test_building_the_toolbox_imports_nothing_heavy_and_writes_nothing(tmp_path):
    script = (
        "import json, sys\nfrom pathlib import Path\nfrom crews.tools.registry import *\n"
        "tools = ToolsSettings(mcp={'desk': {'command': 'true'}})\n"
        "box = Toolbox(Path(sys.argv[1]), {}, tools, NetworkSettings(), MarketSettings())\n"
        "assert 'crews.tools.built_in' not in sys.modules and box.may_exist('web_search')\n"
        "print(json.dumps(list(sys.modules)))"
    )
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", script, tmp_path], cwd=ROOT))

    heavy = {"mcp", "pydantic_monty", "playwright", "pypdf", "docx", "openpyxl", "selectolax"}
    assert {*heavy, "pypdfium2", "mammoth", "tinycss2", "matplotlib", "xlsxwriter"}.isdisjoint(
        loaded
    )
    assert not list(tmp_path.iterdir())


async def test_commands_and_plugins_are_gated_unless_the_settings_say_otherwise(toolbox):
    assert await gated_names(toolbox()) == {"terminal_exec", "greet"}
    assert await gated_names(toolbox(gated=["web_s*"], ungated=["greet", "web_search"])) == {
        "terminal_exec",
        "web_search",
        "web_snapshot",
    }


async def test_a_plugin_wins_over_a_newer_built_in_tool_of_its_name(toolbox, tmp_path):
    (tmp_path / "plugins/own.py").write_text(PLUGIN.replace("greet", "table_query"))
    box = toolbox()

    assert (await box.get("table_query")).description == "Greets."
    assert (await box.all())["table_query"].gated
    assert list(dict(box.replaced)) == ["table_query"] and not box.problems


async def test_a_disabled_tool_says_so_and_cannot_run(toolbox):
    tool = await toolbox(disabled=["python_rpc"]).get("python_rpc")

    assert "tools.disabled" in tool.unavailable
    with pytest.raises(ToolFailed, match="switched off"):
        await tool.run(FakeContext(), {"code": "1"})


async def test_a_misspelt_name_in_the_settings_is_reported(toolbox):
    box = toolbox(gated=["image_generat"], disabled=["greet"])
    await box.all()
    assert box.problems == [
        "config.yaml: tools.gated names image_generat, which is not a tool. "
        "Did you mean image_generate?"
    ]


@needs_mcp
async def test_a_server_starts_only_for_one_of_its_own_tools_and_only_once(toolbox, tmp_path):
    box = toolbox(mcp={"desk": DESK}, ungated=["desk__chart"])

    assert all(map(box.may_exist, ["python_rpc", "greet", "desk__anything"]))
    assert not any(map(box.may_exist, ["gret", "desk", "desk__", "shop__search"]))
    assert await box.get("greet") and await box.get("gret") is None
    assert box.problems == []
    assert not (tmp_path / "starts").exists()

    assert not (await box.get("desk__chart")).gated
    assert await box.get("desk__anything") is None
    assert (await box.all())["desk__create_ticket"].gated
    assert len((tmp_path / "starts").read_text().split()) == 1


@needs_mcp
async def test_a_disabled_server_is_never_started(toolbox, tmp_path):
    box = toolbox(mcp={"desk": DESK}, disabled=["desk__*"])

    assert "desk__chart" not in await box.all()
    assert "switched off" in (await box.get("desk__chart")).unavailable
    assert box.problems == []
    assert not (tmp_path / "starts").exists()


@needs_mcp
async def test_a_broken_server_or_plugin_disables_only_itself(toolbox, tmp_path):
    (tmp_path / "plugins/broken.py").write_text("1 / 0")
    box = toolbox(mcp={"shop": {"command": "false"}, "desk": DESK})

    assert (await box.all()).keys() >= {"python_rpc", "greet", "desk__chart"}
    plugin, server, *_ = box.problems
    assert plugin.startswith("plugins/broken.py, line 1")
    assert server.startswith("The MCP server shop did not start")
    assert (await box.get("shop__search")).unavailable == server


def guide_examples(page):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    return [ToolsSettings(**yaml.safe_load(block)["tools"]) for block in blocks]


def test_the_guides_settings_load_and_state_the_real_defaults():
    defaults, remote, *_ = guide_examples("sandboxes.md")
    servers, gates = guide_examples("add-a-tool.md")

    assert defaults.model_dump() == ToolsSettings().model_dump()
    assert remote.terminal.ssh.user == "runner"
    assert list(servers.mcp) == ["desk", "stock"]
    assert gates.disabled == ("terminal_exec",)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"terminal": {"backend": "ssh"}}, "set both"),
        ({"terminal": {"ssh": {"host": "a", "user": "b"}}}, "set both"),
        ({"terminal": {"backend": "ssh", "ssh": {"host": "-v", "user": "b"}}}, "host"),
        ({"terminal": {"timeout": "0s"}}, "greater than"),
        ({"mcp": {"desk": {}}}, "either `command` or `url`"),
        ({"mcp": {"desk": {"url": "desk.example/mcp"}}}, "must start with"),
        ({"mcp": {"desk": {"command": "a", "headers": {"A": "b"}}}}, "belongs to `url`"),
        ({"mcp": {"my-desk": {"command": "a"}}}, "cannot name a server"),
    ],
)
def test_a_mistake_in_the_settings_is_refused(settings, reason):
    with pytest.raises(ValidationError, match=reason):
        ToolsSettings(**settings)
