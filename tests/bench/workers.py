"""Whole missions a second on PostgreSQL, as workers are added."""

import asyncio
from time import perf_counter

from tests.bench.rig import CROWD
from tests.bench.speed import whole_mission
from tests.fakes.postgres import Postgres

SLOTS = 4


async def _rate(chat):
    began = perf_counter()
    await asyncio.gather(*(whole_mission(chat, user) for user in CROWD))
    return len(CROWD) / (perf_counter() - began)


async def workers(rig, report):
    """With an instant model the one writer is the limit. With a slow one, the slots are."""
    gateway, draft = rig.gateway, {"subject": "Your return", "body": "Bring the bike in."}

    async def slowly(call):
        await asyncio.sleep(2)
        return draft

    gateway.config["limits"] = {"concurrency": SLOTS}
    with Postgres(durable=True) as server:
        gateway.env["COUNTERSIGN_DATABASE_URL"] = server.new_database()
        async with rig.countersign():
            try:
                for count in range(3):
                    if count:
                        await gateway.beside(f"worker-{count}").start_worker()
                    rates = []
                    for answer in (draft, slowly):
                        rig.model.always("writer", answer)
                        rates.append(await _rate(rig.chat))
                    figure = f"{rates[0]:.1f} with an instant model, {rates[1]:.1f} with 2 s"
                    report.note(f"Missions a second on PostgreSQL, workers: {count}", figure)
            finally:
                for worker in gateway.others:
                    await worker.kill()
