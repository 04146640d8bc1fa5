"""Writes share commits and reads take turns, and no caller can tell."""

import asyncio
from contextlib import asynccontextmanager
from threading import Event

import pytest

from storage.database import Watchers
from storage.statements import driver_of
from storage.tables.record import Fact
from storage.threads import Urgency

pytestmark = pytest.mark.both_databases


@asynccontextmanager
async def all_at_once(db):
    """What is written inside the block waits for the writer together."""
    busy, go = Event(), Event()
    holding = asyncio.create_task(db.write(lambda tx: busy.set() or go.wait(), Urgency.TAP))
    await asyncio.to_thread(busy.wait)
    tasks = []
    try:
        yield lambda *order: tasks.append(asyncio.create_task(db.write(*order))) or tasks[-1]
        await asyncio.sleep(0)
    finally:
        go.set()
    await asyncio.wait([holding, *tasks])


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    monkeypatch.setattr("storage.threads._LONGEST_GROUP", 60)


def adding(name, then=lambda tx: None):
    return lambda tx: (tx.facts.add(Fact(id=name, value="")), then(tx))[1]


def stored(db):
    with db.snapshot() as tx:
        return "".join(fact.id for fact in tx.facts.all())


async def test_a_tap_goes_ahead_of_waiting_work_and_equals_keep_their_order(db):
    done = []
    queue = [(Urgency.WORK, "a"), (Urgency.MESSAGE, "b"), (Urgency.WORK, "c"), (Urgency.TAP, "d")]

    async with all_at_once(db) as write:
        for urgency, name in queue:
            write(lambda tx, name=name: done.append(name), urgency)

    assert done == ["d", "b", "a", "c"]


async def test_waiting_writes_share_a_commit_but_a_tap_does_not_wait_for_them(db):
    async with all_at_once(db) as write:
        write(adding("t"), Urgency.TAP)
        first = write(adding("a"))
        last = write(adding("b", lambda tx: (stored(db), first.done())))

    assert last.result() == ("t", False)
    assert stored(db) == "abt"


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize(
    "failure", [lambda tx: 1 / 0, adding("twice", adding("twice"))], ids=["a rule", "the database"]
)
async def test_a_write_that_is_refused_takes_no_other_with_it(db, place, failure):
    async with all_at_once(db) as write:
        tasks = [
            write(adding(name, failure) if at == place else adding(name))
            for at, name in enumerate("abc")
        ]

    assert [task.exception() is not None for task in tasks] == [at == place for at in range(3)]
    assert stored(db) == "abc".replace("abc"[place], "")


async def test_a_write_whose_caller_left_before_its_turn_is_not_made(db):
    async with all_at_once(db) as write:
        left, _ = write(adding("a")), write(adding("b"))
        await asyncio.sleep(0)
        left.cancel()

    assert stored(db) == "b"


@pytest.mark.on_sqlite
async def test_a_write_too_large_for_the_disk_holds_up_no_small_one(db):
    def fill_the_disk(tx):
        pages = tx.connection.exec_driver_sql("PRAGMA page_count").scalar_one()
        tx.connection.exec_driver_sql(f"PRAGMA max_page_count = {pages + 20}").close()

    await db.write(fill_the_disk)
    async with all_at_once(db) as write:
        write(adding("a"))
        large = asyncio.create_task(db.write(lambda tx: tx.store(bytes(1 << 20))))
        write(adding("b"))

    assert (stored(db), large.done()) == ("ab", False)
    await db.write(lambda tx: tx.connection.exec_driver_sql("PRAGMA max_page_count = 9999").close())
    blob = await large
    assert await db.read(lambda tx: len(tx.load(blob))) == 1 << 20


async def test_a_slow_read_holds_up_no_other(db):
    go = Event()
    slow = [asyncio.create_task(db.read(lambda tx: go.wait())) for _ in range(2)]
    await asyncio.sleep(0)

    assert await db.read(lambda tx: tx.facts.count()) == 0

    assert not any(task.done() for task in slow)
    go.set()
    assert await asyncio.gather(*slow) == [True, True]


async def test_a_burst_of_messages_wakes_the_watchers_afterwards(db):
    with db.watching("facts") as changed:
        async with all_at_once(db) as write:
            for name in "abcde":
                write(adding(name), Urgency.MESSAGE)

        await changed.wait()
        changed.clear()
        await db.write(adding("f"))

        assert changed.is_set()


async def test_stop_iteration_reaches_its_caller_and_leaves_nobody_waiting(db):
    async with all_at_once(db) as write:
        tasks = [write(adding("a")), write(lambda tx: next(iter(()))), write(adding("b"))]

    assert [type(task.exception()) for task in tasks] == [type(None), RuntimeError, type(None)]


@pytest.mark.on_sqlite
async def test_a_write_that_runs_again_is_judged_by_its_own_error(db):
    runs = []

    def full_the_second_time(tx):
        runs.append(tx.connection.exec_driver_sql("PRAGMA page_count").scalar_one())
        most = runs[-1] if len(runs) == 2 else 9999
        tx.connection.exec_driver_sql(f"PRAGMA max_page_count = {most}").close()
        tx.store(bytes(1 << 20))

    async with all_at_once(db) as write:
        innocent = write(full_the_second_time)
        write(
            lambda tx: driver_of(tx.connection).execute("SELECT no_such_column")
        ).add_done_callback(asyncio.Task.exception)

    assert (innocent.exception(), len(runs)) == (None, 3)


async def test_a_flood_cannot_keep_the_watchers_asleep(monkeypatch):
    monkeypatch.setattr("storage.database._LONGEST_DEBOUNCE", 0)
    watchers = Watchers()
    with watchers.watching("facts") as changed:
        for _ in range(5):
            watchers.debounce()
            await asyncio.sleep(0)

        assert changed.is_set()
