"""The processes under test. Another deployment is another `Fleet`; the rest of the run stays."""

import asyncio
import os
import signal
import time
from contextlib import suppress
from datetime import UTC, datetime

from core.base.signing import Signer
from storage.database import Database
from tests.fakes.gateway import GatewayProcess


class Member:
    """One process, which can be killed at any moment, even while it starts."""

    def __init__(self, process: GatewayProcess):
        self.process = process
        self.name = process.home.name
        self.start_seconds = 0.0
        self._starting = None

    async def come_up(self):
        await self.process.start(ready=False)

    async def start(self):
        """Returns once the process exists."""

        async def timed():
            began = time.monotonic()
            await self.come_up()
            self.start_seconds = time.monotonic() - began

        before = self.process.process
        self._starting = asyncio.create_task(timed())
        while self.process.process is before and not self._starting.done():
            await asyncio.sleep(0.01)

    async def until_up(self):
        await self._starting

    def strike(self):
        """kill -9, without giving way to anything else in this process."""
        self._starting.cancel()
        # Called twice, `Process.kill` may collect the exit status, which asyncio then gives as 255.
        if self.process.process.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.process.process.pid, signal.SIGKILL)

    async def until_dead(self):
        """Returns the exit status."""
        await asyncio.gather(self._starting, return_exceptions=True)
        return await self.process.process.wait()


class Fleet:
    """One gateway on SQLite."""

    def __init__(self, folder):
        self.gateway = GatewayProcess(folder / "home")
        self.members = [Member(self.gateway)]
        self.targets = self.members
        """What is killed, in turn."""

    async def start(self):
        for member in self.members:
            await member.start()
            await member.until_up()
        await self.gateway.until_answers("/readyz", 200)

    async def stop(self):
        for member in self.members:
            if member.process.process:
                member.strike()
                await member.until_dead()

    def close(self):
        """Ends what has to outlast the audit. A file needs nothing."""

    @property
    def log(self):
        return "".join(member.process.log for member in self.members)

    def open_database(self):
        return Database(self.gateway.home / "countersign.db", lambda: datetime.now(UTC))

    def public_key(self):
        return Signer(self.gateway.home / "signing.key").public_key
