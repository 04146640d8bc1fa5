"""The parsers here are functions of the standard library, which a child can import."""

import asyncio
import io
import os
import sys
import time
from decimal import Decimal
from pathlib import Path

import pytest

from core.base.decoding import Decoded, NotText, decode
from core.base.isolation import CHILDREN, OverLimit, isolated


async def test_values_and_our_own_errors_come_back_as_they_are():
    assert await isolated(decode, "Grüße".encode()) == Decoded("Grüße", "utf-8")
    assert await isolated(Decimal, "19.99") == Decimal("19.99")
    with pytest.raises(NotText):
        await isolated(decode, bytes(range(32)) * 30)
    with pytest.raises(RuntimeError, match="ValueError: invalid literal"):
        await isolated(int, "x")


async def test_an_open_file_arrives_whole():
    data = os.urandom(3 << 20)
    assert await isolated(io.BytesIO.read, io.BytesIO(data)) == data


async def test_a_child_can_hand_back_nothing_but_values():
    with pytest.raises(TypeError, match="may not return pathlib"):
        await isolated(Path, "a")


async def test_a_child_has_none_of_the_gateways_secrets(monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-1")
    assert await isolated(os.getenv, "SLACK_BOT_TOKEN") is None
    assert await isolated(os.getenv, "PATH") is None


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits the address space")
async def test_too_much_memory_costs_only_that_one_result():
    with pytest.raises(OverLimit, match="more than 300 MB of memory"):
        await isolated(bytearray, 400 << 20, memory=300 << 20)
    assert await isolated(len, b"next") == 4


async def test_a_parser_that_never_ends_is_stopped():
    with pytest.raises(OverLimit, match=r"took more than 0\.2 seconds"):
        await isolated(time.sleep, 3600, seconds=0.2)


async def test_slow_work_of_one_kind_holds_up_no_other_and_ends_with_its_mission():
    slow = [asyncio.create_task(isolated(time.sleep, 3600, seconds=3600)) for _ in range(9)]
    await asyncio.sleep(0)
    assert await isolated(len, b"abc") == 3

    for task in slow:
        task.cancel()
    await asyncio.wait(slow)
    assert await isolated(time.sleep, 0) is None


async def test_a_few_children_serve_any_number_of_calls():
    children = await asyncio.gather(*(isolated(os.getpid) for _ in range(30)))
    assert len(set(children)) <= CHILDREN
    assert os.getpid() not in children
