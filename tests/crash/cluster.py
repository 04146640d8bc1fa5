"""Two gateways and two workers, which share one PostgreSQL server and nothing else."""

import asyncio
import shutil
import signal
import time

from tests.crash.fleet import Fleet, Member
from tests.fakes.gateway import GatewayProcess
from tests.fakes.postgres import Postgres, open_postgres


class Worker(Member):
    async def come_up(self):
        await self.process.start_worker()


class DatabaseServer:
    """Takes its turn among the members. Its kill cuts every connection, and writes nothing."""

    name = "the database"

    def __init__(self, postgres):
        self.postgres = postgres
        self.start_seconds = 0.0

    async def start(self):
        # Long enough for the others to notice, and to run into it while it recovers.
        await asyncio.sleep(0.5)
        began = time.monotonic()
        await asyncio.to_thread(self.postgres.start)
        self.start_seconds = time.monotonic() - began

    async def until_up(self):
        """`start` has waited already."""

    def strike(self):
        self.postgres.strike()

    async def until_dead(self):
        await asyncio.to_thread(self.postgres.kill)
        return -signal.SIGKILL


class Cluster(Fleet):
    def __init__(self, folder):
        self._postgres = Postgres().__enter__()
        self._url = self._postgres.new_database(migrated=False)
        self.members = [
            kind(GatewayProcess(folder / name))
            for kind, name in (
                (Member, "gateway-1"),
                (Worker, "worker-1"),
                (Member, "gateway-2"),
                (Worker, "worker-2"),
            )
        ]
        for member in self.members:
            member.process.env["COUNTERSIGN_DATABASE_URL"] = self._url
            # With few places in each process, all of them get missions.
            member.process.config["limits"] = {"concurrency": 4}
        self.gateway = self.members[0].process
        self.targets = [*self.members, DatabaseServer(self._postgres)]

    async def start(self):
        first, *others = self.members
        await first.start()
        await first.until_up()
        for member in others:
            shutil.copy(self.gateway.home / "signing.key", member.process.home)
            await member.start()
        for member in others:
            await member.until_up()
        await self.gateway.until_answers("/readyz", 200)

    def close(self):
        self._postgres.__exit__()

    def open_database(self):
        return open_postgres(self._url)
