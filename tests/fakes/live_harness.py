"""A harness that is connected to fake chats: the whole gateway but its process and web server."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from core.outbox.health import health_problems
from gateway.connections import Connection
from tests.fakes.harness import AppHarness
from tests.fakes.server import until


class LiveHarness(AppHarness):
    """Connects to the chats that `setup` was given. Its clock runs, and `wait` moves it on."""

    def __init__(self, setup):
        env, people = dict(setup.env), setup.config["people"]
        super().__init__(setup)
        setup.env, setup.config["people"] = env, people
        self._ahead = timedelta(0)
        self._connections = []

    @property
    def now(self):
        return datetime.now(UTC) + self._ahead

    @now.setter
    def now(self, moment):
        self._ahead = moment - datetime.now(UTC)

    @property
    def problems(self):
        return health_problems(self.ctx)

    async def start(self):
        await super().start()
        for name in sorted(self.ctx.settings.switched_on):
            connection = Connection(self.ctx, name, self.gateway.env)
            self._connections.append(asyncio.create_task(connection.run(await connection.build())))
        await until(lambda: not self.problems, lambda: self.problems)

    async def stop(self):
        """As abrupt as a kill: what is being sent is cut off."""
        connections, self._connections = self._connections, []
        for task in connections:
            task.cancel()
        await asyncio.gather(*connections, return_exceptions=True)
        await super().stop()

    async def wait(self, duration):
        await super().wait(duration)
        await self.ctx.db.write(lambda tx: tx.touched.add("outbox"))

    async def all_sent(self):
        """Wait until no job is due and no post is pending."""
        await self.settle()
        await until(lambda: not self.rows("outbox", status="PENDING"), self.transcript)


@pytest.fixture
async def live(gateway, caplog):
    """Not started yet. Name it after `chat` or `chats`, so that it stops before they do."""
    harness = LiveHarness(gateway)
    yield harness
    await harness.stop()
    assert [record for record in caplog.get_records("call") if record.exc_info] == []


def only(*platforms):
    """Narrows the fixture `chat`."""
    return pytest.mark.parametrize("chat", platforms, indirect=True)
