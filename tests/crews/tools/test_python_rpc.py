import asyncio
from dataclasses import replace
from zoneinfo import ZoneInfo

import pytest

from core.contracts.tools import Tool, ToolFailed
from crews.tools.python_rpc import python_rpc
from tests.fakes.server import until
from tests.fakes.tool_context import FakeContext, Paused


async def look_up(context, arguments):
    if arguments["item"] == "gated":
        await context.require_approval("FORM_ACTION", fields={}, body="")
    if arguments["item"] == "slow":
        await asyncio.Event().wait()
    if arguments["item"] == "unicorn":
        raise ToolFailed("No such item.")
    return {"cents": len(arguments["item"]) * 100}


PRICE = Tool(name="price", description="", arguments={}, result={}, run=look_up)


@pytest.fixture
def context():
    return FakeContext(tools=[PRICE, replace(PRICE, name="refund", gated=True), python_rpc()])


async def test_the_last_expression_is_the_result_and_prints_are_the_output(context):
    result = await context.run(python_rpc(), code="print('Grüße')\nsum(range(5))")
    assert result == {"result": 10, "output": "Grüße\n"}


@pytest.mark.parametrize(
    "code",
    [
        "price(item='bell')['cents']",
        "(await price(item='bell'))['cents']",
        "price({'item': 'bell'})['cents']",
        "f = price\nf(item='bell')['cents']",
        "(await price(item='a'))['cents'] + price(item='bcd')['cents']",
        "async def main():\n    return (await price(item='bell'))['cents']\nawait main()",
        "import asyncio\nasync def main():\n    return await price(item='bell')\n"
        "asyncio.run(main())['cents']",
        "import asyncio\n"
        "sum(p['cents'] for p in await asyncio.gather(price(item='a'), price(item='bcd')))",
    ],
)
async def test_tools_are_functions_with_or_without_await(context, code):
    assert (await context.run(python_rpc(), code=code))["result"] == 400


@pytest.mark.parametrize("call", ["price", "await price"])
async def test_the_code_can_catch_a_tools_failure(context, call):
    code = f"try:\n    {call}(item='unicorn')\nexcept RuntimeError as e:\n    print(e)"
    assert (await context.run(python_rpc(), code=code))["output"] == "price failed: No such item.\n"


async def test_the_code_cannot_catch_a_pause_of_the_mission(context):
    code = "try:\n    price(item='gated')\nexcept BaseException:\n    price(item='bell')"
    with pytest.raises(Paused):
        await context.run(python_rpc(), code=code)
    assert context.tool_calls == [("price", {"item": "gated"})]


async def test_stopping_the_mission_stops_the_code(context):
    call = asyncio.create_task(context.run(python_rpc(), code="price(item='slow')"))
    await until(lambda: context.tool_calls)
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call


@pytest.mark.parametrize("name", ["refund", "python_rpc", "terminal_exec"])
async def test_only_the_steps_other_ungated_tools_exist(context, name):
    with pytest.raises(ToolFailed, match=f"NameError: name '{name}'"):
        await context.run(python_rpc(), code=f"{name}(item='bell')")
    assert not context.tool_calls


async def test_the_code_reads_no_file_of_the_host(context, tmp_path):
    (tmp_path / "note").write_text("private")
    with pytest.raises(ToolFailed, match="PermissionError"):
        await context.run(python_rpc(), code=f"open({str(tmp_path / 'note')!r}).read()")


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("print('so far')\n1 / 0", r"(?s)line 2.*ZeroDivisionError.*so far"),
        ("def (", "SyntaxError"),
        ("'\ud83d'", "half of a Unicode character"),
        ("import os\nos.environ", "not supported"),
        ("price('bell')", "keyword arguments only"),
        ("'a' * 10**9", "128 MiB of memory"),
        ("print('a' * 100_000)", "64 KiB of printed output"),
        ("for _ in range(51): price(item='a')", "after 50 tool calls"),
        ("'a' * 2_000_000", "longer than 1,000,000"),
        ("a = ['x' * 999]\nfor _ in range(40): a = [a, a]\na", "longer than 1,000,000"),
        ("a = []\nfor _ in range(60): a = [a]\na", "nested more than 50"),
        ("10 ** 5000", "3,000 digits"),
    ],
)
async def test_a_failure_names_its_cause(context, code, reason):
    with pytest.raises(ToolFailed, match=reason):
        await context.run(python_rpc(), code=code)


async def test_an_endless_loop_is_stopped(context):
    with pytest.raises(ToolFailed, match="time limit exceeded"):
        await context.run(python_rpc(seconds=0.1), code="while True: pass")


async def test_values_that_json_lacks_become_text(context):
    code = (
        "import datetime, decimal\n"
        "{1: (decimal.Decimal('1.10'), {2}), datetime.date(2027, 1, 2): float('nan')}"
    )
    result = await context.run(python_rpc(), code=code)
    assert result["result"] == {"1": ["1.10", [2]], "2027-01-02": "nan"}


async def test_the_clock_is_the_requesters_and_a_second_run_draws_the_same_numbers():
    context = FakeContext(timezone=ZoneInfo("Asia/Tokyo"))
    code = (
        "import datetime, random, time\ntime.sleep(999)\ndatetime.datetime.now(), random.random()"
    )

    first = await context.run(python_rpc(), code=code)

    assert first["result"][0] == "2027-03-02T18:00:00"
    assert await context.run(python_rpc(), code=code) == first
