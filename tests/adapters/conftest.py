import asyncio
from dataclasses import dataclass
from importlib import import_module

import pytest

from core.contracts.chat import Capabilities, ChatAdapter
from tests.fakes.intake import RecordingIntake


@dataclass
class Connection:
    adapter: ChatAdapter
    capabilities: Capabilities
    intake: RecordingIntake
    task: asyncio.Task
    """Runs `listen`."""

    async def close(self):
        self.task.cancel()
        await asyncio.gather(self.task, return_exceptions=True)


@pytest.fixture
async def connect():
    """`await connect(fake)` starts the fake's real adapter and waits until it listens.

    Pass an earlier `intake` to act out a restart, and `env` to override variables. If `listen`
    fails before it has connected, its error is raised here.
    """
    opened = []

    async def connect(fake, intake=None, env=None):
        platform = import_module(f"adapters.{fake.platform}")
        adapter = await asyncio.to_thread(platform.build, {**fake.env, **(env or {})})
        intake = intake or RecordingIntake()
        intake.is_connected = False
        task = asyncio.create_task(adapter.listen(intake))
        opened.append(connection := Connection(adapter, platform.CAPABILITIES, intake, task))
        await fake.until(lambda: task.done() or (intake.is_connected and fake.listening))
        if task.done():
            task.result()
        return connection

    yield connect
    for connection in opened:
        await connection.close()
