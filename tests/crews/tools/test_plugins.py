import asyncio
import re
import sys
from pathlib import Path
from textwrap import dedent, indent

import pytest

from core.contracts.tools import ToolFailed
from crews.tools.plugins import load_plugins
from tests.fakes.tool_context import FakeContext

GUIDE = Path(__file__).parents[3] / "docs/add-a-tool.md"
(EXAMPLE,) = re.findall(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)


def registering(source):
    return "def register(api):\n" + indent(dedent(source).strip(), "    ") + "\n"


def doing(statement, kind="def"):
    return registering(f"@api.tool\n{kind} act():\n    'Acts.'\n    {statement}")


def load(folder, source):
    (folder / "mine.py").write_text(source)
    tools, problems = load_plugins(folder, {}, ())
    assert problems == []
    return tools["act"]


@pytest.mark.parametrize(
    "saved",
    [EXAMPLE.encode(), EXAMPLE.replace("\n", "\r\n").encode("utf-8-sig")],
    ids=["as written", "from Notepad"],
)
async def test_the_guides_plugin_works(tmp_path, saved):
    (tmp_path / "shipping.py").write_bytes(saved)
    tools, problems = load_plugins(tmp_path, {"SHIPPING_DAYS": "5"}, ())
    tool = tools["delivery_date"]

    assert await FakeContext().run(tool, ordered="2027-03-01") == {"arrives": "2027-03-06"}
    assert (problems, tool.gated, tool.repeatable) == ([], False, True)
    assert tool.description == "The day on which an order will arrive."
    assert tool.arguments["required"] == ["ordered"]
    with pytest.raises(ToolFailed, match="ordered"):
        await FakeContext().run(tool, ordered="Tuesday")


@pytest.mark.parametrize("kind", ["def", "async def"])
async def test_a_plugins_tool_is_gated_and_not_repeatable_by_default(tmp_path, kind):
    tool = load(tmp_path, doing("return [1, float('nan')]", kind))

    assert tool.gated and not tool.repeatable
    assert await FakeContext().run(tool) == {"result": [1, None]}


async def test_a_plugin_that_blocks_holds_up_nothing_else(tmp_path):
    header = "import threading\nentered, released = threading.Event(), threading.Event()\n"
    tool = load(tmp_path, header + doing("entered.set(); return released.wait(60)"))
    plugin = sys.modules["countersign_plugin_mine"]

    call = asyncio.create_task(FakeContext().run(tool))
    await asyncio.to_thread(plugin.entered.wait)
    plugin.released.set()

    assert await call == {"result": True}


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("raise LookupError('No such order')", "act failed: LookupError: No such order."),
        ("raise SystemExit(3)", "act failed: SystemExit: 3"),
        ("next(iter([]))", "StopIteration"),
        ("return object()", "not JSON data"),
        ("return 'a' * 2_000_000", "more than 1,000,000 bytes"),
    ],
)
async def test_whatever_goes_wrong_in_a_call_is_the_tools_failure(tmp_path, statement, reason):
    with pytest.raises(ToolFailed, match=reason):
        await FakeContext().run(load(tmp_path, doing(statement)))


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("\ndef register(api)\n", ", line 2: SyntaxError"),
        ("import a_missing_package", ", line 1: ModuleNotFoundError"),
        ("raise SystemExit", ", line 1: SystemExit"),
        ("x = 1", "def register(api)"),
        (doing("pass") + "    api.env['SHOP_KEY']", ", line 6: KeyError: 'SHOP_KEY'"),
        (registering("@api.tool\ndef act(): pass"), "needs a docstring"),
        (registering("@api.tool\ndef act(*all): 'Acts.'"), "needs a name"),
        (registering("@api.tool\ndef desk__act(): 'Acts.'"), "lower-case letters"),
        (registering("@api.tool\ndef terminal_exec(): 'Acts.'"), "already a tool"),
    ],
)
def test_a_broken_plugin_is_named_and_disables_only_itself(tmp_path, source, problem):
    (tmp_path / "broken.py").write_text(source)
    (tmp_path / "shipping.py").write_text(EXAMPLE)
    (tmp_path / "._shipping.py").write_bytes(b"\0\5\26\7")

    tools, (reported,) = load_plugins(tmp_path, {}, {"terminal_exec"})

    assert list(tools) == ["delivery_date"]
    assert reported.startswith("plugins/broken.py") and problem in reported
