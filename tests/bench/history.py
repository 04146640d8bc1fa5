"""The same measures with 1,000 missions stored and with 100,000, a tenth of them waiting.

The history is ten real missions whose rows are copied under new ids and earlier dates. The
copies point to the originals' content, and stubs give the table of blobs its number of rows.
"""

import asyncio
import os
import shutil
import sqlite3
from contextlib import closing
from functools import partial
from statistics import median

from storage.schema import UtcTime, metadata
from tests.bench.rig import CROWD
from tests.bench.speed import sampled, starts, whole_mission

_IDS = {"id", "mission_id", "log", "inbox_id", "approval_id", "receipt_token", "message", "root"}
_IDS |= {"subject", "key", "button", "outbox_id"}
_COPIED = (
    "blobs missions inbox destinations events receipts steps model_calls notices deliverables "
    "approvals revisions votes jobs outbox posts buttons outcomes search_entries"
)
_SAID = {"search": "search: bike", "answer": "hello", "status": "status", "pending": "pending"}
SIZES = (1000, 100_000)
_MORE = ("answer", "status", "pending")
_ROUNDS = 3
_THREE_YEARS = 3 * 365 * 86400


def _copied(table, column, step):
    name, kind = f'"{column.name}"', column.type
    if isinstance(kind, UtcTime) and column.name not in ("expires_at", "run_at", "reminded_at"):
        return f"strftime('%Y-%m-%d %H:%M:%f000', {name}, (-n * {step}) || ' seconds')"
    if column.name == "data":
        return "substr(data, 1, 40)"
    if column.name == "day":
        return f"date(day, (-n * {step}) || ' seconds')"
    if column.name not in _IDS or (table.name, column.name) in {
        ("outcomes", "subject"),
        ("approvals", "key"),
    }:
        return name
    return f"{name} + n * 1000" if kind.python_type is int else f"{name} || '-' || n"


def multiply(path, missions):
    copies = missions // 10 - 1
    with closing(sqlite3.connect(path)) as db, db:
        for pragma in ("journal_mode = OFF", "synchronous = OFF", "cache_size = -3000000"):
            db.execute(f"PRAGMA {pragma}")
        db.execute("CREATE TEMP TABLE copies(n)")
        db.executemany("INSERT INTO copies VALUES (?)", [(n + 1,) for n in range(copies)])
        for table in map(metadata.tables.get, _COPIED.split()):
            names = ", ".join(f'"{column.name}"' for column in table.c)
            values = ", ".join(_copied(table, c, _THREE_YEARS // copies) for c in table.c)
            db.execute(
                f"INSERT INTO {table.name} ({names}) SELECT {values} FROM copies, {table.name}"
            )
        sums = [
            c.name for c in metadata.tables["tallies"].c if c.name in metadata.tables["outcomes"].c
        ]
        keys = ["subject", "name", "day", "audience"]
        sums = [name for name in sums if name not in ("id", "requester", *keys)]
        db.execute("DELETE FROM tallies")
        for requester in ("requester", "''"):
            db.execute(
                f"INSERT INTO tallies ({', '.join(keys + sums)}, requester) "
                f"SELECT {', '.join(keys + [f'sum({name})' for name in sums])}, {requester} "
                f"FROM outcomes GROUP BY {', '.join(keys)}, {requester}"
            )


async def _measure(rig):
    chat, figures = rig.chat, {"start": await starts(rig.countersign, 3)}

    async def tap(user):
        seconds, result = await chat.timed_tap(user, (await _settled_card(chat, user)))
        return seconds, await result

    async with rig.countersign():
        figures["card"] = await sampled(chat.timed_card, 20)
        figures["tap"] = await sampled(tap, 20)
        for name, text in _SAID.items():
            figures[name] = await sampled(partial(chat.timed_say, text=text), 20, CROWD[:9])
    return figures


async def _settled_card(chat, user):
    _, card = await chat.timed_card(user)
    await asyncio.sleep(0.05)
    return card


async def histories(rig):
    """The seed, and a database file for each size."""
    async with rig.countersign():
        for user in CROWD[:9]:
            await whole_mission(rig.chat, user)
        await _settled_card(rig.chat, CROWD[9])
    folder = rig.gateway.home.parent
    seed = (rig.gateway.home / "countersign.db").replace(folder / "seed.db")
    stored = {missions: folder / f"{missions}.db" for missions in SIZES}
    for missions, path in stored.items():
        await asyncio.to_thread(multiply, shutil.copy(seed, path), missions)
    os.sync()
    return seed, stored


async def history(rig, report):
    database, (_, stored) = rig.gateway.home / "countersign.db", await histories(rig)
    rounds = {missions: [] for missions in stored}
    # In turns, because the machine's speed drifts by more than the two differ.
    for missions in [*stored] * _ROUNDS:
        stored[missions].replace(database)
        rounds[missions].append(await _measure(rig))
        database.replace(stored[missions])
    for name in rounds[SIZES[0]][0]:
        small, large = (median(one[name] for one in rounds[missions]) for missions in stored)
        report.times(f"100,000 missions: {name}", large, small, None if name in _MORE else 1.5)
